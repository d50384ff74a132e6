/* Computes what a map stored where it is needed, instead of loading it. */
#include "passes/analysis/injective.h"
#include "passes/plan/graph/fusion.h"

enum {
    MAX_PIECES = 16, /* of a buffer that several maps write */
    LOAD_WORK = 4,
    MATH_WORK = 8,
    MAX_REPEATED_WORK = 64,
    MAX_ROW_WORK = 160,         /* that the passes over a row each repeat */
    MAX_INLINED_SIZE = 1 << 15, /* of all that goes into one stage, before it is simplified */
};

/* Whether the map's expressions still have the values that they had, unless it wrote `own` itself. */
static bool is_current(Fusion *self, const Placed *map, Expr e, Buffer own)
{
    EACH (buffer, map->used.read) {
        const Placed *writer = last_writer(self, *buffer);
        if (writer && writer->position >= map->position && *buffer != own && expr_reads(e, *buffer))
            return false;
    }
    return true;
}

/* What a map stored in an element. The value is NULL if that cannot be computed again. */
typedef struct {
    Expr value, is_stored;
} Piece;

static Piece piece_of(Fusion *self, Placed *writer, Expr element, Buffer own)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    if (writer->stage->kind != STAGE_MAP)
        return (Piece){0};
    const Output *output = output_to(writer->stage, element->buffer);
    if (!is_current(self, writer, output->value, own) || !is_current(self, writer, output->guard, own) ||
        (int64_t)element->size * (output->value->size + output->guard->size) > MAX_EXPR_SIZE / MAX_PIECES / 4)
        return (Piece){0};
    const Inverse *inverse = inverse_of(self, writer, output);
    if (!inverse->source.is_known)
        return (Piece){0};
    Expr is_stored = both(cx, reaches(cx, inverse, element), at_element(cx, inverse, output->guard, element));
    int mark = facts_mark(k->an);
    if (!is_int(is_stored))
        assume(k->an, is_in_bounds(cx, element));
    is_stored = simplify(k->an, is_stored);
    forget_since(k->an, mark);
    return (Piece){at_element(cx, inverse, output->value, element), is_stored};
}

/* The piece, where it does not matter what the other elements hold. */
static Expr lone_piece(Ctx *cx, Piece piece)
{
    return piece.value->count ? zero_unless(cx, piece.is_stored, piece.value) : piece.value;
}

/* Whether the buffer's writers store to different elements, and to as many as it has. */
static bool is_tiled(Fusion *self, Buffer buffer)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    PlacedStages writers = history_of(self, buffer)->writers;
    Expr stored = index_constant(cx, 0), elements = index_constant(cx, 1);
    bool holds = writers.count <= MAX_PIECES;
    EACH (writer, writers) {
        const Stage *stage = (*writer)->stage;
        const Output *output = holds && stage ? output_to(stage, buffer) : NULL;
        if (!output || !equals_int(output->guard, 1) || !inverse_of(self, *writer, output)->source.is_known)
            return false;
        stored = add(cx, stored, volume(cx, stage->spatial));
        int mark = facts_mark(k->an);
        assume_iters(cx, k->an, stage->spatial);
        for (Placed **other = writers.at; other != writer && holds; other++) {
            const Inverse *inverse = inverse_of(self, *other, output_to((*other)->stage, buffer));
            holds = equals_int(simplify(k->an, reaches(cx, inverse, output->target)), 0);
        }
        forget_since(k->an, mark);
    }
    EACH (extent, buffer->shape)
        elements = mul(cx, elements, cast(cx, TYPE(I64), *extent));
    return holds && prove_equal(k->an, stored, elements);
}

/* What the element holds after so many of its buffer's writers; NULL if that is not known. */
static Expr value_after(Fusion *self, Expr element, int writers, bool may_be_unwritten)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    PlacedStages all = history_of(self, element->buffer)->writers;
    Placed *writer = writers && all.count - writers < MAX_PIECES ? all.at[writers - 1] : NULL;
    Piece piece = writer && writer->stage ? piece_of(self, writer, element, NULL) : (Piece){0};
    if (!piece.value || equals_int(piece.is_stored, 1))
        return piece.value;
    if (writers == 1 && is_tiled(self, element->buffer))
        return piece.value;
    if (writers == 1 && may_be_unwritten)
        return lone_piece(cx, piece);
    int mark = facts_mark(k->an);
    assume(k->an, unary(cx, OP_NOT, piece.is_stored));
    Expr before = value_after(self, element, writers - 1, may_be_unwritten);
    forget_since(k->an, mark);
    return before ? if_then_else(cx, piece.is_stored, piece.value, before) : NULL;
}

