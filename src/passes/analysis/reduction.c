#include "passes/analysis/reduction.h"

#include <math.h>

enum { MAX_MEMBERS = 6, MAX_FUNCTIONS_KEPT = 2 };

/* Runs the body symbolically, as far as it has no loops. */
typedef struct {
    Rewriter rw;
    Map known; /* a bound variable, or the load of an element that was stored -> its value */
    Expr condition;
    Exprs targets;
    Exprs tests; /* the conditions and extents on the way */
    bool has_loops;
} Tracer;

static Expr traced(Rewriter *rw, Expr e)
{
    e = rewrite_operands(rw, e);
    Expr value = map_get(&((Tracer *)rw)->known, e);
    return value ? value : e;
}

static Expr lane_of(Ctx *cx, Expr e, int lane)
{
    bool is_elementwise =
        op_info(e->op)->takes != TAKES_SPECIAL || e->op == OP_LOAD || e->op == OP_CAST || e->op == OP_SELECT;
    if (e->type.lanes == 1 || !is_elementwise)
        return e->type.lanes == 1 ? e : slice(cx, e, lane, 1);
    Exprs operands = exprs_from(cx, e->args, e->count);
    EACH (operand, operands)
        *operand = lane_of(cx, *operand, lane);
    return with_operands(cx, e, operands.at);
}

static void trace_store(Tracer *self, Stmt s)
{
    Ctx *cx = self->rw.cx;
    Expr element = load(cx, s->store.buffer, rewrite_exprs(&self->rw, s->store.indices));
    Exprs values = {0};
    for (int lane = 0; lane < element->type.lanes; lane++)
        PUSH(cx, &values, rewrite_expr(&self->rw, lane_of(cx, s->store.value, lane)));
    for (int lane = 0; lane < values.count; lane++) {
        Expr target = lane_of(cx, element, lane), old = map_get(&self->known, target);
        if (!old)
            PUSH(cx, &self->targets, target);
        map_put(cx, &self->known, target, if_then_else(cx, self->condition, values.at[lane], old ? old : target));
    }
}

static void trace_branch(Tracer *self, Stmt s)
{
    Ctx *cx = self->rw.cx;
    Expr outer = self->condition, condition = rewrite_expr(&self->rw, s->branch.condition);
    PUSH(cx, &self->tests, condition);
    self->condition = both(cx, outer, condition);
    rewrite_stmt(&self->rw, s->body);
    self->condition = both(cx, outer, unary(cx, OP_NOT, condition));
    rewrite_stmt(&self->rw, s->branch.otherwise);
    self->condition = outer;
}

static Stmt trace_stmt(Rewriter *rw, Stmt s)
{
    Tracer *self = (Tracer *)rw;
    switch (s->kind) {
    case STMT_STORE: trace_store(self, s); return s;
    case STMT_IF: trace_branch(self, s); return s;
    case STMT_LET: map_put(rw->cx, &self->known, s->let.var, rewrite_expr(rw, s->let.value)); break;
    case STMT_FOR: PUSH(rw->cx, &self->tests, rewrite_expr(rw, s->loop.extent)); break;
    case STMT_WHILE: PUSH(rw->cx, &self->tests, rewrite_expr(rw, s->branch.condition)); break;
    default: break;
    }
    self->has_loops |= s->kind != STMT_LET && s->kind != STMT_SEQ;
    rewrite_children(rw, s);
    return s;
}

static bool reads_target(Expr e, Exprs targets)
{
    EACH (target, targets)
        if (expr_reads(e, (*target)->buffer))
            return true;
    return false;
}

/* Nests a select on a conjunction whose first clauses do not depend on the targets. */
static Expr with_clauses_apart(Ctx *cx, Expr value, Exprs targets)
{
    while (value->op == OP_SELECT && value->args[0]->op == OP_AND && reads_target(value->args[0], targets) &&
           find_expr(targets, value->args[2]) >= 0) {
        Expr inner = if_then_else(cx, value->args[0]->args[1], value->args[1], value->args[2]);
        value = if_then_else(cx, value->args[0]->args[0], inner, value->args[2]);
    }
    return value;
}

