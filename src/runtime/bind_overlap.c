#include "runtime/bind_overlap.h"

bool spans_intersect(const Argument *a, const Argument *b)
{
    if (a->use.bytes == 0 || b->use.bytes == 0)
        return false;
    return a->address <= b->address ? b->address - a->address < (uint64_t)a->use.bytes
                                    : a->address - b->address < (uint64_t)b->use.bytes;
}

bool may_repeat_elements(const BufferLayout *layout)
{
    for (int axis = 0; axis < layout->rank; axis++) {
        if (layout->shape[axis] == 1)
            continue;
        int64_t inner_reach = 0;
        for (int other = 0; other < layout->rank; other++)
            if (other != axis && layout->strides[other] <= layout->strides[axis])
                inner_reach += (layout->shape[other] - 1) * layout->strides[other];
        if (inner_reach >= layout->strides[axis])
            return true;
    }
    return false;
}

static uint64_t stride_bytes(const BufferLayout *layout, int axis)
{
    return (uint64_t)layout->strides[axis] * (uint64_t)layout->element_bytes;
}

/* With memory seen as rows of `pitch` bytes, how many columns the buffer spans. */
static uint64_t column_span(const BufferLayout *layout, uint64_t pitch)
{
    uint64_t span = (uint64_t)layout->element_bytes;
    for (int axis = 0; axis < layout->rank; axis++)
        span += (uint64_t)(layout->shape[axis] - 1) * (stride_bytes(layout, axis) % pitch);
    return span;
}

/* Tries each of a's strides as the pitch. */
static bool are_in_other_columns(DeviceAddress a_start, const BufferLayout *a, DeviceAddress b_start,
                                 const BufferLayout *b)
{
    for (int axis = 0; axis < a->rank; axis++) {
        uint64_t pitch = stride_bytes(a, axis);
        if (a->shape[axis] == 1 || pitch == 0)
            continue;
        uint64_t b_column = (b_start % pitch + pitch - a_start % pitch) % pitch;
        if (column_span(a, pitch) <= b_column && b_column + column_span(b, pitch) <= pitch)
            return true;
    }
    return false;
}

bool may_share_bytes(DeviceAddress a_start, const BufferLayout *a, DeviceAddress b_start, const BufferLayout *b)
{
    return !are_in_other_columns(a_start, a, b_start, b) && !are_in_other_columns(b_start, b, a_start, a);
}

static bool is_same_layout(const BufferLayout *a, const BufferLayout *b)
{
    bool is_same = a->rank == b->rank && a->element_bytes == b->element_bytes;
    for (int axis = 0; is_same && axis < a->rank; axis++)
        is_same = a->shape[axis] == b->shape[axis] && (a->shape[axis] == 1 || a->strides[axis] == b->strides[axis]);
    return is_same;
}

static bool may_equal(const PlanParam *output, int input)
{
    EACH (allowed, output->may_equal)
        if (*allowed == input)
            return true;
    return false;
}

static void check_overlap(Ctx *cx, const Binding *binding, int written)
{
    const PlanParam *params = binding->plan->params.at;
    const Argument *args = binding->args;
    for (int other = 0; other < binding->plan->params.count; other++) {
        bool is_used = params[other].is_read || params[other].is_written;
        if (other == written || !is_used || !spans_intersect(&args[written], &args[other]))
            continue;
        BufferLayout a = {0}, b = {0};
        find_layout(cx, binding, written, &a);
        find_layout(cx, binding, other, &b);
        bool is_allowed = may_equal(&params[written], other);
        if (is_allowed && args[written].address == args[other].address && is_same_layout(&a, &b))
            continue;
        if (may_share_bytes(args[written].address, &a, args[other].address, &b))
            fail(cx, params[written].loc, "%s is written, so it must not overlap %s%s", params[written].name,
                 params[other].name, is_allowed ? ", unless it is exactly the same tensor" : "");
    }
}

void check_overlaps(Ctx *cx, const Binding *binding)
{
    for (int i = 0; i < binding->plan->params.count; i++)
        if (binding->plan->params.at[i].is_written)
            check_overlap(cx, binding, i);
}
