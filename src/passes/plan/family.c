/* What the planner does for its families. */
#include "passes/plan/planner.h"

#include <stdlib.h>
#include <string.h>

Stmt decline(Planner *p, const char *format, ...)
{
    Text reason = {0};
    text_printf(p->cx, &reason, "%s: ", p->family);
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(p->cx, &reason, format, arguments);
    va_end(arguments);
    PUSH(p->cx, &p->refusals, reason.at);
    return NULL;
}

typedef struct {
    Rewriter rw;
    Kernel *host;
} Flattener;

static Expr flatten_loads(Rewriter *rw, Expr e)
{
    if (!e->reads_memory)
        return e;
    e = rewrite_operands(rw, e);
    if (e->op != OP_LOAD)
        return e;
    Kernel *host = ((Flattener *)rw)->host;
    Expr offset = simplify(host->an, flat_offset(rw->cx, e->buffer, operands_of(e)));
    return load(rw->cx, flat_buffer(host, e->buffer), EXPRS(rw->cx, offset));
}

Expr flat_expr(Planner *p, Expr e)
{
    Flattener self = {{p->cx, .expr = flatten_loads}, p->host};
    return rewrite_expr(&self.rw, e);
}

Exprs flat_exprs(Planner *p, Exprs list)
{
    Exprs result = {0};
    EACH (e, list)
        PUSH(p->cx, &result, flat_expr(p, *e));
    return result;
}

const Stage *flat_stage(Planner *p, const Stage *stage)
{
    Ctx *cx = p->cx;
    Stage *flat = ctx_copy(cx, stage, 1, sizeof *stage);
    int mark = facts_mark(p->host->an);
    assume_iters(cx, p->host->an, stage->spatial);
    flat->outputs = outputs_from(cx, flat_exprs(p, output_exprs(cx, stage->outputs)));
    flat->inits = flat_exprs(p, stage->inits);
    assume_iters(cx, p->host->an, stage->reduced);
    flat->terms = flat_exprs(p, stage->terms);
    flat->condition = stage->condition ? flat_expr(p, stage->condition) : NULL;
    forget_since(p->host->an, mark);
    return flat;
}

const Stage *copy_stage(Planner *p, Iters spatial, Expr target, Expr value)
{
    Ctx *cx = p->cx;
    Stage *stage = NEW(cx, Stage);
    *stage = (Stage){STAGE_MAP, p->group.at[0]->name, .loc = p->group.at[0]->loc};
    Map only = {0};
    EACH (iter, spatial) {
        if (equals_int(iter->extent, 1))
            map_put(cx, &only, iter->var, index_constant(cx, 0));
        else
            PUSH(cx, &stage->spatial, *iter);
    }
    int mark = facts_mark(p->host->an);
    assume_iters(cx, p->host->an, stage->spatial);
    PUSH(cx, &stage->outputs,
         (Output){simplify(p->host->an, substitute(cx, target, &only)),
                  simplify(p->host->an, substitute(cx, value, &only)), boolean(cx, true)});
    forget_since(p->host->an, mark);
    return stage;
}

Stage *reduction_stage(Planner *p, Iters spatial, Iters reduced, Expr term, Op op)
{
    Ctx *cx = p->cx;
    Stage *stage = NEW(cx, Stage);
    *stage = (Stage){.name = p->group.at[0]->name, p->group.at[0]->loc, spatial, .reduced = reduced};
    fold_by(cx, stage, op, term, constant(cx, term->type, 0));
    return stage;
}

Buffer new_workspace(Planner *p, const char *name, DType type, Expr count)
{
    Ctx *cx = p->cx;
    return flat_buffer(p->host, scratch_buffer(cx, name, type, SCOPE_GLOBAL, EXPRS(cx, count)));
}

static int compare_candidates(const void *first, const void *second)
{
    const Candidate *a = first, *b = second;
    return a->seconds != b->seconds ? (a->seconds > b->seconds) - (a->seconds < b->seconds)
                                    : strcmp(a->settings, b->settings);
}

static int decisions_with_stem(const Planner *p, const char *stem)
{
    int count = 0;
    EACH (decision, p->decisions)
        count += strcmp(decision->stem, stem) == 0;
    return count;
}

/* A choice is one line that starts with this, and spaces around it do not count. */
static const char *decision_stem(const Planner *p, const char *role)
{
    Text stem = {0};
    text_printf(p->cx, &stem, "%s.%s", p->group.at[0]->name, role);
    EACH (c, stem)
        if ((unsigned char)*c < ' ' || (*c == ' ' && c == stem.at))
            *c = '_';
    return stem.at;
}

void note_kernel(Planner *p, const char *role, const char *name)
{
    const char *stem = decision_stem(p, role);
    Decision *latest = NULL;
    EACH (decision, p->decisions)
        latest = strcmp(decision->stem, stem) == 0 ? decision : latest;
    if (latest)
        PUSH(p->cx, &latest->kernels, name);
}

const Candidate *decide(Planner *p, const char *role, Expr given, Candidates candidates)
{
    Ctx *cx = p->cx;
    const char *stem = decision_stem(p, role);
    Decision decision = {stem, given, candidates, .stem = stem};
    int number = decisions_with_stem(p, stem) + 1;
    if (number > 1)
        decision.name = format_text(cx, "%s.%d", stem, number);
    qsort(candidates.at, (size_t)candidates.count, sizeof(Candidate), compare_candidates);
    EACH (pick, p->preferences->picks)
        for (int i = 0; i < candidates.count && strcmp(pick->decision, decision.name) == 0; i++)
            if (strcmp(pick->settings, candidates.at[i].settings) == 0)
                decision.taken = i;
    PUSH(cx, &p->decisions, decision);
    return &candidates.at[decision.taken];
}