static Expr value_of(Fusion *self, Expr element)
{
    last_writer(self, element->buffer);
    return value_after(self, element, history_of(self, element->buffer)->writers.count,
                       map_get(&self->is_scratch, element->buffer));
}

void complete_buffer(Fusion *self, Placed *map)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Buffer buffer = map->stage->outputs.at[0].target->buffer;
    const History *history = history_of(self, buffer);
    if (map->stage->outputs.count > 1 || history->writers.count < 2 || history->readers.count)
        return;
    Stage whole = *map->stage;
    whole.spatial = (Iters){0};
    Exprs indices = {0};
    EACH (declared, buffer->shape) {
        Iter iter = new_iter(cx, "i", simplify(k->an, cast(cx, TYPE(I64), *declared)));
        PUSH(cx, &indices, equals_int(iter.extent, 1) ? index_constant(cx, 0) : iter.var);
        if (!equals_int(iter.extent, 1))
            PUSH(cx, &whole.spatial, iter);
    }
    Expr target = load(cx, buffer, indices);
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, whole.spatial);
    Expr value = value_after(self, target, history->writers.count, false);
    forget_since(k->an, mark);
    whole.outputs = (Outputs){&(Output){target, value, boolean(cx, true)}, 1, 0};
    if (!value || !is_viable(k, &whole))
        return;
    map->inverses = (Map){0};
    replace_placed(self, map, simplified_stage(k, &whole));
}

/* Inits ------------------------------------------------------------------------------------------------------------ */

/* Where an init was not stored there are no terms either, and the reduction leaves the element alone. A map that works
 * in place is done away with here, since its value can be computed only instead of it. */
static bool absorb_last_store(Fusion *self, Stage *stage, int member)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Expr target = stage->outputs.at[member].target;
    Placed *map = last_writer(self, target->buffer);
    Piece piece = map ? piece_of(self, map, target, target->buffer) : (Piece){0};
    if (!piece.value || !holds_throughout(k, stage->reduced, stage->condition, piece.is_stored))
        return false;
    Stage trial = *stage;
    trial.inits = copy_exprs(cx, stage->inits);
    trial.inits.at[member] = replace_expr(cx, stage->inits.at[member], target, lone_piece(cx, piece));
    trial.outputs = copy_outputs(cx, stage->outputs);
    EACH (output, trial.outputs)
        output->guard = both(cx, output->guard, piece.is_stored);
    if (!is_viable(k, &trial))
        return false;
    if (has_buffer(map->used.read, target->buffer)) {
        if (map->stage->outputs.count > 1 || LAST(history_of(self, target->buffer)->readers) != map ||
            stage->outputs.count > 1 ||
            !overwrites(k, &trial, &trial.outputs.at[member], map->stage, map->stage->outputs.at))
            return false;
        map->stage = NULL;
    }
    *stage = trial;
    return true;
}

/* Without terms the source does not touch the target, so that need not exist. */
static void guard_idle_points(Kernel *k, Stage *stage, int member)
{
    Ctx *cx = k->cx;
    Expr target = stage->outputs.at[member].target;
    Expr has_terms = less(cx, 0, volume(cx, stage->reduced));
    if (prove(k->an, has_terms) || is_always_defined(k, target))
        return;
    stage->inits = copy_exprs(cx, stage->inits);
    Expr init = stage->inits.at[member];
    stage->inits.at[member] = zero_unless(cx, has_terms, init);
    stage->outputs = copy_outputs(cx, stage->outputs);
    stage->outputs.at[member].guard = both(cx, has_terms, stage->outputs.at[member].guard);
}

const Stage *absorb_inits(Fusion *self, const Stage *reduction)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Stage stage = *reduction;
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, stage.spatial);
    /* An intermediate buffer needs no guard, and is left to inline_producers. */
    for (int member = 0; member < stage.inits.count; member++) {
        Expr target = stage.outputs.at[member].target;
        if (!expr_reads(stage.inits.at[member], target->buffer))
            continue;
        if ((!map_get(&self->is_scratch, target->buffer) || !value_of(self, target)) &&
            !absorb_last_store(self, &stage, member))
            guard_idle_points(k, &stage, member);
    }
    forget_since(k->an, mark);
    return stage.inits.at == reduction->inits.at ? reduction : simplified_stage(k, &stage);
}

/* Producers -------------------------------------------------------------------------------------------------------- */

