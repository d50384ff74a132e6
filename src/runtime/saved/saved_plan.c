/* The order of the fields is the format: a new one goes at the end of its record, and must mean nothing new while 0. */
#include "runtime/saved/saved_plan.h"

#include "base/integer.h"
#include "runtime/workspace.h"

enum { MAX_BOX_EXTENT = 256 };

_Static_assert(sizeof(PlanSymbol) + sizeof(PlanParam) + sizeof(PlanLimit) + sizeof(PlanWorkspace) +
                       sizeof(PlanTensorMap) + sizeof(PlanShared) + sizeof(PlanKernel) + sizeof(PlanStep) +
                       sizeof(Plan) ==
                   624,
               "a member that is added to a plan must be transferred here, or the cache would lose it");

static const Plan *plan_of(const Codec *codec)
{
    return codec->subject;
}

static void transfer_loc(Codec *codec, Loc *loc)
{
    TRANSFER(codec, loc->line, 0, INT_MAX);
    TRANSFER(codec, loc->column, 0, INT_MAX);
}

/* Formulas --------------------------------------------------------------------------------------------------------- */

static void transfer_formula(Codec *codec, const Formula **formula);

static void transfer_operands(Codec *codec, void *item)
{
    Formula *formula = item;
    if (formula->op == FORMULA_CONSTANT) {
        TRANSFER(codec, formula->value, INT64_MIN, INT64_MAX);
    } else if (formula->op == FORMULA_SYMBOL) {
        TRANSFER(codec, formula->value, 0, plan_of(codec)->symbols.count - 1);
    } else {
        transfer_formula(codec, &formula->left);
        transfer_formula(codec, &formula->right);
    }
}

static void transfer_optional_formula(Codec *codec, const Formula **formula)
{
    int64_t tag = transfer_integer(codec, *formula ? (*formula)->op + 1 : 0, 0, FORMULA_EQUAL + 1, "an operator");
    if (tag && codec->is_reading)
        *formula = ctx_copy(codec->cx, &(Formula){.op = (FormulaOp)(tag - 1)}, 1, sizeof(Formula));
    if (tag)
        transfer_nested(codec, transfer_operands, (void *)*formula);
}

static void transfer_formula(Codec *codec, const Formula **formula)
{
    transfer_optional_formula(codec, formula);
    expect_in_range(codec, *formula != NULL, "an operator");
}

static void transfer_formulas(Codec *codec, const Formula **formulas, int count)
{
    for (int i = 0; i < count; i++)
        transfer_formula(codec, &formulas[i]);
}

static bool has_only_given_symbols(const Plan *plan, const Formula *formula)
{
    if (formula->op == FORMULA_CONSTANT || formula->op == FORMULA_SYMBOL)
        return formula->op == FORMULA_CONSTANT || plan->symbols.at[formula->value].kind == SYMBOL_GIVEN;
    return has_only_given_symbols(plan, formula->left) && has_only_given_symbols(plan, formula->right);
}

/* Parameters ------------------------------------------------------------------------------------------------------- */

static void transfer_symbol(Codec *codec, void *item)
{
    PlanSymbol *symbol = item;
    transfer_text(codec, &symbol->name);
    transfer_type(codec, &symbol->type);
    expect_in_range(codec, symbol->type.lanes == 1, "symbol->type");
    TRANSFER(codec, symbol->kind, 0, SYMBOL_PROCESSORS);
    if (symbol->kind == SYMBOL_MISALIGNMENT)
        TRANSFER(codec, symbol->param, 0, INT_MAX);
}

static void transfer_symbol_index(Codec *codec, int *index, SymbolKind kind)
{
    TRANSFER(codec, *index, 0, plan_of(codec)->symbols.count - 1);
    expect_in_range(codec, plan_of(codec)->symbols.at[*index].kind == kind, "the kind of a symbol");
}

static void expect_buffer(const Codec *codec, int index)
{
    const Plan *plan = plan_of(codec);
    expect_in_range(codec, index >= 0 && index < plan->params.count && plan->params.at[index].is_buffer, "a buffer");
}

static void transfer_axes(Codec *codec, const Formula ***axes, int rank)
{
    const Formula **formulas = codec->is_reading ? NEW_ARRAY(codec->cx, const Formula *, rank) : *axes;
    for (int axis = 0; axis < rank; axis++) {
        transfer_formula(codec, &formulas[axis]);
        expect_in_range(codec, has_only_given_symbols(plan_of(codec), formulas[axis]), "the kind of a symbol");
    }
    if (codec->is_reading)
        *axes = formulas;
}

static void transfer_equal_input(Codec *codec, void *item)
{
    int *input = item;
    TRANSFER(codec, *input, 0, plan_of(codec)->params.count - 1);
}

static void transfer_param(Codec *codec, void *item)
{
    PlanParam *param = item;
    transfer_text(codec, &param->name);
    transfer_type(codec, &param->type);
    transfer_loc(codec, &param->loc);
    TRANSFER(codec, param->is_buffer, 0, 1);
    if (!param->is_buffer) {
        transfer_symbol_index(codec, &param->symbol, SYMBOL_GIVEN);
        return;
    }
    TRANSFER(codec, param->rank, 0, MAX_PARAM_RANK);
    transfer_axes(codec, &param->shape, param->rank);
    bool has_strides = param->strides != NULL;
    TRANSFER(codec, has_strides, 0, 1);
    if (has_strides)
        transfer_axes(codec, &param->strides, param->rank);
    TRANSFER(codec, param->alignment, 1, WORKSPACE_ALIGNMENT);
    expect_in_range(codec, is_power_of_two(param->alignment), "param->alignment");
    TRANSFER(codec, param->is_read, 0, 1);
    TRANSFER(codec, param->is_written, 0, 1);
    TRANSFER_VEC(codec, param->may_equal, transfer_equal_input);
}

