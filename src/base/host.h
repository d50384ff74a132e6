/* What the system gives: memory that outlives a context, clocks and cores. */
#pragma once

#include "base/ctx.h"

/* Release it with free. */
void *heap_zeroed(Ctx *cx, size_t bytes) __attribute__((returns_nonnull));

double monotonic_seconds(void);
double thread_cpu_seconds(void);

/* Those that this thread may run on. */
int usable_cores(void);
