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
