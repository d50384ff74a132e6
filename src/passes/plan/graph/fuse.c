#include "passes/analysis/injective.h"
#include "passes/plan/graph/fusion.h"

enum { MAX_FUSED_SIZE = 2048, MAX_FUSED_DEPTH = 128, MAX_LATER_STORES = 8 };

History *history_of(Fusion *self, Buffer buffer)
{
    if (!map_get(&self->histories, buffer))
        map_put(self->kernel->cx, &self->histories, buffer, NEW(self->kernel->cx, History));
    return map_get(&self->histories, buffer);
}

Placed *last_writer(Fusion *self, Buffer buffer)
{
    PlacedStages *writers = &history_of(self, buffer)->writers;
    while (writers->count && !LAST(*writers)->stage)
        writers->count--;
    return writers->count ? LAST(*writers) : NULL;
}

const Inverse *inverse_of(Fusion *self, Placed *placed, const Output *output)
{
    Ctx *cx = self->kernel->cx;
    if (!map_get(&placed->inverses, output->target)) {
        Inverse inverse = invert_output(self->kernel, placed->stage, output->target);
        map_put(cx, &placed->inverses, output->target, ctx_copy(cx, &inverse, 1, sizeof inverse));
    }
    return map_get(&placed->inverses, output->target);
}

void replace_placed(Fusion *self, Placed *placed, const Stage *stage)
{
    Ctx *cx = self->kernel->cx;
    Footprint before = placed->used;
    placed->stage = stage;
    placed->used = stage_footprint(cx, stage);
    EACH (buffer, placed->used.written) {
        if (!has_buffer(before.written, *buffer)) {
            last_writer(self, *buffer);
            PUSH(cx, &history_of(self, *buffer)->writers, placed);
        }
    }
    EACH (buffer, placed->used.read)
        if (!has_buffer(before.read, *buffer))
            PUSH(cx, &history_of(self, *buffer)->readers, placed);
}

void place_last(Fusion *self, const Stage *stage)
{
    Placed *placed = NEW(self->kernel->cx, Placed);
    placed->position = self->placed.count;
    PUSH(self->kernel->cx, &self->placed, placed);
    replace_placed(self, placed, stage);
}

bool is_contraction(Ctx *cx, const Stage *stage)
{
    if (reducer_op(stage) != OP_ADD)
        return false;
    Expr term = stage->terms.at[0];
    while (term->op == OP_CAST)
        term = term->args[0];
    Exprs loads = {0}, reduced = vars_of(cx, stage->reduced);
    collect_loads(cx, term, &loads);
    EACH (load, loads)
        EACH (iter, stage->spatial)
            if (term->op == OP_MUL && uses_any_var(*load, reduced) && !uses_var(*load, iter->var))
                return true;
    return false;
}

static bool is_one_points_own(Kernel *k, const Stage *stage, Expr target)
{
    Exprs vars = vars_of(k->cx, stage->spatial);
    int mark = facts_mark(k->an);
    assume_iters(k->cx, k->an, stage->spatial);
    bool holds = determines(k, operands_of(target), vars, vars);
    forget_since(k->an, mark);
    return holds;
}

bool is_viable(Kernel *k, const Stage *stage)
{
    if (!is_small(k->cx, stage, MAX_FUSED_SIZE, MAX_FUSED_DEPTH))
        return false;
    Exprs read = stage_reads(k->cx, stage);
    EACH (output, stage->outputs) {
        EACH (e, read)
            if (reads_beside(*e, output->target))
                return false;
        bool is_read = any_reads(read, output->target->buffer);
        /* Points that the guard keeps from storing may have another's target. */
        if (is_read && !is_size(k, output->guard) && !is_one_points_own(k, stage, output->target))
            return false;
    }
    return true;
}

/* Dead stores ------------------------------------------------------------------------------------------------------ */

typedef struct {
    const Stage *stage;
    const Output *output;
} Store;

/* What the stages after here do with a buffer. */
typedef struct {
    bool is_read;
    VEC(Store) stores; /* before anything reads it */
} Future;

static Future *future_of(Fusion *self, Map *futures, Buffer buffer)
{
    Ctx *cx = self->kernel->cx;
    if (!map_get(futures, buffer))
        map_put(cx, futures, buffer,
                ctx_copy(cx, &(Future){!map_get(&self->is_scratch, buffer), {0}}, 1, sizeof(Future)));
    return map_get(futures, buffer);
}

