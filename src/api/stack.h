/* The passes and LLVM recurse as deep as a function is nested, which may be more than the caller's stack holds. */
#pragma once

#include "base/ctx.h"

/* Calls work(cx, data) on the calling thread, with a stack that suffices for any function within the limits. */
void on_large_stack(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data);
/* The same, as protect() would. */
bool protect_on_large_stack(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data);
