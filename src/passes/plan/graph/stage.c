#include "passes/plan/graph/stage.h"

#include "passes/analysis/reducer.h"

Exprs stage_reads(Ctx *cx, const Stage *stage)
{
    Exprs exprs = {0};
    EACH (output, stage->outputs) {
        PUSH(cx, &exprs, output->guard);
        PUSH(cx, &exprs, output->value);
        for (int d = 0; d < output->target->count; d++)
            PUSH(cx, &exprs, output->target->args[d]);
    }
    for (int i = 0; i < stage->terms.count; i++) {
        PUSH(cx, &exprs, stage->inits.at[i]);
        PUSH(cx, &exprs, stage->terms.at[i]);
    }
    if (stage->condition)
        PUSH(cx, &exprs, stage->condition);
    return exprs;
}

Exprs stage_loads(Ctx *cx, const Stage *stage)
{
    return global_loads(cx, stage_reads(cx, stage));
}

const Output *output_to(const Stage *stage, Buffer buffer)
{
    EACH (output, stage->outputs)
        if (output->target->buffer == buffer)
            return output;
    return NULL;
}

bool is_small(Ctx *cx, const Stage *stage, int size, int depth)
{
    Exprs read = stage_reads(cx, stage);
    EACH (e, read)
        if ((*e)->size > size || (*e)->depth > depth)
            return false;
    return true;
}

typedef struct {
    Rewriter rw;
    const Map *values;
} LoadReplacer;

static Expr replace_load(Rewriter *rw, Expr e)
{
    Expr value = e->op == OP_LOAD ? map_get(((LoadReplacer *)rw)->values, e) : NULL;
    return value ? value : e->reads_memory ? rewrite_operands(rw, e) : e;
}

Stage *with_loads_replaced(Ctx *cx, const Stage *stage, const Map *values)
{
    LoadReplacer self = {{cx, .expr = replace_load}, values};
    Rewriter *rw = &self.rw;
    Stage *result = ctx_copy(cx, stage, 1, sizeof *stage);
    result->outputs = (Outputs){0};
    EACH (output, stage->outputs)
        PUSH(cx, &result->outputs,
             (Output){rewrite_operands(rw, output->target), rewrite_expr(rw, output->value),
                      rewrite_expr(rw, output->guard)});
    result->inits = rewrite_exprs(rw, stage->inits);
    result->terms = rewrite_exprs(rw, stage->terms);
    result->condition = stage->condition ? rewrite_expr(rw, stage->condition) : NULL;
    return result;
}

static Expr simplified_under(Kernel *k, Expr condition, Expr e)
{
    if (is_int(condition))
        return simplify(k->an, e);
    int mark = facts_mark(k->an);
    assume(k->an, condition);
    e = simplify(k->an, e);
    forget_since(k->an, mark);
    return e;
}

Stage *simplified_stage(Kernel *k, const Stage *stage)
{
    Ctx *cx = k->cx;
    Stage *result = ctx_copy(cx, stage, 1, sizeof *stage);
    int mark = facts_mark(k->an);
    assume_iters(cx, k->an, stage->spatial);
    result->outputs = (Outputs){0};
    EACH (output, stage->outputs) {
        Expr guard = simplify(k->an, output->guard);
        Output plain = {simplify(k->an, output->target), simplified_under(k, guard, output->value), guard};
        if (!equals_int(guard, 0))
            PUSH(cx, &result->outputs, plain);
    }
    result->inits = simplify_all(cx, k->an, stage->inits);
    assume_iters(cx, k->an, stage->reduced);
    result->terms = simplify_all(cx, k->an, stage->terms);
    result->condition = stage->condition ? simplify(k->an, stage->condition) : NULL;
    forget_since(k->an, mark);
    return result;
}

bool reads_beside(Expr e, Expr target)
{
    if (!e->reads_memory || e == target)
        return false;
    for (int i = 0; i < e->count; i++)
        if (reads_beside(e->args[i], target))
            return true;
    return e->op == OP_LOAD && e->buffer == target->buffer;
}

bool always_loads(Expr e, Expr element)
{
    for (int i = 0; i < e->count && !is_lazy_operand(e, i) && e->is_data; i++)
        if (always_loads(e->args[i], element))
            return true;
    return e == element;
}

/* All is read before the first store, which may be to the memory of an input. */
static Stmt output_code(Ctx *cx, Outputs outputs)
{
    Stmts bindings = {0}, stores = {0};
    EACH (output, outputs) {
        Expr guard = output->guard, value = output->value;
        if (stores.count && value->reads_memory) {
            value = new_data_var(cx, "value", value->type);
            PUSH(cx, &bindings,
                 let(cx, value, if_then_else(cx, guard, output->value, constant(cx, value->type, 0)), nothing(cx)));
        }
        if (stores.count && guard->reads_memory) {
            guard = new_data_var(cx, "is_stored", guard->type);
            PUSH(cx, &bindings, let(cx, guard, output->guard, nothing(cx)));
        }
        PUSH(cx, &stores, guarded(cx, guard, assign_element(cx, output->target, value)));
    }
    return wrapped_in(cx, bindings, seq(cx, stores));
}

