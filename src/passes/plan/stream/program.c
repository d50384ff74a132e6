#include "passes/plan/stream/program.h"

#include "passes/analysis/reducer.h"

static void add_member(Ctx *cx, RowPass *pass, Reducer reducer, Expr identity, Expr init, Expr term)
{
    pass->reducer = reducer;
    pass->identities = joined_exprs(cx, pass->identities, EXPRS(cx, identity));
    pass->inits = joined_exprs(cx, pass->inits, EXPRS(cx, init));
    pass->terms = joined_exprs(cx, pass->terms, EXPRS(cx, term));
    pass->results = joined_exprs(cx, pass->results, EXPRS(cx, new_data_var(cx, "unused", identity->type)));
}

/* max(NaN, identity) is the identity, so a thread without terms would hide what another has found. */
static void make_identities_neutral(Ctx *cx, RowPass *pass, bool has_skipped_terms)
{
    Reducer *reducer = &pass->reducer;
    reducer->results = copy_exprs(cx, reducer->results);
    for (int i = 0; i < reducer->results.count; i++) {
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there are as many identities as results
        Expr result = reducer->results.at[i], is_idle = equal(cx, reducer->right.at[i], pass->identities.at[i]);
        if (!orders_nans(result) || result->args[0] != reducer->left.at[i])
            continue;
        reducer->results.at[i] = if_then_else(cx, is_idle, reducer->left.at[i], result);
        if (!has_skipped_terms)
            PUSH(cx, &pass->idle_tests, is_idle);
    }
}

static RowPass pass_of(Ctx *cx, const Stage *stage, Expr position)
{
    RowPass pass = {.reducer = stage->reducer, .inits = stage->inits, .terms = stage->terms, .results = stage->results};
    bool has_identity = stage->identities.count > 0 && stage->chooser < 0;
    for (int i = 0; i < stage->terms.count; i++)
        PUSH(cx, &pass.identities, has_identity ? stage->identities.at[i] : constant(cx, stage->terms.at[i]->type, 0));
    if (has_identity)
        make_identities_neutral(cx, &pass, !equals_int(stage->condition, 1));
    if (stage->chooser >= 0) {
        add_member(cx, &pass, with_positions(cx, &pass.reducer, stage->chooser), index_constant(cx, 0),
                   index_constant(cx, -1), position);
        pass.positions = EXPRS(cx, LAST(pass.reducer.left));
    }
    pass.terms = copy_exprs(cx, pass.terms);
    for (int i = 0; i < stage->terms.count; i++)
        pass.terms.at[i] = if_then_else(cx, stage->condition, pass.terms.at[i], pass.identities.at[i]);
    if (!has_identity)
        add_member(cx, &pass, with_presence(cx, &pass.reducer), boolean(cx, false), boolean(cx, true),
                   stage->condition);
    return pass;
}

void add_reduction(Ctx *cx, RowProgram *program, int pass, const Stage *stage, Expr position)
{
    *program = with_program_exprs(cx, *program, program_exprs(cx, program));
    if (pass == program->passes.count)
        PUSH(cx, &program->passes, (RowPass){.columns = program->columns});
    RowPass *all = &program->passes.at[pass], own = pass_of(cx, stage, position);
    all->reducer.left = joined_exprs(cx, all->reducer.left, own.reducer.left);
    all->reducer.right = joined_exprs(cx, all->reducer.right, own.reducer.right);
    all->reducer.results = joined_exprs(cx, all->reducer.results, own.reducer.results);
    all->identities = joined_exprs(cx, all->identities, own.identities);
    all->inits = joined_exprs(cx, all->inits, own.inits);
    all->terms = joined_exprs(cx, all->terms, own.terms);
    all->results = joined_exprs(cx, all->results, own.results);
    all->idle_tests = joined_exprs(cx, all->idle_tests, own.idle_tests);
    all->positions = joined_exprs(cx, all->positions, own.positions);
}

