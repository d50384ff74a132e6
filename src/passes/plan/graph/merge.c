/* Makes one stage of two whose points correspond. */
#include "passes/plan/graph/fusion.h"

enum { MAX_DISTANCE = 64, MAX_JOINED_OUTPUTS = 6, MAX_SIBLINGS = 4 };

/* The second stage's points among the first's. */
typedef struct {
    Fusion *fusion;
    Placed *first;
    const Stage *second;
    Preimage place;
    Expr link;         /* a load in the second that is known to be of the first's target; may be NULL */
    Buffers contested; /* those in which the first's points may share a target */
    const Stage *merged;
} Merger;

/* Whether the second's element is the output's target, to which no other point stores. */
static bool is_same_element(Merger *self, Expr of_second, const Output *output)
{
    Kernel *k = self->fusion->kernel;
    Expr target = output->target;
    if (has_buffer(self->contested, target->buffer) && !prove(k->an, output->guard))
        return false;
    if (self->link && same_exprs(operands_of(of_second), operands_of(self->link)) &&
        same_exprs(operands_of(target), operands_of(output_to(self->first->stage, self->link->buffer)->target)))
        return true;
    for (int d = 0; d < target->count; d++) {
        Expr index = substitute(k->cx, of_second->args[d], &self->place.point);
        if (index->is_data || !prove_equal(k->an, index, target->args[d]))
            return false;
    }
    return true;
}

/* What the first stage leaves in its target. */
static Expr value_left(Merger *self, const Output *output)
{
    Ctx *cx = self->fusion->kernel->cx;
    Buffer buffer = output->target->buffer;
    bool was_unwritten =
        map_get(&self->fusion->is_scratch, buffer) && history_of(self->fusion, buffer)->writers.at[0] == self->first;
    return if_then_else(cx, output->guard, output->value,
                        was_unwritten ? constant(cx, output->value->type, 0) : output->target);
}

/* The second's outputs over the first's iterators and values. Empty if it reads what another point writes. */
static Outputs moved_outputs(Merger *self)
{
    Ctx *cx = self->fusion->kernel->cx;
    Exprs loads = stage_loads(cx, self->second);
    Map values = {0};
    EACH (load, loads) {
        const Output *source = output_to(self->first->stage, (*load)->buffer);
        if (source && !is_same_element(self, *load, source))
            return (Outputs){0};
        if (source)
            map_put(cx, &values, *load, value_left(self, source));
    }
    Outputs outputs = with_loads_replaced(cx, self->second, &values)->outputs;
    EACH (output, outputs) {
        const Output *earlier = output_to(self->first->stage, output->target->buffer);
        if (earlier && !is_same_element(self, output->target, earlier))
            return (Outputs){0};
        output->guard = both(cx, self->place.exists, output->guard);
    }
    return substitute_outputs(cx, outputs, &self->place.point);
}

static void add_output(Ctx *cx, Stage *stage, Output output)
{
    Output *earlier = (Output *)output_to(stage, output.target->buffer);
    if (!earlier) {
        PUSH(cx, &stage->outputs, output);
        return;
    }
    bool is_same_guard = earlier->guard == output.guard;
    earlier->value = is_same_guard ? output.value : if_then_else(cx, output.guard, output.value, earlier->value);
    earlier->guard = is_same_guard ? output.guard : either(cx, output.guard, earlier->guard);
}

static void add_members(Ctx *cx, Stage *stage, const Stage *other, const Map *place)
{
    stage->reducer.left = joined_exprs(cx, stage->reducer.left, other->reducer.left);
    stage->reducer.right = joined_exprs(cx, stage->reducer.right, other->reducer.right);
    stage->reducer.results = joined_exprs(cx, stage->reducer.results, other->reducer.results);
    stage->results = joined_exprs(cx, stage->results, other->results);
    stage->identities = joined_exprs(cx, stage->identities, other->identities);
    stage->inits = joined_exprs(cx, stage->inits, substitute_all(cx, other->inits, place));
    stage->terms = joined_exprs(cx, stage->terms, substitute_all(cx, other->terms, place));
}

static void build_merged(Ctx *cx, void *data)
{
    Merger *self = data;
    Kernel *k = self->fusion->kernel;
    Stage stage = *self->first->stage;
    EACH (output, stage.outputs)
        if (may_share_target(k, &stage, output))
            add_buffer(cx, &self->contested, output->target->buffer);
    assume_iters(cx, k->an, stage.spatial);
    self->place.exists = simplify(k->an, self->place.exists);
    int mark = facts_mark(k->an);
    assume(k->an, self->place.exists);
    Outputs outputs = moved_outputs(self);
    forget_since(k->an, mark);
    if (!outputs.count)
        return;
    stage.outputs = copy_outputs(cx, stage.outputs);
    EACH (output, outputs)
        add_output(cx, &stage, *output);
    if (self->second->kind == STAGE_REDUCTION)
        add_members(cx, &stage, self->second, &self->place.point);
    const Stage *merged = simplified_stage(k, &stage);
    if (merged->outputs.count >= stage.outputs.count && is_viable(k, merged))
        self->merged = merged;
}

