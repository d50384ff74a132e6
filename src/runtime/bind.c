#include "runtime/bind.h"

#include "base/integer.h"
#include "runtime/bind_overlap.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static const char FROM_SETTING[] = "its setting";

void *binding_alloc(Ctx *cx, Binding *binding, int count, size_t size)
{
    size_t words = ((size_t)count * size + sizeof(uint64_t) - 1) / sizeof(uint64_t);
    if (words > COUNT_OF(binding->scratch) - binding->scratch_used)
        return ctx_alloc(cx, (size_t)count, size);
    uint64_t *memory = binding->scratch + binding->scratch_used;
    binding->scratch_used += words;
    return memset(memory, 0, words * sizeof(uint64_t));
}

void begin_binding(Ctx *cx, Binding *binding, const Plan *plan)
{
    binding->plan = plan;
    binding->workspace = binding->workspace_bytes = 0;
    binding->prepared = NULL;
    binding->is_preparing = binding->is_complete = false;
    binding->scratch_used = 0;
    binding->args = binding_alloc(cx, binding, plan->params.count, sizeof(Argument));
    binding->symbols = binding_alloc(cx, binding, plan->symbols.count, sizeof(int64_t));
    binding->sources = (const char **)binding_alloc(cx, binding, plan->symbols.count, sizeof(char *));
}

/* Symbols ---------------------------------------------------------------------------------------------------------- */

static int64_t float_symbol_value(Ctx *cx, PlanSymbol symbol, const Argument *number)
{
    double real = number->kind == GIVEN_REAL       ? number->real
                  : number->kind == GIVEN_UNSIGNED ? (double)(uint64_t)number->integer
                                                   : (double)number->integer;
    bool saturates = element_bytes(symbol.type) == 1;
    if (isfinite(real) && (saturates ? fabs(real) > float_max(symbol.type) : isinf(round_float(symbol.type, real))))
        fail(cx, NO_LOC, "%s is %s, which cannot hold %g", symbol.name, type_name(symbol.type).text, real);
    return (int64_t)float_to_bits(symbol.type, real);
}

int64_t symbol_value(Ctx *cx, PlanSymbol symbol, const Argument *number)
{
    if (number->kind != GIVEN_INTEGER && number->kind != GIVEN_UNSIGNED && number->kind != GIVEN_REAL)
        fail(cx, NO_LOC, "%s is a scalar, and must be given a number", symbol.name);
    if (is_float(symbol.type))
        return float_symbol_value(cx, symbol, number);
    if (number->kind == GIVEN_REAL)
        fail(cx, NO_LOC, "%s is %s, but was given the float %g", symbol.name, type_name(symbol.type).text,
             number->real);
    int64_t value = number->integer;
    if (number->kind == GIVEN_UNSIGNED && value < 0) {
        if (symbol.type.scalar != SCALAR_U64)
            fail(cx, NO_LOC, "%s is %s, which cannot hold %" PRIu64, symbol.name, type_name(symbol.type).text,
                 (uint64_t)value);
    } else if (value < integer_min(symbol.type) || value > integer_max(symbol.type)) {
        fail(cx, NO_LOC, "%s is %s, which cannot hold %" PRId64, symbol.name, type_name(symbol.type).text, value);
    }
    return value;
}

static void give_number(Ctx *cx, Binding *binding, int index, const Argument *number, const char *source)
{
    PlanSymbol symbol = binding->plan->symbols.at[index];
    int64_t value = symbol_value(cx, symbol, number);
    if (binding->sources[index] && binding->symbols[index] != value)
        fail(cx, NO_LOC, "%s is given two different values", symbol.name);
    binding->symbols[index] = value;
    binding->sources[index] = source;
}

void bind_setting(Ctx *cx, Binding *binding, const char *name, const Argument *value)
{
    const Plan *plan = binding->plan;
    for (int i = 0; i < plan->symbols.count; i++) {
        if (plan->symbols.at[i].kind == SYMBOL_GIVEN && strcmp(plan->symbols.at[i].name, name) == 0) {
            give_number(cx, binding, i, value, FROM_SETTING);
            return;
        }
    }
    fail(cx, NO_LOC, "%s has no symbolic size or scalar parameter named %s", plan->name, name);
}