static int work_of(Expr e)
{
    if (!e->is_data && !is_float(e->type))
        return 0;
    bool is_slow = e->op >= OP_SQRT || ((e->op == OP_DIV || is_division(e->op)) && e->args[1]->count);
    int work = e->op == OP_LOAD ? LOAD_WORK : is_slow ? MATH_WORK : e->count > 0;
    for (int i = 0; i < e->count; i++)
        work += work_of(e->args[i]);
    return work;
}

/* A gather is taken to need fewer elements than there are. */
static bool is_loaded_once(Kernel *k, const Stage *stage, Expr element)
{
    Exprs indices = operands_of(element), vars = vars_of(k->cx, stage->spatial);
    if (any_is_data(indices))
        return true;
    if (any_reads(stage->terms, element->buffer))
        vars = vars_of(k->cx, joined_iters(k->cx, stage->spatial, stage->reduced));
    return determines(k, indices, vars, vars);
}

static bool reads_a_reduction(Fusion *self, const Placed *map)
{
    EACH (buffer, map->used.read) {
        const Placed *writer = last_writer(self, *buffer);
        if (writer && writer->stage->kind == STAGE_REDUCTION)
            return true;
    }
    return false;
}

static bool pays(Fusion *self, const Stage *stage, Buffer buffer, const Map *values)
{
    Kernel *k = self->kernel;
    int work = 0, size = 0;
    EACH (entry, values->entries) {
        size += ((Expr)entry->value)->size;
        if (size > MAX_INLINED_SIZE)
            return false;
        work += work_of(entry->value);
    }
    int loads = values->entries.count;
    if (work <= loads * (LOAD_WORK + 1) || work <= MAX_REPEATED_WORK / 2 || is_contraction(k->cx, stage))
        return true;
    /* A buffer that some stage loads is stored anyway. */
    PlacedStages readers = history_of(self, buffer)->readers;
    if (readers.count && LAST(readers)->position > last_writer(self, buffer)->position)
        return false;
    if (stage->kind == STAGE_REDUCTION && work > MAX_ROW_WORK)
        return false;
    if (loads == 1 && work <= MAX_ROW_WORK && reads_a_reduction(self, last_writer(self, buffer)))
        return true;
    EACH (entry, values->entries)
        if (!is_loaded_once(k, stage, entry->key))
            return false;
    return loads == 1 || work <= MAX_REPEATED_WORK;
}

/* Maps each load of the buffer to its value; empty unless all are known. */
static Map values_of_loads(Fusion *self, const Stage *stage, Buffer buffer)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Exprs loads = stage_loads(cx, stage), reduced = vars_of(cx, stage->reduced);
    Map values = {0};
    EACH (load, loads) {
        if ((*load)->buffer != buffer)
            continue;
        int mark = facts_mark(k->an);
        if (uses_any_var(*load, reduced))
            assume_iters(cx, k->an, stage->reduced);
        Expr value = value_of(self, *load);
        forget_since(k->an, mark);
        if (!value)
            return (Map){0};
        map_put(cx, &values, *load, value);
    }
    return values;
}

typedef struct {
    Kernel *kernel;
    const Stage *stage;
    const Map *values;
} Inlining;

static void replace_loads(Ctx *cx, void *data)
{
    Inlining *inlining = data;
    Stage *result = with_loads_replaced(cx, inlining->stage, inlining->values);
    if (!is_small(cx, result, MAX_INLINED_SIZE, MAX_EXPR_DEPTH / 2))
        return;
    result = simplified_stage(inlining->kernel, result);
    if (is_viable(inlining->kernel, result))
        inlining->stage = result;
}

const Stage *inline_producers(Fusion *self, const Stage *stage)
{
    Kernel *k = self->kernel;
    Ctx *cx = k->cx;
    Buffers read = stage_footprint(cx, stage).read;
    EACH (buffer, read) {
        const Placed *writer = last_writer(self, *buffer);
        if (!writer || writer->stage->kind != STAGE_MAP)
            continue;
        int mark = facts_mark(k->an);
        assume_iters(cx, k->an, stage->spatial);
        Map values = values_of_loads(self, stage, *buffer);
        assume_iters(cx, k->an, stage->reduced);
        bool is_wanted = values.entries.count && pays(self, stage, *buffer, &values);
        forget_since(k->an, mark);
        /* An expression that outgrows the IR's limits only keeps its loads. */
        Inlining inlining = {k, stage, &values};
        if (is_wanted && protect(cx, replace_loads, &inlining))
            stage = inlining.stage;
        forget_since(k->an, mark);
    }
    return stage;
}
