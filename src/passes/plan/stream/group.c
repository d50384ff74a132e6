/* Finds the stages that make one row program. Any one-to-one map from the program's points to a stage's would be right;
 * the order of memory suggests the useful one. What a stage reads of an earlier one's stores is replaced by their
 * values, which must be those of the same row or point. */
#include "passes/plan/model.h"
#include "passes/plan/stream/program.h"

enum { MAX_STAGES = 24, MAX_VALUE_SIZE = 2000, MAX_MEMBERS = 12 };

typedef struct {
    Planner *planner;
    RowProgram program;
    Stages stages;
    Exprs anchors; /* the accesses so far, as they were written, over the program's iterators */
} RowGroup;

static LikelySpace space_over(Planner *p, Iters iters)
{
    return (LikelySpace){p, boolean(p->cx, true), iters};
}

static Iters some_iters(Iters iters, int first, int end)
{
    return (Iters){end > first ? iters.at + first : NULL, end - first, 0};
}

/* Maps `theirs` to `ours`, by position within the shortest stretches of equal volume. */
static bool match_iters(Planner *p, Iters theirs, Iters ours, Map *place)
{
    Ctx *cx = p->cx;
    LikelySpace sizes = space_over(p, ours);
    for (int their_start = 0, our_start = 0, i = 0, j = 0; their_start < theirs.count || our_start < ours.count;) {
        Iters their_part = some_iters(theirs, their_start, i), our_part = some_iters(ours, our_start, j);
        if (their_part.count && our_part.count &&
            prove_equal(p->host->an, volume(cx, their_part), volume(cx, our_part))) {
            place_iters(cx, their_part, linear_position(cx, our_part), place);
            their_start = i;
            our_start = j;
            continue;
        }
        bool theirs_grow =
            !their_part.count || (our_part.count && likely_volume(sizes, their_part) < likely_volume(sizes, our_part));
        if (theirs_grow ? i == theirs.count : j == ours.count)
            return false;
        i += theirs_grow;
        j += !theirs_grow;
    }
    return true;
}

/* An access of the stage, and one of the group to the same buffer. */
typedef struct {
    Expr theirs, ours;
} Anchor;

static bool match_in_order(const RowGroup *group, const Stage *stage, Anchor anchor, Iters theirs, Iters ours,
                           Map *place)
{
    Planner *p = group->planner;
    LikelySpace their_space = space_over(p, joined_iters(p->cx, stage->spatial, stage->reduced));
    LikelySpace our_space = space_of(p, their_space.given, &group->program);
    return match_iters(p, in_memory_order(their_space, theirs, anchor.theirs),
                       in_memory_order(our_space, ours, anchor.ours), place);
}

typedef struct {
    Rewriter rw;
    const RowProgram *program;
    Analyzer *an;
    bool has_failed;
} Forwarder;

static Output *output_to(const RowProgram *program, Buffer buffer)
{
    EACH (output, program->row_outputs)
        if (output->target->buffer == buffer)
            return output;
    EACH (output, program->point_outputs)
        if (output->target->buffer == buffer)
            return output;
    return NULL;
}

static bool is_same_element(Analyzer *an, Expr first, Expr second)
{
    return first == second || (first->buffer == second->buffer && prove_equal(an, first->args[0], second->args[0]));
}

static Expr forward_loads(Rewriter *rw, Expr e)
{
    Forwarder *self = (Forwarder *)rw;
    if (!e->reads_memory)
        return e;
    e = rewrite_operands(rw, e);
    const Output *output = e->op == OP_LOAD ? output_to(self->program, e->buffer) : NULL;
    if (!output)
        return e;
    self->has_failed |= !equals_int(output->guard, 1) || !is_same_element(self->an, e, output->target) ||
                        output->value->size > MAX_VALUE_SIZE || e->size > MAX_VALUE_SIZE;
    return self->has_failed ? e : cast(rw->cx, e->type, output->value);
}

/* A stage on its way into the group. */
typedef struct {
    RowGroup group;
    Map place;
    bool has_failed, shares_memory;
} Joining;

