/* Which kernels serve a row program, and for which calls. */
#include "passes/plan/stream/rows.h"

typedef struct {
    const RowProgram *program;
    Wanted wanted;
} Job;

/* The same pass over what the blocks of an earlier kernel have left. */
static RowPass finisher_of(Ctx *cx, const RowProgram *program, RowPass pass, Buffers partials, Expr splits)
{
    Iter split = new_iter(cx, "split", splits);
    pass.columns = (Iters){0};
    PUSH(cx, &pass.columns, split);
    pass.terms = pass.idle_tests = (Exprs){0};
    EACH (buffer, partials)
        PUSH(cx, &pass.terms, vector_at(cx, *buffer, partial_index(cx, program, split.var), 1));
    pass.is_finisher = true;
    return pass;
}

static Stmt plan_job(Variant *variant, const void *work);

/* With only the rows' outputs left, the partial results are a small program of their own. */
static Stmt finish_rows(const Variant *variant, RowProgram rest)
{
    Planner *p = variant->planner;
    rest.columns = rest.passes.at[0].columns;
    EACH (pass, rest.passes) {
        EACH (term, pass->terms)
            *term = replace_var(p->cx, *term, pass->columns.at[0].var, rest.columns.at[0].var);
        pass->columns = rest.columns;
        pass->is_finisher = false;
    }
    Variant finishing = new_variant(p, variant->role, variant->given, TRUST_NOTHING);
    finishing.role = format_text(p->cx, "%s_finish", variant->role);
    return plan_job(&finishing, &(Job){&rest, is_int(rest.columns.at[0].extent) ? WANT_WHOLE_ROWS : WANT_FITTED});
}

/* A kernel for each pass. Each finishes the passes before it, so that no block waits for another. */
static Stmt plan_split(Variant *variant, const RowProgram *program, const Teams *teams)
{
    Planner *p = variant->planner;
    Ctx *cx = p->cx;
    RowProgram rest = with_program_exprs(cx, *program, program_exprs(cx, program));
    Expr is_split = teams->may_be_whole ? less(cx, 1, teams->splits) : boolean(cx, true);
    Expr count = mul(cx, mul(cx, teams->splits, cast(cx, TYPE(I64), is_split)), volume(cx, rest.rows));
    Buffers workspaces = {0};
    Stmts kernels = {0};
    for (int i = 0; i < rest.passes.count; i++) {
        Buffers partials = {0};
        EACH (result, rest.passes.at[i].results) {
            PUSH(cx, &partials, new_workspace(p, "partials", (*result)->type, count));
            PUSH(cx, &workspaces, LAST(partials));
        }
        RowProgram part = {rest.rows, rest.columns, .passes = {rest.passes.at, i + 1, 0}};
        part.row_outputs = teams->may_be_whole ? rest.row_outputs : part.row_outputs;
        PUSH(cx, &kernels, row_kernel(variant, &part, teams, partials));
        rest.passes.at[i] = finisher_of(cx, program, rest.passes.at[i], partials, teams->splits);
    }
    PUSH(cx, &kernels,
         rest.point_outputs.count ? row_kernel(variant, &rest, teams, (Buffers){0})
                                  : guarded(cx, is_split, finish_rows(variant, rest)));
    return allocate_all(cx, workspaces, seq(cx, kernels));
}

static Stmt plan_job(Variant *variant, const void *work)
{
    const Job *job = work;
    const Teams *teams = choose_teams(variant, job->program, job->wanted);
    return teams->splits ? plan_split(variant, job->program, teams)
                         : row_kernel(variant, job->program, teams, (Buffers){0});
}

/* Rows of symbolic length that several sweeps visit stay in registers if they are short enough, and else get a block
 * each. */
static Stmt plan_whole_rows(Planner *p, const char *role, Expr given, const RowProgram *program)
{
    Ctx *cx = p->cx;
    Expr columns = volume(cx, program->columns);
    Job any_length = {program, WANT_WHOLE_ROWS};
    Variant held = new_variant(p, format_text(cx, "%s_short", role), given, TRUST_WISHES);
    const Teams *teams =
        !is_int(columns) && sweep_count(program) > 1 ? choose_teams(&held, program, WANT_REGISTERS) : NULL;
    if (!teams)
        return plan_variants(p, role, given, plan_job, &any_length);
    held.suits = less_equal(cx, columns, trip_columns(teams));
    held.given = both(cx, given, held.suits);
    Stmt short_rows = row_kernel(&held, program, teams, (Buffers){0});

    Expr is_long = less(cx, trip_columns(teams), columns);
    Variant looped = new_variant(p, format_text(cx, "%s_long", role), both(cx, given, is_long), TRUST_WISHES);
    looped.suits = is_long;
    Stmt long_rows = plan_job(&looped, &(Job){program, WANT_WHOLE_BLOCKS});
    Variant general = new_variant(p, role, given, TRUST_NOTHING);
    return if_else(cx, held.suits, short_rows, if_else(cx, looped.suits, long_rows, plan_job(&general, &any_length)));
}

/* Kernels with vectors too would cost every compilation more than they give these rare calls. */
static Stmt plan_few_rows(Planner *p, const char *role, Expr given, const RowProgram *program)
{
    Variant general = new_variant(p, format_text(p->cx, "%s_split", role), given, TRUST_NOTHING);
    return plan_job(&general, &(Job){program, WANT_SPLIT_ROWS});
}

static Stmt plan_program(Planner *p, const char *role, Expr given, const RowProgram *program)
{
    Ctx *cx = p->cx;
    Expr rows = simplify(p->host->an, volume(cx, program->rows));
    if (equals_int(rows, 0) || program->row_outputs.count + program->point_outputs.count == 0)
        return nothing(cx);
    if (is_int(rows) && is_int(volume(cx, program->columns)))
        return plan_variants(p, role, given, plan_job, &(Job){program, WANT_ANY});
    Expr are_few = has_few_long_rows(space_of(p, given, program), program);
    if (sweep_count(program) == 1 && !equals_int(are_few, 0))
        return plan_variants(p, role, given, plan_job, &(Job){program, WANT_SPLIT_IF_FEW});
    Expr given_many = both(cx, given, unary(cx, OP_NOT, are_few));
    Stmt many = equals_int(are_few, 1) ? nothing(cx) : plan_whole_rows(p, role, given_many, program);
    return equals_int(are_few, 0)
               ? many
               : if_else(cx, are_few, plan_few_rows(p, role, both(cx, given, are_few), program), many);
}

Stmt plan_lone_reduction(Planner *p, const char *role, Expr given, const Stage *stage)
{
    RowProgram program = lone_program(p, given, stage);
    return plan_program(p, role, given, &program);
}

Stmt plan_reduction(Planner *p)
{
    RowProgram program;
    if (!read_program(p, &program))
        return NULL;
    return plan_program(p, sweep_count(&program) > 1 ? "rows" : "reduce", boolean(p->cx, true), &program);
}
