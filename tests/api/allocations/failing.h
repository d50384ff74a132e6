/* What the library's files call in this suite, in place of calloc and posix_memalign. */
#pragma once

#include <stddef.h>

void *failing_calloc(size_t count, size_t size);
int failing_memalign(void **memory, size_t alignment, size_t size);
