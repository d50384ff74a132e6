/* Takes a call's arguments, and checks them. */
#include "runtime/bind.h"

#include "base/integer.h"
#include "runtime/bind_overlap.h"
#include "runtime/bind_parts.h"

#include <inttypes.h>

static void take_shape(Ctx *cx, Binding *binding, const PlanParam *param, const Argument *tensor)
{
    if (!same_type(tensor->type, param->type))
        fail(cx, param->loc, "%s must be %s, but is %s", param->name, type_name(param->type).text,
             type_name(tensor->type).text);
    if (tensor->rank != param->rank)
        fail(cx, param->loc, "%s must have rank %d, but has rank %d", param->name, param->rank, tensor->rank);
    for (int axis = 0; axis < param->rank; axis++) {
        refuse_negative_size(cx, param, "extent", axis, tensor->shape[axis]);
        derive_symbol(cx, binding, param, param->shape[axis], tensor->shape[axis]);
    }
}

static void take_scalars_and_shapes(Ctx *cx, Binding *binding)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->params.count; i++)
        if (!plan->params.at[i].is_buffer && binding->args[i].kind != GIVEN_NOTHING)
            give_number(cx, binding, plan->params.at[i].symbol, &binding->args[i], "its argument");
    for (int i = 0; i < plan->params.count; i++) {
        const PlanParam *param = &plan->params.at[i];
        const Argument *arg = &binding->args[i];
        if (!param->is_buffer)
            continue;
        if (param->rank > MAX_PARAM_RANK)
            fail(cx, param->loc, "%s has more than %d axes", param->name, MAX_PARAM_RANK);
        if (arg->kind == GIVEN_TENSOR)
            take_shape(cx, binding, param, arg);
        else if (arg->kind != GIVEN_POINTER && arg->kind != GIVEN_NOTHING)
            fail(cx, param->loc, "%s is a buffer, but was given a number", param->name);
    }
}

/* Whether a buffer whose layout is still to be found has this symbol among its strides. */
static bool is_yet_to_lay_out(const Binding *binding, const Formula *stride)
{
    for (int i = 0; i < binding->plan->params.count; i++) {
        const PlanParam *param = &binding->plan->params.at[i];
        bool is_open = binding->args[i].kind != GIVEN_POINTER && !binding->args[i].strides;
        if (is_open && has_symbol_alone(param->strides, param->rank, stride->value))
            return true;
    }
    return false;
}

static void take_strides_of(Ctx *cx, Binding *binding, int index, bool is_whole_call, bool those_that_matter)
{
    const PlanParam *param = &binding->plan->params.at[index];
    const Argument *arg = &binding->args[index];
    if (!param->strides || arg->kind != GIVEN_TENSOR || (!is_whole_call && !arg->strides))
        return;
    int64_t storage[MAX_PARAM_RANK];
    const int64_t *strides = tensor_strides(cx, param, arg, storage);
    for (int axis = 0; axis < param->rank; axis++) {
        if (stride_matters(arg->shape, arg->rank, axis) != those_that_matter)
            continue;
        if (those_that_matter)
            refuse_negative_size(cx, param, "stride", axis, strides[axis]);
        if (those_that_matter || is_whole_call || !is_yet_to_lay_out(binding, param->strides[axis]))
            derive_symbol(cx, binding, param, param->strides[axis], max_i64(strides[axis], 0));
    }
}

/* Those that do not matter give the symbols that are left, which may still decide the kernels and the workspace. */
static void take_strides(Ctx *cx, Binding *binding, bool is_whole_call)
{
    for (int i = 0; i < binding->plan->params.count; i++)
        take_strides_of(cx, binding, i, is_whole_call, true);
    for (int i = 0; i < binding->plan->params.count; i++)
        take_strides_of(cx, binding, i, is_whole_call, false);
}

static void expect_value(Ctx *cx, const Binding *binding, const PlanParam *param, const char *what, int axis,
                         const Formula *formula, int64_t given)
{
    if (!binding->is_complete && !is_known_in_call(binding, formula))
        return;
    int64_t expected = formula_in_call(cx, binding, formula);
    if (given == expected)
        return;
    const char *reason = "";
    if (formula->op == FORMULA_SYMBOL)
        reason = format_text(cx, " (%s, from %s)", formula_text(cx, binding->plan, formula),
                             binding->sources[formula->value]);
    else if (formula->op != FORMULA_CONSTANT)
        reason = format_text(cx, " (%s)", formula_text(cx, binding->plan, formula));
    fail(cx, param->loc, "%s must have %s %" PRId64 "%s on axis %d, but has %" PRId64, param->name, what, expected,
         reason, axis, given);
}

static void check_tensor(Ctx *cx, const Binding *binding, const PlanParam *param, const Argument *tensor)
{
    for (int axis = 0; axis < param->rank; axis++)
        expect_value(cx, binding, param, "extent", axis, param->shape[axis], tensor->shape[axis]);
    if (!tensor->strides && (!param->strides || !binding->is_complete))
        return;
    int rank = tensor->rank;
    int64_t compact[MAX_PARAM_RANK];
    find_compact_strides(cx, param, tensor->shape, rank, compact);
    const int64_t *strides = tensor->strides ? tensor->strides : compact;
    for (int axis = 0; axis < rank; axis++) {
        if (!stride_matters(tensor->shape, rank, axis))
            continue;
        if (param->strides)
            expect_value(cx, binding, param, "stride", axis, param->strides[axis], strides[axis]);
        else if (strides[axis] != compact[axis])
            fail(cx, param->loc,
                 "%s must be compact and row-major, as it declares no strides, but has stride %" PRId64
                 " on axis %d, not %" PRId64,
                 param->name, strides[axis], axis, compact[axis]);
    }
}

