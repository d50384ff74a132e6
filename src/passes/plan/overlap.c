/* Finds the inputs whose memory an output can take over. A point reads before it stores, and a row's reduction comes
 * before the stores that depend on it. */
#include "passes/plan/overlap.h"

#include "passes/plan/graph/inverse.h"
#include "passes/plan/graph/stage.h"

static bool may_have_one_layout(Buffer a, Buffer b)
{
    bool may = element_bytes(a->type) == element_bytes(b->type) && a->shape.count == b->shape.count;
    for (int d = 0; d < a->shape.count && may; d++)
        may = !is_int(a->shape.at[d]) || !is_int(b->shape.at[d]) || a->shape.at[d]->integer == b->shape.at[d]->integer;
    return may;
}

/* Every thread that shares a point may compute its inits and its epilogue. */
static bool reads_only_in_terms(Ctx *cx, const Stage *stage, Buffer input)
{
    return stage->kind == STAGE_REDUCTION && !any_reads(stage->inits, input) &&
           !any_reads(output_exprs(cx, stage->outputs), input);
}

static bool reads_only_its_own(Kernel *k, const Stage *writer, const Output *output, Buffer input)
{
    Ctx *cx = k->cx;
    Exprs loads = stage_loads(cx, writer);
    EACH (element, loads)
        if ((*element)->buffer == input && !same_exprs(operands_of(*element), operands_of(output->target)))
            return false;
    if (writer->kind == STAGE_REDUCTION &&
        (any_reads(writer->inits, input) || any_reads(writer->terms, input) || expr_reads(writer->condition, input)))
        return false;
    EACH (other, writer->outputs)
        if (any_is_data(operands_of(other->target)))
            return false;
    return invert_output(k, writer, output->target).source.is_known;
}

/* Whether the store to any element that a point of the reduction reads has loaded that point's `result`. */
static bool waits_through(Kernel *k, const Stage *writer, const Output *output, Expr result, const Stage *reduction,
                          Buffer input)
{
    Ctx *cx = k->cx;
    const Output *source = output_to(reduction, result->buffer);
    Inverse inverse = source ? invert_output(k, writer, output->target) : (Inverse){0};
    if (!inverse.source.is_known || !invert_output(k, reduction, source->target).source.is_known)
        return false;
    Exprs loads = stage_loads(cx, reduction);
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, joined_iters(cx, reduction->spatial, reduction->reduced));
    bool waits = true;
    EACH (element, loads) {
        for (int d = 0; d < result->count && waits && (*element)->buffer == input; d++) {
            Expr index = at_element(cx, &inverse, result->args[d], *element);
            waits = !index->is_data && prove_equal(k->an, index, source->target->args[d]);
        }
    }
    forget_since(k->an, mark);
    return waits;
}

static bool waits_for(Kernel *k, const Stage *writer, const Output *output, const Stage *reduction, Buffer input)
{
    Exprs loads = {0};
    collect_loads(k->cx, output->value, &loads);
    EACH (result, loads)
        if (always_loads(output->value, *result) && waits_through(k, writer, output, *result, reduction, input))
            return true;
    return false;
}

/* `group` is the first to write the output, and the last to read the input. */
static bool can_work_in_place(Kernel *k, Stages group, Buffer output, Buffer input)
{
    Ctx *cx = k->cx;
    Stages readers = {0};
    const Stage *writer = NULL;
    EACH (stage, group) {
        if ((*stage)->kind == STAGE_OPAQUE)
            return false;
        Footprint used = stage_footprint(cx, *stage);
        bool reads = has_buffer(used.read, input);
        /* A later stage may get the writer's values by computing them again. */
        if (writer && (reads || footprints_clash(used, stage_footprint(cx, writer))))
            return false;
        if (has_buffer(used.written, output))
            writer = *stage;
        else if (reads)
            PUSH(cx, &readers, *stage);
    }
    const Output *store = writer ? output_to(writer, output) : NULL;
    EACH (reader, readers)
        if (!store || !reads_only_in_terms(cx, *reader, input) || !waits_for(k, writer, store, *reader, input))
            return false;
    return store && reads_only_its_own(k, writer, store, input);
}

Overlaps find_overlaps(Planner *p)
{
    Ctx *cx = p->cx;
    Map first_writer = {0}, last_reader = {0};
    EACH (group, p->planned) {
        EACH (stage, group->stages) {
            Footprint used = stage_footprint(cx, *stage);
            EACH (buffer, used.read)
                map_put(cx, &last_reader, *buffer, group);
            EACH (buffer, used.written)
                if (!map_get(&first_writer, *buffer))
                    map_put(cx, &first_writer, *buffer, group);
        }
    }
    Overlaps overlaps = {0};
    const Param *params = p->func->params.at;
    for (int output = 0; output < p->func->params.count; output++) {
        const PlannedGroup *writer = params[output].buffer ? map_get(&first_writer, params[output].buffer) : NULL;
        for (int input = 0; input < p->func->params.count && writer; input++) {
            Buffer to = params[output].buffer, from = params[input].buffer;
            const PlannedGroup *reader = from ? map_get(&last_reader, from) : NULL;
            if (reader && reader <= writer && !map_get(&first_writer, from) && may_have_one_layout(to, from) &&
                (reader < writer || can_work_in_place(p->host, writer->stages, to, from)))
                PUSH(cx, &overlaps, (Overlap){output, input});
        }
    }
    return overlaps;
}

typedef struct {
    Rewriter rw;
    Planner *planner;
    Map stands_for; /* workspace -> parameter; both are flat */
} Marker;

/* Appends the positions of the kernel's buffers that may be the parameter. */
static bool find_arguments(Marker *self, Stmt kernel, int param, Integers *positions)
{
    Buffer flat = flat_buffer(self->planner->host, self->planner->func->params.at[param].buffer);
    int known = positions->count;
    for (int i = 0; i < kernel->kernel.buffers.count; i++)
        if (kernel->kernel.buffers.at[i] == flat || map_get(&self->stands_for, kernel->kernel.buffers.at[i]) == flat)
            PUSH(self->rw.cx, positions, i);
    return positions->count > known;
}

static Stmt mark_kernels(Rewriter *rw, Stmt s)
{
    Marker *self = (Marker *)rw;
    Ctx *cx = rw->cx;
    const AttrValue *param = find_attr(s->attrs, ATTR_STANDS_FOR);
    if (param)
        map_put(cx, &self->stands_for, s->alloc, param->expr->buffer);
    if (s->kind != STMT_KERNEL)
        return rewrite_children(rw, s);
    Integers positions = {0};
    EACH (overlap, self->planner->overlaps) {
        int known = positions.count;
        if (!find_arguments(self, s, overlap->output, &positions) ||
            !find_arguments(self, s, overlap->input, &positions))
            positions.count = known;
    }
    if (!positions.count)
        return s;
    struct StmtNode node = *s;
    node.attrs = with_attr(cx, s->attrs, ATTR_MAY_OVERLAP, integer_list_attr(cx, positions.at, positions.count));
    return make_stmt(cx, node);
}

Stmt mark_overlaps(Planner *p, Stmt launches)
{
    Marker self = {{p->cx, .stmt = mark_kernels}, .planner = p};
    return rewrite_stmt(&self.rw, launches);
}