static bool is_open_symbol(const Binding *binding, const Formula *formula)
{
    return formula->op == FORMULA_SYMBOL && !binding->sources[formula->value] &&
           binding->plan->symbols.at[formula->value].kind == SYMBOL_GIVEN;
}

/* NULL if all of its symbols have values. */
static const Formula *find_open_symbol(const Binding *binding, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT || formula->op == FORMULA_SYMBOL)
        return is_open_symbol(binding, formula) ? formula : NULL;
    const Formula *open = find_open_symbol(binding, formula->left);
    return open ? open : find_open_symbol(binding, formula->right);
}

bool is_known_in_call(const Binding *binding, const Formula *formula)
{
    return !find_open_symbol(binding, formula);
}

static _Noreturn void refuse_open_symbol(Ctx *cx, const Plan *plan, int64_t index)
{
    fail(cx, NO_LOC, "%s has no value: it is not set, and no tensor's shape gives it", plan->symbols.at[index].name);
}

int64_t formula_in_call(Ctx *cx, const Binding *binding, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT)
        return formula->value;
    const Formula *open = binding->is_complete ? NULL : find_open_symbol(binding, formula);
    if (open)
        refuse_open_symbol(cx, binding->plan, open->value);
    return formula_value(cx, formula, binding->symbols);
}

/* If the formula is a symbol alone that has no value yet, the parameter gives it this one. */
static void derive_symbol(Ctx *cx, Binding *binding, const PlanParam *param, const Formula *formula, int64_t value)
{
    if (!is_open_symbol(binding, formula))
        return;
    PlanSymbol symbol = binding->plan->symbols.at[formula->value];
    if (value > integer_max(symbol.type))
        fail(cx, param->loc, "%s makes %s %" PRId64 ", which is too large for %s", param->name, symbol.name, value,
             type_name(symbol.type).text);
    binding->symbols[formula->value] = value;
    binding->sources[formula->value] = param->name;
}

/* Layouts ---------------------------------------------------------------------------------------------------------- */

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

static void compact_strides(Ctx *cx, const PlanParam *param, const int64_t *shape, int rank, int64_t *strides)
{
    int64_t stride = 1;
    for (int axes = rank; axes > 0; axes--) {
        strides[axes - 1] = stride;
        stride = multiply_add(cx, param, stride, max_i64(shape[axes - 1], 1), 0);
    }
}

static const int64_t *tensor_strides(Ctx *cx, const PlanParam *param, const Argument *tensor, int64_t *storage)
{
    if (tensor->strides)
        return tensor->strides;
    compact_strides(cx, param, tensor->shape, tensor->rank, storage);
    return storage;
}

/* Frameworks report arbitrary strides where no step is ever taken. */
static bool stride_matters(const int64_t *shape, int rank, int axis)
{
    return shape[axis] > 1 && !is_empty(shape, rank);
}

static void refuse_negative(Ctx *cx, const PlanParam *param, const char *what, int axis, int64_t value)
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
        refuse_negative(cx, buffer, "extent", axis, layout->shape[axis]);
    }
    if (buffer->strides)
        for (int axis = 0; axis < rank; axis++)
            layout->strides[axis] = formula_in_call(cx, binding, buffer->strides[axis]);
    else
        compact_strides(cx, buffer, layout->shape, rank, layout->strides);
    int64_t elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (!stride_matters(layout->shape, rank, axis))
            continue;
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): either branch has set all the strides
        refuse_negative(cx, buffer, "stride", axis, layout->strides[axis]);
        elements = multiply_add(cx, buffer, layout->shape[axis] - 1, layout->strides[axis], elements);
    }
    layout->bytes = is_empty(layout->shape, rank) ? 0 : multiply_add(cx, buffer, elements, layout->element_bytes, 0);
}