static Exprs adopt(Joining *joining, Exprs exprs, bool is_per_point, bool has_targets)
{
    RowGroup *group = &joining->group;
    Ctx *cx = group->planner->cx;
    Analyzer *an = group->planner->host->an;
    int mark = facts_mark(an);
    assume_iters(cx, an, group->program.rows);
    if (is_per_point)
        assume_iters(cx, an, group->program.columns);
    exprs = copy_exprs(cx, exprs);
    EACH (e, exprs)
        *e = simplify(an, substitute(cx, *e, &joining->place));
    Exprs accesses = global_loads(cx, exprs);
    Forwarder forwarder = {{cx, .expr = forward_loads}, &group->program, an, false};
    for (int i = 0; i < exprs.count; i++)
        exprs.at[i] = has_targets && i % OUTPUT_EXPRS == OUTPUT_TARGET ? rewrite_operands(&forwarder.rw, exprs.at[i])
                                                                       : rewrite_expr(&forwarder.rw, exprs.at[i]);
    forget_since(an, mark);
    joining->has_failed |= forwarder.has_failed;
    EACH (access, accesses)
        if (find_expr(group->anchors, *access) < 0)
            PUSH(cx, &group->anchors, *access);
        else
            joining->shares_memory = true;
    return exprs;
}

static void adopt_outputs(Joining *joining, Outputs outputs, bool is_per_point)
{
    Planner *p = joining->group.planner;
    RowProgram *program = &joining->group.program;
    outputs = outputs_from(p->cx, adopt(joining, output_exprs(p->cx, outputs), is_per_point, true));
    Outputs *kept = is_per_point ? &program->point_outputs : &program->row_outputs;
    EACH (output, outputs) {
        Output *earlier = output_to(program, output->target->buffer);
        if (!earlier) {
            PUSH(p->cx, kept, *output);
            continue;
        }
        joining->has_failed |= !equals_int(output->guard, 1) || !equals_int(earlier->guard, 1) ||
                               output->target != earlier->target ||
                               is_per_point != uses_any_var(earlier->target, vars_of(p->cx, program->columns));
        *earlier = *output;
    }
}

static int first_possible_pass(const RowProgram *program, const Stage *stage)
{
    int pass = program->passes.count;
    for (; pass > 0; pass--)
        EACH (result, program->passes.at[pass - 1].results)
            if (any_uses(stage->terms, *result) || any_uses(stage->inits, *result) ||
                uses_var(stage->condition, *result))
                return pass;
    return pass;
}

static void adopt_reduction(Joining *joining, const Stage *stage)
{
    Ctx *cx = joining->group.planner->cx;
    RowProgram *program = &joining->group.program;
    Stage adopted = *stage;
    adopted.terms = adopt(joining, stage->terms, true, false);
    adopted.inits = adopt(joining, stage->inits, false, false);
    Exprs others = adopt(joining, EXPRS(cx, stage->condition, linear_position(cx, stage->reduced)), true, false);
    adopted.condition = others.at[0];
    Expr position = others.at[1];
    int pass = first_possible_pass(program, &adopted);
    /* Stages may share the variables of a reducer, which is harmless only in different passes. */
    joining->has_failed |= pass < program->passes.count &&
                           (program->passes.at[pass].terms.count >= MAX_MEMBERS ||
                            find_expr(program->passes.at[pass].reducer.left, stage->reducer.left.at[0]) >= 0);
    add_reduction(cx, program, pass, &adopted, position);
    adopt_outputs(joining, stage->outputs, false);
}

/* Several threads and blocks may read a row's inputs, so only a point may overwrite what it has read itself. */
static bool overwrites_inputs(Ctx *cx, const RowProgram *program)
{
    Exprs exprs = program_exprs(cx, program), loads = {0};
    int first_target = exprs.count - OUTPUT_EXPRS * (program->point_outputs.count + program->row_outputs.count);
    for (int i = 0; i < exprs.count; i++)
        collect_loads(cx,
                      i >= first_target && (i - first_target) % OUTPUT_EXPRS == OUTPUT_TARGET ? exprs.at[i]->args[0]
                                                                                              : exprs.at[i],
                      &loads);
    EACH (one, loads) {
        const Output *output = output_to(program, (*one)->buffer);
        if (output && (output->target != *one || !equals_int(output->guard, 1) ||
                       !uses_any_var(*one, vars_of(cx, program->columns))))
            return true;
    }
    return false;
}

typedef enum { AS_REDUCTION, AS_POINTS, AS_ROWS } Role;

static bool join_as(RowGroup *group, const Stage *stage, Role role, Map place)
{
    Ctx *cx = group->planner->cx;
    Joining joining = {*group, place, false, false};
    joining.group.anchors.capacity = 0;
    joining.group.program = with_program_exprs(cx, group->program, program_exprs(cx, &group->program));
    if (role == AS_REDUCTION)
        adopt_reduction(&joining, stage);
    else
        adopt_outputs(&joining, stage->outputs, role == AS_POINTS);
    if (joining.has_failed || !joining.shares_memory || overwrites_inputs(cx, &joining.group.program))
        return false;
    *group = joining.group;
    return true;
}

