/* Whether the memory of a finished schedule suits its threads. Binding has shown that they may run in any order; this
 * shows that they may run at once, each seeing only what its scope lets it see. */
#include "passes/schedule/dependence.h"

/* A loop that a step bound, around a write. */
typedef struct {
    Schedule *sch;
    const Touch *write;
    Place loop;
    Axis axis;
    Loc step;
} Binding;

/* The innermost loop on the axis, or NULL. */
static Place loop_on_axis(Place place, Axis axis)
{
    while (place && !(is_bound_loop(place->stmt) && place->stmt->loop.axis == axis))
        place = place->outer;
    return place;
}

static Place launch_around(Place place)
{
    Place kernel = NULL;
    for (; place; place = place->outer)
        if (is_bound_loop(place->stmt))
            kernel = place;
    return kernel;
}

static Stmt kernel_around(Place place)
{
    Place launch = launch_around(place);
    return launch ? launch->stmt : NULL;
}

static bool is_replicated(const Binding *binding)
{
    Expr var = binding->loop->stmt->loop.var;
    return !any_uses(binding->write->indices, var) && !any_uses(binding->write->guards, var) &&
           !reduces_along(binding->write, binding->loop);
}

static void check_race(const Binding *binding, Touches touches)
{
    Schedule *sch = binding->sch;
    const Touch *write = binding->write;
    Expr var = binding->loop->stmt->loop.var;
    /* Threads may all store one value, but not all add to it. */
    bool accumulates = write->traits.role == ROLE_REDUCTION || write->traits.role == ROLE_UPDATE;
    if (is_thread_axis(binding->axis) &&
        ((is_replicated(binding) && !accumulates) || reduces_along(write, binding->loop)))
        return;
    /* Work that no virtual thread depends on is done once. */
    if (binding->axis >= AXIS_VTHREAD_X && is_replicated(binding))
        return;
    /* Threads can wait for one another between the iterations of the loops around them, but blocks cannot. */
    Place level = (is_block_axis(binding->axis) ? launch_around(binding->loop) : binding->loop)->outer;
    EACH (touch, touches)
        if (is_inside(touch->place, binding->loop) && !is_owned(sch, write, level, var, touch, var))
            fail(sch->cx, binding->step,
                 "along %s, several iterations of '%s' would use the same elements of '%s' at once, which %s writes: "
                 "give the buffer %s scope",
                 axis_name(binding->axis), var->name, write->buffer->name, toucher_name(sch->cx, write),
                 is_block_axis(binding->axis) ? "shared or local" : "local");
}

static bool is_in_reach(const Binding *binding, const Touch *touch)
{
    Schedule *sch = binding->sch;
    const Touch *write = binding->write;
    if (kernel_around(touch->place) != kernel_around(write->place))
        return true;
    Place other = loop_on_axis(touch->place, binding->axis);
    if (reduces_along(write, binding->loop) || (other && other->stmt == binding->loop->stmt))
        return true;
    if (!other)
        return false;
    focus_on(sch, NULL);
    if (is_replicated(binding) && (has_copies_along(write->buffer, binding->axis) || equals_int(other->extent, 1)))
        return prove(sch->an, less_equal(sch->cx, other->extent, binding->loop->extent));
    return is_owned(sch, write, common_place(binding->loop->outer, touch->place), binding->loop->stmt->loop.var, touch,
                    other->stmt->loop.var);
}

static void check_binding(const Binding *binding, Touches touches)
{
    Ctx *cx = binding->sch->cx;
    Buffer buffer = binding->write->buffer;
    bool has_copies = has_copies_along(buffer, binding->axis);
    Place around = parent_block(binding->loop);
    if (reduces_along(binding->write, binding->loop) && around &&
        iter_bindings(cx, around->stmt->block.iters, ITER_REDUCE).count)
        fail(cx, binding->step, "threads cannot combine their terms inside block \"%s\", which is itself a reduction",
             around->stmt->block.name);
    if (!has_copies)
        check_race(binding, touches);
    if (!has_copies && !is_block_axis(binding->axis))
        return;
    EACH (touch, touches)
        if ((!touch->is_write || !has_copies) && !is_in_reach(binding, touch))
            fail(cx, binding->step,
                 "%s uses elements of '%s' that %s may write in another iteration of '%s', but along %s they cannot "
                 "pass through %s memory",
                 toucher_name(cx, touch), buffer->name, toucher_name(cx, binding->write),
                 binding->loop->stmt->loop.var->name, axis_name(binding->axis), scope_name(buffer->scope));
}

/* A loop of the kernel that has several iterations on the axis, or NULL. */
static Stmt wide_loop(Ctx *cx, Stmt kernel, Axis axis)
{
    Stmts loops = kernel ? find_stmts(cx, kernel, STMT_FOR) : (Stmts){0};
    EACH (loop, loops)
        if (is_bound_loop(*loop) && (*loop)->loop.axis == axis && !equals_int((*loop)->loop.extent, 1))
            return *loop;
    return NULL;
}

static void check_write(Schedule *sch, const Touch *write, Touches touches)
{
    Ctx *cx = sch->cx;
    Buffer buffer = write->buffer;
    Stmt kernel = kernel_around(write->place);
    EACH (touch, touches) {
        Stmt other = kernel_around(touch->place), named = kernel ? kernel : other;
        const Loc *step = named ? map_get(&sch->bound_at, named->loop.var) : NULL;
        if (step && other != kernel && buffer->scope != SCOPE_GLOBAL)
            fail(cx, *step, "%s and %s are in different kernels, so '%s' cannot be in %s memory",
                 toucher_name(cx, write), toucher_name(cx, touch), buffer->name, scope_name(buffer->scope));
    }
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        Place loop = loop_on_axis(write->place, axis);
        Stmt wide = wide_loop(cx, kernel, axis);
        const Loc *step = wide ? map_get(&sch->bound_at, (loop ? loop->stmt : wide)->loop.var) : NULL;
        if (step && loop)
            check_binding(&(Binding){sch, write, loop, axis, *step}, touches);
        else if (step && is_block_axis(axis))
            fail(cx, *step, "%s is outside the loop '%s', so every block along %s would write '%s'",
                 toucher_name(cx, write), wide->loop.var->name, axis_name(axis), buffer->name);
    }
}

void check_thread_memory(Schedule *sch)
{
    Buffers written = footprint(sch->cx, sch->draft.body).written;
    EACH (buffer, written) {
        Touches touches = touches_of(sch, *buffer);
        EACH (touch, touches)
            if (touch->is_write)
                check_write(sch, touch, touches);
    }
}