/* Takes off the conditions that leave every target as it is and do not depend on them. */
static Expr peel_conditions(Ctx *cx, Exprs targets, Exprs values)
{
    EACH (value, values) {
        Expr nested = with_clauses_apart(cx, *value, targets);
        *value = nested->op == OP_SELECT && !reads_target(nested->args[0], targets) ? nested : *value;
    }
    Expr first = values.at[0];
    if (first->op != OP_SELECT || reads_target(first->args[0], targets))
        return boolean(cx, true);
    int kept = first->args[2] == targets.at[0] ? 2 : 1;
    for (int i = 0; i < values.count; i++)
        if (values.at[i]->op != OP_SELECT || values.at[i]->args[0] != first->args[0] ||
            values.at[i]->args[kept] != targets.at[i])
            return boolean(cx, true);
    EACH (value, values)
        *value = (*value)->args[3 - kept];
    Expr condition = kept == 2 ? first->args[0] : unary(cx, OP_NOT, first->args[0]);
    return both(cx, condition, peel_conditions(cx, targets, values));
}

/* Spells out the addition in a multiply-add, and looks through a final narrowing that commutes with the operation. */
static Expr as_chain(Ctx *cx, Expr value)
{
    if (value->op == OP_FMA)
        return add(cx, value->args[2], mul(cx, value->args[0], value->args[1]));
    if (value->op == OP_DOT4)
        return add(cx, value->args[2], dot4(cx, value->args[0], value->args[1], constant(cx, value->type, 0)));
    if (value->op != OP_CAST)
        return value;
    Expr wide = value->args[0];
    bool commutes = is_float(value->type)
                        ? is_float(wide->type)
                        : is_integer(value->type) && is_integer(wide->type) && wide->op != OP_MIN && wide->op != OP_MAX;
    return commutes && element_bytes(wide->type) > element_bytes(value->type) ? as_chain(cx, wide) : value;
}

static void add_member(Ctx *cx, Reduction *reduction, Expr target, DType type)
{
    PUSH(cx, &reduction->targets, target);
    PUSH(cx, &reduction->reducer.left, new_data_var(cx, "x", type));
}

/* Matches target op a op b ..., where the others do not depend on any of the `targets`. */
static bool match_operator(Ctx *cx, Reduction *reduction, Expr target, Expr value, Exprs targets)
{
    value = as_chain(cx, value);
    Expr identity = identity_of(cx, value->op, value->type);
    if (!identity)
        return false;
    Exprs operands = {0};
    flatten_chain(cx, value->op, value, &operands);
    int own = find_expr(operands, cast(cx, value->type, target));
    Expr input = NULL;
    for (int i = 0; i < operands.count; i++)
        if (i != own)
            input = input ? binary(cx, value->op, input, operands.at[i]) : operands.at[i];
    if (own < 0 || !input || reads_target(input, targets))
        return false;
    Reducer *reducer = &reduction->reducer;
    add_member(cx, reduction, target, value->type);
    PUSH(cx, &reducer->right, new_data_var(cx, "y", value->type));
    /* max(x, best) passes over a NaN in any order, which max(best, x) does not. */
    bool is_swapped = orders_nans(value) && own == operands.count - 1;
    Expr sides[2] = {LAST(reducer->left), LAST(reducer->right)};
    PUSH(cx, &reducer->results, binary(cx, value->op, sides[is_swapped], sides[!is_swapped]));
    PUSH(cx, &reduction->identities, identity);
    PUSH(cx, &reduction->inputs, input);
    return true;
}

typedef struct {
    Rewriter rw;
    const Reduction *reduction;
    int functions_kept; /* how many functions of one operand around an input belong to the reducer */
    Exprs inputs, stand_ins;
} Abstractor;

