#include "api/stack.h"

#include "sim/fiber.h"

#include <sys/mman.h>

#ifdef __SANITIZE_THREAD__ /* ThreadSanitizer cannot follow a jump on another stack */

void on_large_stack(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    work(cx, data);
}

#else

/* Only the pages that are touched take memory. */
enum { STACK_BYTES = 16 << 20, GUARD_BYTES = 1 << 20 };

typedef struct {
    Ctx *cx;
    void (*work)(Ctx *cx, void *data);
    void *data;
    Fiber caller, worker;
    bool succeeded;
} Excursion;

static void work_and_return(void *data)
{
    Excursion *excursion = data;
    excursion->succeeded = protect(excursion->cx, excursion->work, excursion->data);
    fiber_switch(&excursion->worker, &excursion->caller);
}

void on_large_stack(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    Excursion excursion = {cx, work, .data = data};
    char *guard = mmap(NULL, GUARD_BYTES + STACK_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    bool has_stack = guard != MAP_FAILED && mprotect(guard + GUARD_BYTES, STACK_BYTES, PROT_READ | PROT_WRITE) == 0;
    if (has_stack) {
        madvise(guard + GUARD_BYTES, STACK_BYTES, MADV_NOHUGEPAGE);
        fiber_prepare(&excursion.worker, guard + GUARD_BYTES, STACK_BYTES, work_and_return, &excursion);
        fiber_switch(&excursion.caller, &excursion.worker);
        fiber_forget(&excursion.worker);
    }
    if (guard != MAP_FAILED)
        munmap(guard, GUARD_BYTES + STACK_BYTES);
    cx->ran_out_of_memory |= !has_stack;
    if (!has_stack)
        fail(cx, NO_LOC, "out of memory (%d bytes were needed for a stack)", STACK_BYTES);
    if (!excursion.succeeded)
        fail_again(cx);
}

#endif

typedef struct {
    void (*work)(Ctx *cx, void *data);
    void *data;
} Task;

static void run_task(Ctx *cx, void *data)
{
    const Task *task = data;
    on_large_stack(cx, task->work, task->data);
}

bool protect_on_large_stack(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    return protect(cx, run_task, &(Task){work, data});
}
