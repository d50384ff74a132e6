/* The extents, strides and bytes of a call's buffers. */
#include "runtime/bind_parts.h"

#include "base/integer.h"

#include <inttypes.h>

static int64_t multiply_add(Ctx *cx, const PlanParam *param, int64_t a, int64_t b, int64_t addend)
{
    int64_t result = 0;
    if (__builtin_mul_overflow(a, b, &result) || __builtin_add_overflow(result, addend, &result))
        fail(cx, param->loc, "%s is too large: its size does not fit in 64 bits", param->name);
    return result;
}

static bool is_empty(const int64_t *shape, int rank)
{
    for (int axis = 0; axis < rank; axis++)
        if (shape[axis] == 0)
            return true;
    return false;
}

void find_compact_strides(Ctx *cx, const PlanParam *param, const int64_t *shape, int rank, int64_t *strides)
{
    int64_t stride = 1;
    for (int axes = rank; axes > 0; axes--) {
        strides[axes - 1] = stride;
        stride = multiply_add(cx, param, stride, max_i64(shape[axes - 1], 1), 0);
    }
}

const int64_t *tensor_strides(Ctx *cx, const PlanParam *param, const Argument *tensor, int64_t *storage)
{
    if (tensor->strides)
        return tensor->strides;
    find_compact_strides(cx, param, tensor->shape, tensor->rank, storage);
    return storage;
}

bool stride_matters(const int64_t *shape, int rank, int axis)
{
    return shape[axis] > 1 && !is_empty(shape, rank);
}

void refuse_negative_size(Ctx *cx, const PlanParam *param, const char *what, int axis, int64_t value)
{
    if (value < 0)
        fail(cx, param->loc, "%s has the negative %s %" PRId64 " on axis %d", param->name, what, value, axis);
}

void find_layout(Ctx *cx, const Binding *binding, int param, BufferLayout *layout)
{
    const PlanParam *buffer = &binding->plan->params.at[param];
    int rank = layout->rank = buffer->rank;
    layout->element_bytes = element_bytes(buffer->type);
    for (int axis = 0; axis < rank; axis++) {
        layout->shape[axis] = formula_in_call(cx, binding, buffer->shape[axis]);
        refuse_negative_size(cx, buffer, "extent", axis, layout->shape[axis]);
    }
    if (buffer->strides)
        for (int axis = 0; axis < rank; axis++)
            layout->strides[axis] = formula_in_call(cx, binding, buffer->strides[axis]);
    else
        find_compact_strides(cx, buffer, layout->shape, rank, layout->strides);
    int64_t elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (!stride_matters(layout->shape, rank, axis))
            continue;
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): either branch has set all the strides
        refuse_negative_size(cx, buffer, "stride", axis, layout->strides[axis]);
        elements = multiply_add(cx, buffer, layout->shape[axis] - 1, layout->strides[axis], elements);
    }
    layout->bytes = is_empty(layout->shape, rank) ? 0 : multiply_add(cx, buffer, elements, layout->element_bytes, 0);
}

/* The least stride that clears the axes whose strides are known. */
static int64_t next_free_stride(Ctx *cx, const Binding *binding, const PlanParam *param)
{
    int64_t stride = 1;
    for (int axis = 0; axis < param->rank; axis++) {
        if (!is_known_in_call(binding, param->strides[axis]) || !is_known_in_call(binding, param->shape[axis]))
            continue;
        int64_t extent = formula_in_call(cx, binding, param->shape[axis]);
        stride =
            max_i64(stride, multiply_add(cx, param, extent, formula_in_call(cx, binding, param->strides[axis]), 0));
    }
    return stride;
}

bool has_symbol_alone(const Formula *const *axes, int rank, int64_t symbol)
{
    for (int axis = 0; axes && axis < rank; axis++)
        if (axes[axis]->op == FORMULA_SYMBOL && axes[axis]->value == symbol)
            return true;
    return false;
}

/* A stride that several buffers share must clear each of them. */
static int64_t compact_value(Ctx *cx, const Binding *binding, int64_t symbol)
{
    int64_t stride = 1;
    EACH (param, binding->plan->params)
        if (has_symbol_alone(param->strides, param->rank, symbol))
            stride = max_i64(stride, next_free_stride(cx, binding, param));
    return stride;
}

static bool is_extent(const Plan *plan, int64_t symbol)
{
    EACH (param, plan->params)
        if (has_symbol_alone(param->shape, param->rank, symbol))
            return true;
    return false;
}

void make_open_strides_compact(Ctx *cx, Binding *binding)
{
    EACH (param, binding->plan->params) {
        for (int axis = param->rank - 1; param->strides && axis >= 0; axis--) {
            const Formula *stride = param->strides[axis];
            if (is_open_symbol(binding, stride) && !is_extent(binding->plan, stride->value))
                derive_symbol(cx, binding, param, stride, compact_value(cx, binding, stride->value));
        }
    }
}