/* Replaces the targets by the left variables, and each largest part that varies without them by a stand-in. */
static Expr abstracted(Rewriter *rw, Expr e)
{
    Abstractor *self = (Abstractor *)rw;
    int target = find_expr(self->reduction->targets, e);
    if (target >= 0)
        return self->reduction->reducer.left.at[target];
    if (reads_target(e, self->reduction->targets) || (!e->var_mask && !e->reads_memory))
        return rewrite_operands(rw, e);
    if (self->functions_kept > 0 && e->count == 1 && e->op != OP_LOAD) {
        self->functions_kept--;
        e = rewrite_operands(rw, e);
        self->functions_kept++;
        return e;
    }
    int known = find_expr(self->inputs, e);
    if (known >= 0)
        return self->stand_ins.at[known];
    PUSH(rw->cx, &self->inputs, e);
    PUSH(rw->cx, &self->stand_ins, new_data_var(rw->cx, "y", e->type));
    return LAST(self->stand_ins);
}

static void swap_inputs(Reduction *reduction, int i, int j)
{
    Exprs lists[] = {reduction->reducer.right, reduction->inputs};
    for (int list = 0; list < COUNT_OF(lists); list++) {
        Expr held = lists[list].at[i];
        lists[list].at[i] = lists[list].at[j];
        lists[list].at[j] = held;
    }
}

/* Looks for the pairing of inputs with targets under which the update is a reducer. */
static bool pair_inputs(Ctx *cx, Reduction *reduction, int settled)
{
    Reducer *reducer = &reduction->reducer;
    if (settled == reducer->left.count)
        return behaves_as_reducer(cx, reducer, &reduction->chooser);
    for (int i = settled; i < reducer->right.count; i++) {
        swap_inputs(reduction, settled, i);
        if (same_type(reducer->right.at[settled]->type, reducer->left.at[settled]->type) &&
            pair_inputs(cx, reduction, settled + 1))
            return true;
        swap_inputs(reduction, settled, i);
    }
    return false;
}

static bool match_any_reducer(Ctx *cx, Reduction *reduction, Exprs values)
{
    for (int kept = 0; kept <= MAX_FUNCTIONS_KEPT && values.count <= MAX_MEMBERS; kept++) {
        Abstractor abstractor = {{cx, .expr = abstracted}, .reduction = reduction, .functions_kept = kept};
        reduction->reducer.results = rewrite_exprs(&abstractor.rw, values);
        reduction->reducer.right = abstractor.stand_ins;
        reduction->inputs = abstractor.inputs;
        if (abstractor.inputs.count == values.count && pair_inputs(cx, reduction, 0))
            return true;
    }
    return false;
}

/* A constant that a select stores, as in `if x > best: index = 1`, is an input like any other. */
static bool match_with_constants(Ctx *cx, Reduction *reduction, Exprs values)
{
    Map constants = {0};
    for (int i = 0; i < values.count; i++) {
        Expr value = values.at[i];
        for (int arm = 1; arm <= 2 && value->op == OP_SELECT; arm++) {
            if (value->args[3 - arm] != reduction->targets.at[i] || value->args[arm]->var_mask ||
                value->args[arm]->is_data)
                continue;
            Exprs operands = exprs_from(cx, value->args, value->count);
            operands.at[arm] = new_data_var(cx, "y", value->type);
            map_put(cx, &constants, operands.at[arm], value->args[arm]);
            values.at[i] = with_operands(cx, value, operands.at);
        }
    }
    if (!constants.entries.count || !match_any_reducer(cx, reduction, values))
        return false;
    reduction->inputs = substitute_all(cx, reduction->inputs, &constants);
    return true;
}

/* Members that stand alone under a known operator need no trying out. The others are matched together, and come first.
 */