static bool join_by(RowGroup *group, const Stage *stage, Anchor anchor)
{
    const RowProgram *program = &group->program;
    Map place = {0}, row_place = {0};
    bool has_rows = match_in_order(group, stage, anchor, stage->spatial, program->rows, &row_place);
    if (stage->kind == STAGE_REDUCTION)
        return has_rows && match_in_order(group, stage, anchor, stage->reduced, program->columns, &row_place) &&
               join_as(group, stage, AS_REDUCTION, row_place);
    /* A map that feeds a product's epilogue is no reason to take the product from its own family. */
    if (has_rows)
        return group->stages.count > 0 && join_as(group, stage, AS_ROWS, row_place);
    Iters points = joined_iters(group->planner->cx, program->rows, program->columns);
    return match_in_order(group, stage, anchor, stage->spatial, points, &place) &&
           join_as(group, stage, AS_POINTS, place);
}

static Exprs stage_accesses(Ctx *cx, const Stage *stage)
{
    return global_loads(cx, joined_exprs(cx, stage->terms, output_exprs(cx, stage->outputs)));
}

static bool join_stage(RowGroup *group, const Stage *original)
{
    Planner *p = group->planner;
    if (original->kind == STAGE_OPAQUE || !can_join(p->cx, &p->graph, group->stages, original))
        return false;
    const Stage *stage = flat_stage(p, original);
    Exprs accesses = stage_accesses(p->cx, stage), anchors = group->anchors;
    EACH (ours, anchors) {
        EACH (theirs, accesses) {
            if ((*ours)->buffer != (*theirs)->buffer || !join_by(group, stage, (Anchor){*theirs, *ours}))
                continue;
            PUSH(p->cx, &group->stages, original);
            return true;
        }
    }
    return false;
}

/* Over the rows and columns of `reduction`. It has no pass unless the first stage and a reduction have both joined. */
static RowGroup group_around(Planner *p, const Stage *reduction)
{
    const Stage *flat = flat_stage(p, reduction), *first = p->group.at[0];
    RowGroup group = {p, {.rows = flat->spatial, .columns = flat->reduced}, .anchors = stage_accesses(p->cx, flat)};
    if (first == reduction ? join_as(&group, flat, AS_REDUCTION, (Map){0}) : join_stage(&group, first)) {
        group.stages = (Stages){0};
        PUSH(p->cx, &group.stages, first);
    }
    EACH (stage, p->graph.stages)
        if (*stage != first && group.stages.count > 0 && group.stages.count < MAX_STAGES)
            join_stage(&group, *stage);
    return group;
}

static bool reads_from(Ctx *cx, const Stage *reduction, const Stage *map)
{
    Footprint touched = stage_footprint(cx, map);
    EACH (term, reduction->terms)
        if (expr_reads_any(*term, touched.written) || expr_reads_any(*term, touched.read))
            return true;
    return false;
}

static Outputs needed_outputs(Planner *p, Outputs outputs)
{
    Outputs needed = {0};
    EACH (output, outputs)
        EACH (stage, p->group)
            EACH (original, (*stage)->outputs)
                if (flat_buffer(p->host, original->target->buffer) == output->target->buffer &&
                    !(needed.count && LAST(needed).target == output->target) &&
                    is_needed_beyond(p->cx, &p->graph, p->group, original->target->buffer))
                    PUSH(p->cx, &needed, *output);
    return needed;
}

bool read_program(Planner *p, RowProgram *program)
{
    const Stage *first = p->group.at[0];
    Expr always = boolean(p->cx, true);
    EACH (stage, p->graph.stages) {
        bool may_lead = *stage == first || (first->kind == STAGE_MAP && reads_from(p->cx, *stage, first));
        if ((*stage)->kind != STAGE_REDUCTION || !may_lead)
            continue;
        RowGroup group = group_around(p, *stage);
        if (group.stages.count < 2 || group.program.passes.count == 0)
            continue;
        p->group = group.stages;
        group.program.row_outputs = needed_outputs(p, group.program.row_outputs);
        group.program.point_outputs = needed_outputs(p, group.program.point_outputs);
        *program = tidied(p, always, group.program);
        return true;
    }
    if (first->kind == STAGE_REDUCTION)
        *program = lone_program(p, always, flat_stage(p, first));
    return first->kind == STAGE_REDUCTION;
}