/* NULL if nothing of it is left. */
static const Stage *without_dead_stores(Fusion *self, Map *futures, const Placed *placed)
{
    Ctx *cx = self->kernel->cx;
    const Stage *stage = placed->stage;
    if (stage->kind == STAGE_OPAQUE) {
        EACH (buffer, placed->used.written)
            if (future_of(self, futures, *buffer)->is_read)
                return stage;
        return NULL;
    }
    Stage *live = ctx_copy(cx, stage, 1, sizeof *stage);
    live->outputs = (Outputs){0};
    EACH (output, stage->outputs) {
        Future *future = future_of(self, futures, output->target->buffer);
        bool is_seen = future->is_read;
        EACH (later, future->stores)
            is_seen = is_seen && !overwrites(self->kernel, later->stage, later->output, stage, output);
        if (is_seen)
            PUSH(cx, &live->outputs, *output);
        if (is_seen && future->stores.count < MAX_LATER_STORES)
            PUSH(cx, &future->stores, (Store){stage, output});
    }
    return live->outputs.count ? live : NULL;
}

/* Also makes the fusion ready for another round. */
static Stages take_live_stages(Fusion *self)
{
    Ctx *cx = self->kernel->cx;
    Map futures = {0};
    Stages backwards = {0}, stages = {0};
    for (int i = self->placed.count - 1; i >= 0; i--) {
        const Stage *stage = self->placed.at[i]->stage ? without_dead_stores(self, &futures, self->placed.at[i]) : NULL;
        if (!stage)
            continue;
        PUSH(cx, &backwards, stage);
        Buffers read = stage_footprint(cx, stage).read;
        EACH (buffer, read)
            *future_of(self, &futures, *buffer) = (Future){.is_read = true};
    }
    while (backwards.count)
        PUSH(cx, &stages, backwards.at[--backwards.count]);
    self->placed = (PlacedStages){0};
    self->histories = (Map){0};
    return stages;
}

/* A triangle of a product is faster as a whole product of which a part is stored, if all its terms exist. */
static const Stage *with_idle_points_summed(Kernel *k, const Stage *product)
{
    Ctx *cx = k->cx;
    if (is_int(product->condition))
        return product;
    Iters points = joined_iters(cx, product->spatial, product->reduced);
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, points);
    bool holds = is_always_defined(k, product->terms.at[0]);
    forget_since(k->an, mark);
    EACH (output, product->outputs)
        holds = holds && holds_throughout(k, points, output->guard, product->condition);
    Stage *whole = ctx_copy(cx, product, 1, sizeof *product);
    whole->condition = holds ? boolean(cx, true) : product->condition;
    return whole;
}

/* A contraction takes its epilogue before later stages can inline that, so that what is stored is finished. Other
 * reductions wait to see which maps are left, since a family can keep their results on chip. */
void fuse_graph(Kernel *k, Graph *graph)
{
    Fusion self = {.kernel = k};
    EACH (buffer, graph->scratch)
        map_put(k->cx, &self.is_scratch, *buffer, *buffer);
    EACH (next, graph->stages) {
        const Stage *stage = *next;
        k->cx->here = stage->loc;
        if (stage->kind == STAGE_REDUCTION)
            stage = absorb_inits(&self, stage);
        if (stage->kind != STAGE_OPAQUE)
            stage = inline_producers(&self, stage);
        if (stage->kind != STAGE_MAP || !append_to_producer(&self, stage, true))
            place_last(&self, stage);
    }
    Stages stages = take_live_stages(&self);
    EACH (next, stages) {
        const Stage *stage = *next;
        k->cx->here = stage->loc;
        if ((stage->kind == STAGE_MAP && append_to_producer(&self, stage, false)) || join_sibling(&self, stage))
            continue;
        place_last(&self, stage);
        if (stage->kind == STAGE_MAP)
            complete_buffer(&self, LAST(self.placed));
    }
    graph->stages = take_live_stages(&self);
    EACH (stage, graph->stages) {
        if ((*stage)->kind != STAGE_OPAQUE)
            *stage = with_idle_loop_emptied(k, tidied_stage(k, *stage));
        if (is_contraction(k->cx, *stage))
            *stage = with_idle_points_summed(k, *stage);
    }
}