/* Whether a stage with this footprint may pass all that were placed after `first`. */
static bool can_pass(const Fusion *fusion, const Placed *first, Footprint used)
{
    if (fusion->placed.count - first->position > MAX_DISTANCE)
        return false;
    for (int i = first->position + 1; i < fusion->placed.count; i++)
        if (fusion->placed.at[i]->stage && footprints_clash(used, fusion->placed.at[i]->used))
            return false;
    return true;
}

static bool can_meet(const Fusion *fusion, const Placed *first, Footprint second)
{
    return can_pass(fusion, first, second) || can_pass(fusion, first, first->used);
}

/* The second moves up to the first, or else the first down to the second. */
static bool merge(Merger *self, Footprint second)
{
    Kernel *k = self->fusion->kernel;
    int mark = facts_mark(k->an);
    protect(k->cx, build_merged, self);
    forget_since(k->an, mark);
    if (!self->merged)
        return false;
    if (can_pass(self->fusion, self->first, second)) {
        replace_placed(self->fusion, self->first, self->merged);
    } else {
        self->first->stage = NULL;
        place_last(self->fusion, self->merged);
    }
    return true;
}

/* Epilogues -------------------------------------------------------------------------------------------------------- */

/* Whether the producer has a point for the element at each point at which the map stores. */
static bool is_always_produced(Fusion *self, Placed *producer, const Stage *map, Expr element)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    const Inverse *inverse = inverse_of(self, producer, output_to(producer->stage, element->buffer));
    bool holds = inverse->source.is_known;
    for (int i = 0; i < map->outputs.count && holds; i++) {
        const Output *output = &map->outputs.at[i];
        Expr exists = always_loads(output->value, element) ? boolean(cx, true) : is_in_bounds(cx, element);
        holds = holds_throughout(k, map->spatial, output->guard, both(cx, exists, reaches(cx, inverse, element)));
    }
    return holds;
}

static bool append_through(Fusion *self, Placed *producer, const Stage *map, Expr link, Footprint used)
{
    EACH (iter, map->spatial)
        if (!uses_var(link, iter->var))
            return false;
    if (!can_meet(self, producer, used))
        return false;
    Expr target = output_to(producer->stage, link->buffer)->target;
    Merger merger = {self, producer, map, preimage_of(self->kernel, map->spatial, link, operands_of(target)),
                     .link = link};
    return merger.place.is_known && is_always_produced(self, producer, map, link) && merge(&merger, used);
}

bool append_to_producer(Fusion *self, const Stage *map, bool only_to_contractions)
{
    Ctx *cx = self->kernel->cx;
    Exprs loads = stage_loads(cx, map);
    Footprint used = stage_footprint(cx, map);
    /* The latest producer first: the others have finished by then. */
    for (int limit = self->placed.count;;) {
        Placed *latest = NULL;
        Expr link = NULL;
        EACH (load, loads) {
            Placed *writer = last_writer(self, (*load)->buffer);
            if (writer && writer->position < limit && (!latest || writer->position > latest->position)) {
                latest = writer;
                link = *load;
            }
        }
        if (!latest)
            return false;
        bool is_candidate =
            only_to_contractions ? is_contraction(cx, latest->stage) : latest->stage->kind != STAGE_OPAQUE;
        if (is_candidate && append_through(self, latest, map, link, used))
            return true;
        limit = latest->position;
    }
}

/* Siblings --------------------------------------------------------------------------------------------------------- */

static bool can_share_a_loop(Ctx *cx, const Placed *first, const Stage *second, Footprint used, const Map *place)
{
    const Stage *stage = first->stage;
    return stage->identities.count && second->identities.count && !is_contraction(cx, stage) &&
           !is_contraction(cx, second) && substitute(cx, second->condition, place) == stage->condition &&
           !footprints_clash(first->used, used);
}

static bool join_through(Fusion *self, Placed *sibling, const Stage *stage, Expr input, Footprint used)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    const Stage *first = sibling->stage;
    Merger merger = {self, sibling, stage, .place = {true, .exists = boolean(cx, true)}};
    Map *place = &merger.place.point;
    if (first->kind != stage->kind || first->outputs.count + stage->outputs.count > MAX_JOINED_OUTPUTS ||
        !pair_iters(cx, stage->spatial, first->spatial, place) ||
        !pair_iters(cx, stage->reduced, first->reduced, place) ||
        (stage->kind == STAGE_REDUCTION && !can_share_a_loop(cx, sibling, stage, used, place)))
        return false;
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, joined_iters(cx, first->spatial, first->reduced));
    bool is_shared = find_expr(stage_loads(cx, first), simplify(k->an, substitute(cx, input, place))) >= 0;
    forget_since(k->an, mark);
    return is_shared && can_meet(self, sibling, used) && merge(&merger, used);
}

bool join_sibling(Fusion *self, const Stage *stage)
{
    Ctx *cx = self->kernel->cx;
    if (stage->kind == STAGE_OPAQUE)
        return false;
    Exprs loads = stage_loads(cx, stage);
    Footprint used = stage_footprint(cx, stage);
    EACH (input, loads) {
        PlacedStages readers = history_of(self, (*input)->buffer)->readers;
        for (int i = readers.count - 1; i >= 0 && i >= readers.count - MAX_SIBLINGS; i--)
            if (readers.at[i]->stage && join_through(self, readers.at[i], stage, *input, used))
                return true;
    }
    return false;
}