static void check_tensors(Ctx *cx, const Binding *binding)
{
    for (int i = 0; i < binding->plan->params.count; i++)
        if (binding->args[i].kind == GIVEN_TENSOR)
            check_tensor(cx, binding, &binding->plan->params.at[i], &binding->args[i]);
}

static void require_everything(Ctx *cx, Binding *binding)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->params.count; i++) {
        const PlanParam *param = &plan->params.at[i];
        if (param->is_buffer ? binding->args[i].kind == GIVEN_NOTHING : !binding->sources[param->symbol])
            fail(cx, param->loc, "the parameter %s was given no value", param->name);
    }
    for (int i = 0; i < plan->symbols.count; i++)
        if (!binding->sources[i] && plan->symbols.at[i].kind == SYMBOL_GIVEN)
            refuse_open_symbol(cx, plan, i);
    binding->is_complete = true;
}

static bool has_gaps(const BufferLayout *layout)
{
    int64_t bytes = layout->element_bytes;
    for (int axis = 0; axis < layout->rank; axis++)
        bytes *= layout->shape[axis];
    return bytes < layout->bytes;
}

static bool is_misaligned(const PlanParam *param, const Argument *arg)
{
    return param->is_buffer && param->alignment > 1 && (arg->address & (uint64_t)(param->alignment - 1));
}

/* Copying back what lies in the gaps would undo what others wrote there meanwhile. */
static void plan_copy(Ctx *cx, const PlanParam *param, Argument *arg, const BufferLayout *layout)
{
    int needed = param->is_written && has_gaps(layout) ? param->alignment : layout->element_bytes;
    if (arg->address % (uint64_t)needed)
        fail(cx, param->loc, "%s must be aligned to %d bytes%s, but is at 0x%" PRIx64, param->name, needed,
             needed > layout->element_bytes ? ", as it is written and has gaps" : "", arg->address);
    arg->use.is_copied = param->is_read || param->is_written;
}

static void check_memory(Ctx *cx, Binding *binding, int index)
{
    const PlanParam *param = &binding->plan->params.at[index];
    Argument *arg = &binding->args[index];
    BufferLayout layout;
    find_layout(cx, binding, index, &layout);
    arg->use.bytes = layout.bytes;
    if (layout.bytes == 0)
        return;
    if (!arg->address)
        fail(cx, param->loc, "%s is not empty, but its data is NULL", param->name);
    if (param->is_written && param->strides && may_repeat_elements(&layout))
        fail(cx, param->loc, "%s is written, but its strides make its elements overlap one another", param->name);
    if (is_misaligned(param, arg))
        plan_copy(cx, param, arg, &layout);
}

static void check_limits(Ctx *cx, const Binding *binding)
{
    EACH (limit, binding->plan->limits) {
        int64_t value = formula_in_call(cx, binding, limit->value);
        if (value < integer_min(limit->type) || value > integer_max(limit->type))
            fail(cx, NO_LOC, "%s is %" PRId64 ", which overflows %s: declare the sizes as T.int64()",
                 formula_text(cx, binding->plan, limit->value), value, scalar_name(limit->type.scalar));
    }
}

static void give_machine_symbols(Binding *binding)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->symbols.count; i++) {
        const PlanSymbol *symbol = &plan->symbols.at[i];
        if (symbol->kind == SYMBOL_PROCESSORS)
            binding->symbols[i] = plan->target->hardware.processors;
        else if (symbol->kind == SYMBOL_MISALIGNMENT && !binding->args[symbol->param].use.is_copied)
            binding->symbols[i] = (int64_t)(binding->args[symbol->param].address % VECTOR_BYTES);
    }
}

void bind_call(Ctx *cx, Binding *binding)
{
    const Plan *plan = binding->plan;
    take_scalars_and_shapes(cx, binding);
    take_strides(cx, binding, true);
    require_everything(cx, binding);
    check_limits(cx, binding);
    check_tensors(cx, binding);
    for (int i = 0; i < plan->params.count; i++)
        if (plan->params.at[i].is_buffer)
            check_memory(cx, binding, i);
    check_overlaps(cx, binding);
    give_machine_symbols(binding);
}

void bind_sizes(Ctx *cx, Binding *binding)
{
    take_scalars_and_shapes(cx, binding);
    take_strides(cx, binding, false);
    make_open_strides_compact(cx, binding);
    check_tensors(cx, binding);
    for (int i = 0; i < binding->plan->params.count; i++)
        if (is_misaligned(&binding->plan->params.at[i], &binding->args[i]))
            check_memory(cx, binding, i);
    give_machine_symbols(binding);
}

void bind_given_buffers(Ctx *cx, Binding *binding)
{
    bind_sizes(cx, binding);
    for (int i = 0; i < binding->plan->params.count; i++)
        if (binding->plan->params.at[i].is_buffer && binding->args[i].kind != GIVEN_NOTHING)
            check_memory(cx, binding, i);
}