Reducer reducer_of_terms(Planner *p, const RowPass *pass, bool is_in_order)
{
    Ctx *cx = p->cx;
    Reducer reducer = pass->reducer;
    reducer.results = copy_exprs(cx, reducer.results);
    EACH (test, pass->idle_tests)
        EACH (result, reducer.results)
            *result = replace_expr(cx, *result, *test, boolean(cx, false));
    EACH (left, pass->positions) {
        int member = find_expr(reducer.left, *left);
        if (!is_in_order || !prove_equal(p->host->an, pass->terms.at[member], linear_position(cx, pass->columns)))
            continue;
        EACH (result, reducer.results)
            *result = replace_expr(cx, *result, less(cx, reducer.right.at[member], *left), boolean(cx, false));
    }
    return reducer;
}

Exprs program_exprs(Ctx *cx, const RowProgram *program)
{
    Exprs exprs = {0};
    EACH (pass, program->passes)
        exprs = joined_exprs(cx, joined_exprs(cx, exprs, pass->terms), pass->inits);
    return joined_exprs(cx, joined_exprs(cx, exprs, output_exprs(cx, program->point_outputs)),
                        output_exprs(cx, program->row_outputs));
}

static Exprs take(Exprs *rest, int count)
{
    Exprs first = {rest->at, count, 0};
    if (count)
        *rest = (Exprs){rest->at + count, rest->count - count, 0};
    return first;
}

RowProgram with_program_exprs(Ctx *cx, RowProgram program, Exprs exprs)
{
    RowProgram result = {.rows = program.rows, .columns = program.columns};
    EACH (pass, program.passes) {
        PUSH(cx, &result.passes, *pass);
        LAST(result.passes).terms = take(&exprs, pass->terms.count);
        LAST(result.passes).inits = take(&exprs, pass->inits.count);
    }
    result.point_outputs = outputs_from(cx, take(&exprs, OUTPUT_EXPRS * program.point_outputs.count));
    result.row_outputs = outputs_from(cx, exprs);
    return result;
}

int sweep_count(const RowProgram *program)
{
    return program->passes.count + (program->point_outputs.count > 0);
}

Exprs sweep_exprs(Ctx *cx, const RowProgram *program, int sweep)
{
    if (sweep == program->passes.count)
        return output_exprs(cx, program->point_outputs);
    return copy_exprs(cx, program->passes.at[sweep].terms);
}

LikelySpace space_of(Planner *p, Expr given, const RowProgram *program)
{
    return (LikelySpace){p, given, joined_iters(p->cx, program->rows, program->columns)};
}

Expr main_load(LikelySpace space, const RowProgram *program)
{
    Ctx *cx = space.planner->cx;
    Exprs terms = {0};
    EACH (pass, program->passes)
        terms = joined_exprs(cx, terms, pass->terms);
    return largest_access(space, global_loads(cx, terms));
}

static Iters tidied_iters(LikelySpace space, Iters iters, Expr main, Exprs *exprs)
{
    Ctx *cx = space.planner->cx;
    iters = coalesced(space, main ? in_memory_order(space, iters, main) : iters, exprs);
    if (iters.count == 0)
        PUSH(cx, &iters, new_iter(cx, "only", index_constant(cx, 1)));
    return iters;
}

RowProgram tidied(Planner *p, Expr given, RowProgram program)
{
    LikelySpace space = space_of(p, given, &program);
    Expr main = main_load(space, &program);
    Exprs exprs = program_exprs(p->cx, &program);
    program.rows = tidied_iters(space, program.rows, main, &exprs);
    RowProgram result = with_program_exprs(p->cx, program, exprs);
    /* An empty row still has its inits and outputs, so they must not be simplified as if it had columns; and merging
     * only substitutes in them. */
    result.columns = tidied_iters(space, program.columns, main, &exprs);
    result = with_program_exprs(p->cx, result, exprs);
    EACH (pass, result.passes)
        pass->columns = result.columns;
    return result;
}

RowProgram lone_program(Planner *p, Expr given, const Stage *stage)
{
    RowProgram program = {.rows = stage->spatial, .columns = stage->reduced, .row_outputs = stage->outputs};
    add_reduction(p->cx, &program, 0, stage, linear_position(p->cx, stage->reduced));
    return tidied(p, given, program);
}
