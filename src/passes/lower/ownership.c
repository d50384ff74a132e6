#include "passes/lower/ownership.h"

#include "ir/script/script.h"

void check_ownership(Kernel *k, Accesses accesses, int dimension, const Enclosing *home)
{
    Buffer buffer = accesses.at[0].buffer;
    Exprs owners = axis_vars(k, AXIS_BLOCK_X, is_private(buffer) ? AXIS_VTHREAD_Z : AXIS_BLOCK_Z);
    Window written = hull(k, writes_among(k->cx, accesses), dimension, home);
    if (!is_bounded(written.range) || !uses_any_var(written.base, owners))
        return;
    EACH (read, accesses) {
        Expr index = read->indices.at[dimension];
        if (!read->is_write && !index->is_data && !is_within(k, read, dimension, written, home))
            fail(k->cx, read->loc, "'%s' is %s, but its index %s may name an element that another %s wrote",
                 buffer->name, scope_name(buffer->scope), print_expr(k->cx, index),
                 is_private(buffer) ? "thread" : "block");
    }
}

static Interval threads_of(Kernel *k, const Access *access, Expr thread)
{
    int mark = assume_all_around(k, access->around);
    Interval range = bounds(k->an, thread);
    forget_since(k->an, mark);
    return range;
}

static bool is_filled_by_thread(Ctx *cx, Stmt body, Buffer buffer, Expr thread)
{
    Stmts stores = find_stmts(cx, body, STMT_STORE);
    EACH (s, stores) {
        if ((*s)->store.buffer != buffer)
            continue;
        bool may_differ = stmt_uses_var(cx, *s, thread);
        Buffers read = footprint(cx, *s).read;
        EACH (source, read)
            may_differ |= is_private(*source) && *source != buffer;
        if (may_differ || ((*s)->store.value->is_data && !(*s)->store.value->reads_memory))
            return true;
    }
    return false;
}

/* Whether nothing around the access keeps this one thread from it. */
static bool is_reached_by(Kernel *k, const Access *access, Expr thread, int64_t which)
{
    Ctx *cx = k->cx;
    for (const Enclosing *level = access->around; level; level = level->outer) {
        Expr test = level->extent ? less(cx, 0, level->extent) : level->condition;
        if (test && (test->is_data || uses_var(test, thread)) &&
            !prove(k->an, replace_var(cx, test, thread, index_constant(cx, which))))
            return false;
        /* A guard on a loop's variable may stand for one on the thread. */
        if (level->extent && uses_var(level->extent, thread))
            return false;
    }
    return true;
}

/* Whether the thread stores what it reads from the buffer straight to global memory. */
static bool is_published_by(Kernel *k, Stmt body, Buffer buffer, Expr thread, int64_t which)
{
    Accesses all = collect_accesses(k->cx, body, NULL, NULL);
    const Access *next_write = NULL;
    for (int i = all.count - 1; i >= 0; i--) {
        const Access *access = &all.at[i];
        if (access->is_write)
            next_write = access;
        else if (access->buffer == buffer && next_write && next_write->buffer->scope == SCOPE_GLOBAL &&
                 common_enclosing(access->around, next_write->around) == next_write->around &&
                 is_reached_by(k, access, thread, which))
            return true;
    }
    return false;
}

void check_broadcast(Kernel *k, Stmt body, Accesses accesses)
{
    Buffer buffer = accesses.at[0].buffer;
    Exprs threads = buffer->scope == SCOPE_LOCAL ? axis_vars(k, AXIS_THREAD_X, AXIS_THREAD_Z) : (Exprs){0};
    EACH (thread, threads) {
        Interval writers = {INT64_MAX, INT64_MIN};
        EACH (write, accesses)
            if (write->is_write)
                writers = spanning(writers, threads_of(k, write, *thread));
        EACH (read, accesses) {
            Interval readers = threads_of(k, read, *thread);
            if (writers.low > writers.high || (readers.low >= writers.low && readers.high <= writers.high))
                continue;
            /* Threads past a ragged edge may work on values that they never loaded, if nothing comes of it. */
            int64_t outsider = readers.low < writers.low ? readers.low : readers.high;
            if (!is_filled_by_thread(k->cx, body, buffer, *thread) ||
                is_published_by(k, body, buffer, *thread, outsider))
                fail(k->cx, read->loc, "'%s' is local, but threads that never write it read it here: make it shared",
                     buffer->name);
        }
    }
}