static bool match_members(Ctx *cx, Reduction *reduction, Exprs targets, Exprs values)
{
    Exprs entangled = {0}, alone = {0};
    for (int i = 0; i < targets.count; i++) {
        bool stands_alone = match_operator(cx, &(Reduction){0}, targets.at[i], values.at[i], targets);
        for (int other = 0; other < targets.count; other++)
            stands_alone &= other == i || replace_expr(cx, values.at[other], targets.at[i],
                                                       constant(cx, targets.at[i]->type, 0)) == values.at[other];
        PUSH(cx, stands_alone ? &alone : &entangled, stands_alone ? targets.at[i] : values.at[i]);
        if (!stands_alone)
            add_member(cx, reduction, targets.at[i], targets.at[i]->type);
    }
    if (entangled.count && !match_any_reducer(cx, reduction, entangled) &&
        !match_with_constants(cx, reduction, entangled))
        return false;
    EACH (target, alone)
        match_operator(cx, reduction, *target, values.at[find_expr(targets, *target)], targets);
    reduction->identities.count = entangled.count ? 0 : reduction->identities.count;
    return true;
}

static Update run_tracer(Ctx *cx, Tracer *tracer, Stmt body)
{
    *tracer = (Tracer){{cx, trace_stmt, traced, NULL}, .condition = boolean(cx, true)};
    rewrite_stmt(&tracer->rw, body);
    Exprs values = copy_exprs(cx, tracer->targets);
    EACH (value, values)
        *value = map_get(&tracer->known, *value);
    return (Update){tracer->targets, values, peel_conditions(cx, tracer->targets, values)};
}

Update trace_update(Ctx *cx, Stmt body)
{
    Tracer tracer;
    return run_tracer(cx, &tracer, body);
}

static bool ignores_nan(Ctx *cx, const Reducer *reducer, int member)
{
    for (int number = -1; number <= 1; number++) {
        Exprs left = {0}, right = {0};
        EACH (var, reducer->left) {
            PUSH(cx, &left, constant(cx, (*var)->type, 2 * number + 1));
            PUSH(cx, &right,
                 right.count == member ? real_constant(cx, (*var)->type, NAN) : constant(cx, (*var)->type, 2));
        }
        if (!same_exprs(apply_reducer(cx, reducer, left, right), left))
            return false;
    }
    return true;
}

/* `if x > best` passes over a NaN, but a partial result that started from one would keep it. */
static void skip_ignored_nans(Ctx *cx, Reduction *reduction)
{
    for (int i = 0; i < reduction->inputs.count && !reduction->identities.count; i++)
        if (is_float(reduction->inputs.at[i]->type) && ignores_nan(cx, &reduction->reducer, i))
            reduction->condition =
                both(cx, reduction->condition, unary(cx, OP_NOT, unary(cx, OP_ISNAN, reduction->inputs.at[i])));
}

bool match_reduction(Ctx *cx, Update update, Reduction *reduction)
{
    *reduction = (Reduction){.condition = update.condition, .chooser = -1};
    if (!match_members(cx, reduction, update.targets, update.values))
        return false;
    skip_ignored_nans(cx, reduction);
    return true;
}

Reduction recognize_reduction(Ctx *cx, Stmt body)
{
    Tracer tracer;
    Reduction reduction;
    bool matches = match_reduction(cx, run_tracer(cx, &tracer, body), &reduction);
    if (tracer.has_loops) {
        /* The body will run as it is, on a partial result. */
        matches = matches && tracer.targets.count == 1 && reduction.identities.count == 1 &&
                  find_stmts(cx, body, STMT_STORE).count == 1 &&
                  same_type(reduction.identities.at[0]->type, reduction.targets.at[0]->type);
        EACH (test, tracer.tests)
            matches &= !reads_target(*test, tracer.targets);
        reduction.inputs.count = 0;
    }
    if (!matches)
        fail(cx, cx->here,
             "this block reduces across threads, but its update of '%s' is not an associative and commutative function "
             "of the old value and a new one",
             tracer.targets.at[0]->buffer->name);
    return reduction;
}