Stmt point_code(Ctx *cx, const Stage *stage)
{
    cx->here = stage->loc;
    if (stage->kind == STAGE_MAP)
        return output_code(cx, stage->outputs);
    Buffers buffers = {0};
    Exprs totals = {0};
    Map results = {0};
    EACH (result, stage->results) {
        const char *name = format_text(cx, "%s_total", (*result)->name);
        PUSH(cx, &buffers, scratch_buffer(cx, name, (*result)->type, SCOPE_LOCAL, (Exprs){0}));
        PUSH(cx, &totals, load(cx, LAST(buffers), (Exprs){0}));
        map_put(cx, &results, *result, LAST(totals));
    }
    Stmt step = guarded(cx, stage->condition, store_combined(cx, &stage->reducer, totals, totals, stage->terms));
    Stmt finish = substitute_stmt(cx, output_code(cx, stage->outputs), &results);
    return allocate_all(cx, buffers,
                        SEQ(cx, assign_elements(cx, totals, stage->inits), in_loops(cx, stage->reduced, step), finish));
}

Stmt stage_code(Ctx *cx, const Stage *stage, Attrs attrs)
{
    Stmt body = stage->kind == STAGE_OPAQUE ? stage->source : point_code(cx, stage);
    return in_loops(cx, stage->spatial, named_block(cx, stage->name, attrs, body));
}

/* Order ------------------------------------------------------------------------------------------------------------ */

static void add_buffers_read(Ctx *cx, Expr e, Buffers *read)
{
    if (e->op == OP_LOAD)
        add_buffer(cx, read, e->buffer);
    for (int i = 0; i < e->count && e->reads_memory; i++)
        add_buffers_read(cx, e->args[i], read);
}

static Buffers without_buffers(Ctx *cx, Buffers list, Buffers left_out)
{
    Buffers rest = {0};
    EACH (buffer, list)
        if (!has_buffer(left_out, *buffer))
            PUSH(cx, &rest, *buffer);
    return rest;
}

Footprint stage_footprint(Ctx *cx, const Stage *stage)
{
    if (stage->kind == STAGE_OPAQUE) {
        Footprint used = footprint(cx, stage->source);
        Buffers own = allocated_in(cx, stage->source);
        return (Footprint){without_buffers(cx, used.read, own), without_buffers(cx, used.written, own)};
    }
    Footprint used = {0};
    Exprs read = stage_reads(cx, stage);
    EACH (e, read)
        add_buffers_read(cx, *e, &used.read);
    EACH (output, stage->outputs)
        PUSH(cx, &used.written, output->target->buffer);
    return used;
}

bool has_stage(Stages list, const Stage *stage)
{
    EACH (item, list)
        if (*item == stage)
            return true;
    return false;
}

bool can_join(Ctx *cx, const Graph *graph, Stages group, const Stage *stage)
{
    Footprint own = stage_footprint(cx, stage);
    EACH (earlier, graph->stages) {
        if (*earlier == stage)
            return true;
        if (!has_stage(group, *earlier) && footprints_clash(own, stage_footprint(cx, *earlier)))
            return false;
    }
    return false;
}

bool is_needed_beyond(Ctx *cx, const Graph *graph, Stages group, Buffer buffer)
{
    if (!has_buffer(graph->scratch, buffer))
        return true;
    EACH (stage, graph->stages)
        if (!has_stage(group, *stage) && has_buffer(stage_footprint(cx, *stage).read, buffer))
            return true;
    return false;
}

void fold_by(Ctx *cx, Stage *stage, Op op, Expr term, Expr identity)
{
    Expr left = new_data_var(cx, "x", term->type), right = new_data_var(cx, "y", term->type);
    stage->kind = STAGE_REDUCTION;
    stage->reducer = (Reducer){EXPRS(cx, left), EXPRS(cx, right), EXPRS(cx, binary(cx, op, left, right))};
    stage->results = EXPRS(cx, new_data_var(cx, "result", term->type));
    stage->inits = stage->identities = EXPRS(cx, identity);
    stage->terms = EXPRS(cx, term);
    stage->condition = boolean(cx, true);
    stage->chooser = -1;
}

Op reducer_op(const Stage *stage)
{
    const Reducer *reducer = &stage->reducer;
    if (stage->kind != STAGE_REDUCTION || reducer->results.count != 1 || stage->identities.count != 1)
        return OP_COUNT;
    return reducer->results.at[0]->op;
}
