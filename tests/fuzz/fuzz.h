/* What the harnesses share. A refusal is a good outcome; a sanitizer's report, a hang or a broken promise is not. */
#pragma once

#include "base/containers.h"

#include <stdio.h>
#include <stdlib.h>

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);
// NOLINTEND(readability-identifier-naming)

static inline void require(bool holds, const char *promise, const char *detail)
{
    if (holds)
        return;
    fprintf(stderr, "broken promise: %s\n%s\n", promise, detail);
    abort();
}

/* Gives whether the work got through. */
static inline bool survives(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    bool is_through = protect(cx, work, data);
    require(is_through || cx->error[0], "a refusal has a cause", "");
    return is_through;
}