static void transfer_limit(Codec *codec, void *item)
{
    PlanLimit *limit = item;
    transfer_formula(codec, &limit->value);
    transfer_type(codec, &limit->type);
}

/* Memory ----------------------------------------------------------------------------------------------------------- */

static void transfer_workspace(Codec *codec, void *item)
{
    PlanWorkspace *workspace = item;
    transfer_text(codec, &workspace->name);
    transfer_formula(codec, &workspace->bytes);
    TRANSFER(codec, workspace->slot, 0, plan_of(codec)->workspaces.count - 1);
    transfer_optional_formula(codec, &workspace->is_param);
    if (workspace->is_param) {
        TRANSFER(codec, workspace->param, 0, INT_MAX);
        expect_buffer(codec, workspace->param);
    }
    TRANSFER(codec, workspace->is_lasting, 0, 1);
}

static void transfer_arg(Codec *codec, void *item)
{
    PlanArg *arg = item;
    const Plan *plan = plan_of(codec);
    const int counts[] = {[ARG_PARAM] = plan->params.count,
                          [ARG_WORKSPACE] = plan->workspaces.count,
                          [ARG_SYMBOL] = plan->symbols.count,
                          [ARG_TENSOR_MAP] = plan->tensor_maps.count};
    TRANSFER(codec, arg->kind, 0, ARG_TENSOR_MAP);
    TRANSFER(codec, arg->index, 0, counts[arg->kind] - 1);
    if (arg->kind == ARG_PARAM)
        expect_buffer(codec, arg->index);
}

static void transfer_tensor_map(Codec *codec, void *item)
{
    PlanTensorMap *map = item;
    transfer_arg(codec, &map->tensor);
    expect_in_range(codec, map->tensor.kind == ARG_PARAM || map->tensor.kind == ARG_WORKSPACE, "map->tensor");
    transfer_formula(codec, &map->offset);
    TRANSFER(codec, map->rank, 1, MAX_TENSOR_RANK);
    TRANSFER(codec, map->element_bytes, 1, 8);
    expect_in_range(codec, is_power_of_two(map->element_bytes), "map->element_bytes");
    TRANSFER(codec, map->swizzle_bytes, 0, 128);
    expect_in_range(codec, map->swizzle_bytes % 32 == 0 && map->swizzle_bytes != 96, "map->swizzle_bytes");
    for (int axis = 0; axis < map->rank; axis++)
        TRANSFER(codec, map->box[axis], 1, MAX_BOX_EXTENT);
    transfer_formulas(codec, map->extents, map->rank);
    transfer_formulas(codec, map->pitches, map->rank - 1);
}

/* Kernels and steps ------------------------------------------------------------------------------------------------ */

static void transfer_shared(Codec *codec, void *item)
{
    PlanShared *shared = item;
    transfer_text(codec, &shared->name);
    transfer_formula(codec, &shared->offset);
    transfer_formula(codec, &shared->bytes);
}

static void transfer_note(Codec *codec, void *item)
{
    PlanNote *note = item;
    transfer_text(codec, &note->key);
    transfer_text(codec, &note->text);
}

static void transfer_kernel(Codec *codec, void *item)
{
    PlanKernel *kernel = item;
    transfer_text(codec, &kernel->name);
    transfer_loc(codec, &kernel->loc);
    TRANSFER_VEC(codec, kernel->args, transfer_arg);
    TRANSFER_VEC(codec, kernel->shared, transfer_shared);
    TRANSFER_VEC(codec, kernel->instructions, transfer_name);
    TRANSFER_VEC(codec, kernel->notes, transfer_note);
}

static void transfer_step(Codec *codec, void *item)
{
    PlanStep *step = item;
    TRANSFER(codec, step->kind, 0, PLAN_LOOP);
    transfer_optional_formula(codec, &step->guard);
    if (step->kind == PLAN_LOOP) {
        transfer_symbol_index(codec, &step->counter, SYMBOL_COUNTER);
        transfer_formula(codec, &step->trips);
        TRANSFER_VEC(codec, step->body, transfer_step);
        return;
    }
    TRANSFER(codec, step->kernel, 0, plan_of(codec)->kernels.count - 1);
    transfer_formulas(codec, step->grid, COUNT_OF(step->grid));
    transfer_formulas(codec, step->block, COUNT_OF(step->block));
    transfer_formula(codec, &step->shared_bytes);
    TRANSFER(codec, step->is_preparation, 0, 1);
}

void transfer_plan(Codec *codec, Plan *plan)
{
    codec->subject = plan;
    transfer_text(codec, &plan->name);
    TRANSFER_VEC(codec, plan->symbols, transfer_symbol);
    TRANSFER_VEC(codec, plan->params, transfer_param);
    EACH (symbol, plan->symbols)
        if (symbol->kind == SYMBOL_MISALIGNMENT)
            expect_buffer(codec, symbol->param);
    TRANSFER_VEC(codec, plan->limits, transfer_limit);
    TRANSFER_VEC(codec, plan->workspaces, transfer_workspace);
    TRANSFER_VEC(codec, plan->tensor_maps, transfer_tensor_map);
    TRANSFER_VEC(codec, plan->kernels, transfer_kernel);
    TRANSFER_VEC(codec, plan->steps, transfer_step);
}