/* The least stride that clears the axes whose strides are known. */
static int64_t next_free_stride(Ctx *cx, const Binding *binding, const PlanParam *param)
{
    int64_t stride = 1;
    for (int axis = 0; axis < param->rank; axis++) {
        if (find_open_symbol(binding, param->strides[axis]) || find_open_symbol(binding, param->shape[axis]))
            continue;
        int64_t extent = formula_in_call(cx, binding, param->shape[axis]);
        stride =
            max_i64(stride, multiply_add(cx, param, extent, formula_in_call(cx, binding, param->strides[axis]), 0));
    }
    return stride;
}

/* A stride that several buffers share must clear each of them. */
static int64_t compact_value(Ctx *cx, const Binding *binding, int64_t symbol)
{
    int64_t stride = 1;
    EACH (param, binding->plan->params)
        for (int axis = 0; param->strides && axis < param->rank; axis++)
            if (param->strides[axis]->op == FORMULA_SYMBOL && param->strides[axis]->value == symbol)
                stride = max_i64(stride, next_free_stride(cx, binding, param));
    return stride;
}

static bool is_extent(const Plan *plan, int64_t symbol)
{
    EACH (param, plan->params)
        for (int axis = 0; param->is_buffer && axis < param->rank; axis++)
            if (param->shape[axis]->op == FORMULA_SYMBOL && param->shape[axis]->value == symbol)
                return true;
    return false;
}

static void make_open_strides_compact(Ctx *cx, Binding *binding)
{
    EACH (param, binding->plan->params) {
        for (int axis = param->rank - 1; param->strides && axis >= 0; axis--) {
            const Formula *stride = param->strides[axis];
            if (is_open_symbol(binding, stride) && !is_extent(binding->plan, stride->value))
                derive_symbol(cx, binding, param, stride, compact_value(cx, binding, stride->value));
        }
    }
}

/* Arguments -------------------------------------------------------------------------------------------------------- */

static void take_shape(Ctx *cx, Binding *binding, const PlanParam *param, const Argument *tensor)
{
    if (!same_type(tensor->type, param->type))
        fail(cx, param->loc, "%s must be %s, but is %s", param->name, type_name(param->type).text,
             type_name(tensor->type).text);
    if (tensor->rank != param->rank)
        fail(cx, param->loc, "%s must have rank %d, but has rank %d", param->name, param->rank, tensor->rank);
    for (int axis = 0; axis < param->rank; axis++) {
        refuse_negative(cx, param, "extent", axis, tensor->shape[axis]);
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

typedef enum { STRIDES_EXPLICIT, STRIDES_THAT_MATTER, STRIDES_ALL } StrideChoice;

static void take_strides(Ctx *cx, Binding *binding, StrideChoice choice)
{
    for (int i = 0; i < binding->plan->params.count; i++) {
        const PlanParam *param = &binding->plan->params.at[i];
        const Argument *arg = &binding->args[i];
        if (!param->strides || arg->kind != GIVEN_TENSOR || (choice == STRIDES_EXPLICIT && !arg->strides))
            continue;
        int64_t storage[MAX_PARAM_RANK];
        const int64_t *strides = tensor_strides(cx, param, arg, storage);
        for (int axis = 0; axis < param->rank; axis++) {
            bool matters = stride_matters(arg->shape, arg->rank, axis);
            if (matters)
                refuse_negative(cx, param, "stride", axis, strides[axis]);
            if (matters || choice == STRIDES_ALL)
                derive_symbol(cx, binding, param, param->strides[axis], max_i64(strides[axis], 0));
        }
    }
}

static void expect_value(Ctx *cx, const Binding *binding, const PlanParam *param, const char *what, int axis,
                         const Formula *formula, int64_t given)
{
    if (!binding->is_complete && find_open_symbol(binding, formula))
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
    compact_strides(cx, param, tensor->shape, rank, compact);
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
    take_strides(cx, binding, STRIDES_THAT_MATTER);
    take_strides(cx, binding, STRIDES_ALL);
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
    take_strides(cx, binding, STRIDES_EXPLICIT);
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
