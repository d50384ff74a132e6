#include "base/host.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

void *heap_zeroed(Ctx *cx, size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        fail(cx, NO_LOC, "out of memory (%zu bytes were needed)", bytes);
    return memory;
}

static double seconds_on(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double monotonic_seconds(void)
{
    return seconds_on(CLOCK_MONOTONIC);
}

double thread_cpu_seconds(void)
{
    return seconds_on(CLOCK_THREAD_CPUTIME_ID);
}

int usable_cores(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}
