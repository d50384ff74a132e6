#include "passes/plan/attention/dataflow.h"

#include "passes/plan/graph/inverse.h"
#include "passes/plan/graph/stage.h"
#include "passes/plan/hazards.h"

/* Attention's stages are this close to one another, and its expressions this small. */
enum { MAX_REACH = 48, MAX_VISITS = 32, MAX_FOLLOWED_SIZE = 1 << 12 };

static const Stage *writer_before(const Dataflow *flow, Buffer buffer)
{
    const Stage *writer = NULL;
    for (int i = 0; i < flow->stages.count && flow->stages.at[i] != flow->reader; i++)
        if (has_buffer(stage_footprint(flow->rw.cx, flow->stages.at[i]).written, buffer))
            writer = flow->stages.at[i];
    return writer;
}

static Expr give_up(Dataflow *flow, Expr load, const char *format)
{
    if (!flow->obstacle)
        flow->obstacle = format_text(flow->rw.cx, "'%s' %s", load->buffer->name, format);
    return load;
}

/* NULL if the stage was visited elsewhere. */
static const Visit *visit_of(Dataflow *flow, const Stage *stage, Exprs point)
{
    Ctx *cx = flow->rw.cx;
    EACH (visit, flow->visits)
        if ((*visit)->stage == stage)
            return same_exprs((*visit)->point, point) ? *visit : NULL;
    Visit visit = {stage, point, {0}};
    EACH (result, stage->results)
        PUSH(cx, &visit.results, new_data_var(cx, (*result)->name, (*result)->type));
    PUSH(cx, &flow->visits, ctx_copy(cx, &visit, 1, sizeof visit));
    return LAST(flow->visits);
}

static bool holds_for(Dataflow *flow, Expr load, Expr claim)
{
    Analyzer *an = flow->kernel->an;
    int mark = facts_mark(an);
    if (uses_var(load, flow->keys.var))
        assume_iter(flow->rw.cx, an, flow->keys);
    bool holds = prove(an, claim);
    forget_since(an, mark);
    return holds;
}

static Expr follow_load(Dataflow *flow, Expr load)
{
    Ctx *cx = flow->rw.cx;
    const Stage *writer = writer_before(flow, load->buffer);
    if (flow->obstacle || !has_stage(flow->followed, writer))
        return load;
    const Output *output = writer->kind == STAGE_OPAQUE ? NULL : output_to(writer, load->buffer);
    Inverse inverse = output ? invert_output(flow->kernel, writer, output->target) : (Inverse){0};
    if (!inverse.source.is_known || flow->visits.count >= MAX_VISITS)
        return give_up(flow, load, "is not written in a way that can be followed");
    Exprs point = {0};
    EACH (iter, writer->spatial)
        PUSH(cx, &point, simplify(flow->kernel->an, at_element(cx, &inverse, iter->var, load)));
    const Visit *visit = visit_of(flow, writer, point);
    if (!visit)
        return give_up(flow, load, "is read at more than one place for one score");
    Expr guard = follow_at(flow, visit, output->guard, NULL), value = follow_at(flow, visit, output->value, NULL);
    /* A map may overwrite a part of what an earlier stage stored. */
    if (!equals_int(guard, 1) && writer->kind == STAGE_MAP) {
        Expr earlier = follow_loads(flow, writer, load);
        value = if_then_else(cx, guard, value, earlier);
        guard = boolean(cx, !expr_reads(earlier, load->buffer));
    }
    if (!holds_for(flow, load, both(cx, reaches(cx, &inverse, load), guard)))
        return give_up(flow, load, "may be read where it was not written");
    /* The kernel computes a reduction at every point, whatever selects it. */
    if (flow->is_conditional && writer->kind == STAGE_REDUCTION && !holds_for(flow, load, is_in_bounds(cx, load)))
        return give_up(flow, load, "is read under a test that may keep it in bounds");
    return value->size > MAX_FOLLOWED_SIZE ? give_up(flow, load, "takes too much work to compute again") : value;
}

static Expr follow_expr(Rewriter *rw, Expr e)
{
    Dataflow *flow = (Dataflow *)rw;
    if (find_expr(flow->truths, e) >= 0)
        return boolean(rw->cx, true);
    bool was_conditional = flow->is_conditional;
    flow->is_conditional |= is_lazy_operand(e, 1);
    e = rewrite_operands(rw, e);
    flow->is_conditional = was_conditional;
    return e->op == OP_LOAD ? follow_load(flow, e) : e;
}

Dataflow new_dataflow(Planner *p)
{
    Ctx *cx = p->cx;
    Dataflow flow = {{cx, .expr = follow_expr}, p->host, .stages = p->graph.stages};
    flow.stages.count = flow.stages.count < MAX_REACH ? flow.stages.count : MAX_REACH;
    Buffers reached = {0};
    EACH (stage, flow.stages) {
        Footprint used = stage_footprint(cx, *stage);
        if (stage != flow.stages.at && !share_a_buffer(used.read, reached) && !share_a_buffer(used.written, reached))
            continue;
        PUSH(cx, &flow.followed, *stage);
        EACH (buffer, used.written)
            add_buffer(cx, &reached, *buffer);
    }
    return flow;
}

Expr follow_loads(Dataflow *flow, const Stage *reader, Expr e)
{
    const Stage *outer = flow->reader;
    flow->reader = reader;
    e = rewrite_expr(&flow->rw, simplify(flow->kernel->an, e));
    flow->reader = outer;
    return simplify(flow->kernel->an, e);
}

Expr follow_at(Dataflow *flow, const Visit *visit, Expr e, Expr position)
{
    Ctx *cx = flow->rw.cx;
    const Stage *stage = visit->stage;
    Map place = {0};
    for (int i = 0; i < stage->spatial.count; i++)
        map_put(cx, &place, stage->spatial.at[i].var, visit->point.at[i]);
    for (int i = 0; i < stage->results.count; i++)
        map_put(cx, &place, stage->results.at[i], visit->results.at[i]);
    if (position)
        place_iters(cx, stage->reduced, position, &place);
    return follow_loads(flow, stage, substitute(cx, e, &place));
}

Op folding_op(const Stage *stage)
{
    const Reducer *reducer = &stage->reducer;
    if (stage->kind != STAGE_REDUCTION || reducer->results.count != 1 || reducer->results.at[0]->op != OP_SELECT)
        return reducer_op(stage);
    Expr choice = reducer->results.at[0], test = choice->args[0];
    Exprs members = {(Expr[]){reducer->left.at[0], reducer->right.at[0]}, 2, 0};
    bool takes_larger = (test->op == OP_LT || test->op == OP_LE) && choice->args[1] == test->args[1] &&
                        choice->args[2] == test->args[0] && find_expr(members, test->args[0]) >= 0 &&
                        find_expr(members, test->args[1]) >= 0;
    return takes_larger ? OP_MAX : OP_COUNT;
}

const Visit *only_visit(const Dataflow *flow, Op op, Exprs uses)
{
    const Visit *found = NULL;
    EACH (visit, flow->visits) {
        if (folding_op((*visit)->stage) != op || !any_uses(uses, (*visit)->results.at[0]))
            continue;
        if (found)
            return NULL;
        found = *visit;
    }
    return found;
}

bool uses_results(const Dataflow *flow, Expr e)
{
    EACH (visit, flow->visits)
        if (uses_any_var(e, (*visit)->results))
            return true;
    return false;
}
