#include "api/client.h"

#include <malloc.h>
#include <stdlib.h>
#include <string.h>

/* Where a sanitizer has replaced malloc, it keeps the count. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak)); // NOLINT(bugprone-reserved-identifier)

static int64_t allocated_bytes(void)
{
    if (__sanitizer_get_current_allocated_bytes)
        return (int64_t)__sanitizer_get_current_allocated_bytes();
    struct mallinfo2 heap = mallinfo2();
    return (int64_t)(heap.uordblks + heap.hblkhd);
}

static void compile_and_free(const char *target, int cycles)
{
    static const char source[] = "@T.prim_func\n"
                                 "def f(A: T.Buffer((1,), 'int32'), x: T.int32):\n"
                                 "    for t in T.thread_binding(1, thread='threadIdx.x'):\n"
                                 "        A[t] = x\n";
    static int serial; /* so that nothing can keep one copy for them all */
    for (int i = 0; i < cycles; i++) {
        tirc_setting x = {"x", tirc_int(serial++)};
        tirc_compile_options options = {sizeof options, .target = target, .constants = &x, .constant_count = 1};
        tirc_module *module = NULL;
        OK(tirc_compile, source, strlen(source), &options, &module);
        tirc_module_free(module);
    }
}

/* TIRC_EPISODES=10000 is the full run. */
TEST_EACH(memory_stays_flat_over_many_compilations, 2)
{
    enum { WARM_UP = 30, SLACK_BYTES = 48 * 1024 /* malloc's caches fill slowly */ };
    const char *episodes = getenv("TIRC_EPISODES"), *target = _i ? "gfx942" : "sm_80";
    int cycles = episodes ? (int)strtol(episodes, NULL, 10) : 60;
    compile_and_free(target, WARM_UP);
    int64_t before = allocated_bytes();
    compile_and_free(target, cycles);
    ck_assert_int_le(allocated_bytes() - before, SLACK_BYTES);
}
