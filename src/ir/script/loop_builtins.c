/* The calls that open loops, launch threads and annotate what follows. */
#include "ir/script/elaborate.h"
#include "ir/script/spellings.h"
#include "ir/walk.h"

static bool is_axis_bound(const Elaborator *el, Axis axis)
{
    return el->frame->bound_axes >> axis & 1U;
}

static Axis axis_of(Elaborator *el, const char *tag)
{
    if (has_word("vthread cthread", tag)) {
        for (Axis axis = AXIS_VTHREAD_X; axis <= AXIS_VTHREAD_Z; axis++)
            if (!is_axis_bound(el, axis))
                return axis;
        fail(el->cx, el->cx->here, "at most three virtual thread axes can be nested");
    }
    for (Axis axis = 0; axis < AXIS_COUNT; axis++)
        if (same_text(tag, axis_name(axis)))
            return axis;
    fail(el->cx, el->cx->here, "\"%.60s\" is not a thread axis; tirc has blockIdx, threadIdx and vthread .x, .y and .z",
         tag);
}

/* `loop` has its kind, axis and annotations. */
static Expr open_loop(Elaborator *el, struct StmtNode loop, const char *name, Range range)
{
    Ctx *cx = el->cx;
    if (is_int(range.extent) && range.extent->integer < 0)
        range.extent = constant(cx, range.extent->type, 0);
    loop.kind = STMT_FOR;
    loop.loop.var = new_var(cx, name, range.extent->type);
    loop.loop.min = range.min;
    loop.loop.extent = range.extent;
    if (loop.loop.kind == LOOP_BOUND)
        el->frame->bound_axes |= 1U << loop.loop.axis;
    map_put(cx, &el->ranges, loop.loop.var, ctx_copy(cx, &range, 1, sizeof(range)));
    open_stmt(el, loop);
    return loop.loop.var;
}

static Expr open_loop_from_zero(Elaborator *el, struct StmtNode loop, const char *name, Expr extent)
{
    return open_loop(el, loop, name, (Range){constant(el->cx, extent->type, 0), extent});
}

/* Not positive if `stop` comes first. */
static Expr distance(Ctx *cx, Expr start, Expr stop)
{
    Expr extent = range_between(cx, start, stop).extent;
    if (is_signed(extent->type) || equals_int(start, 0))
        return extent;
    bool has_wrapped = is_int(extent) && (uint64_t)extent->integer > (uint64_t)integer_max(extent->type) / 2;
    return has_wrapped || extent == sub(cx, stop, start) ? sub(cx, maximum(cx, stop, start), start) : extent;
}

/* The loop's body may change what the value reads. */
static Expr read_once(Elaborator *el, const char *name, Expr value)
{
    return value->reads_memory ? open_let(el, name, value, true) : value;
}

/* The IR's loops step by one, so the name stands for start + counter * step. */
static Item open_stepped_loop(Elaborator *el, struct StmtNode loop, Expr start, Expr stop, Expr step)
{
    Ctx *cx = el->cx;
    const char *name = target_name(el, 0);
    if (equals_int(step, 1))
        return inline_item(open_loop(el, loop, name, (Range){start, distance(cx, start, stop)}));
    if (equals_int(step, 0))
        fail(cx, cx->here, "a loop's step cannot be 0");
    Expr rising = less(cx, 0, step);
    Expr span = if_then_else(cx, rising, distance(cx, start, stop), distance(cx, stop, start));
    Expr stride = if_then_else(cx, rising, step, sub(cx, 0, step));
    start = read_once(el, "start", start);
    step = read_once(el, "step", step);
    Expr counter = open_loop_from_zero(el, loop, name, floordiv(cx, add(cx, span, sub(cx, stride, 1)), stride));
    return inline_item(add(cx, start, mul(cx, counter, step)));
}

static Item call_loop(Elaborator *el, const Call *call)
{
    int kind = word_position(LOOP_SPELLINGS, call->name);
    struct StmtNode loop = {.attrs = annotations_of(el, call), .loop.kind = kind < 0 ? LOOP_SERIAL : (LoopKind)kind};
    Item start = optional(el, call, "start"), stop = optional(el, call, "stop"), step = optional(el, call, "step");
    if (kind == LOOP_BOUND) {
        bool has_no_start = stop.kind == ITEM_STRING;
        loop.loop.axis = axis_of(el, as_string(el, has_no_start ? stop : required(el, call, "thread")));
        stop = has_no_start ? NO_ITEM : stop;
    }
    if (stop.kind == ITEM_NONE) {
        stop = required(el, call, "start");
        start = NO_ITEM;
    }
    Item bounds[] = {start.kind == ITEM_NONE ? int_item(0) : start, stop, step.kind == ITEM_NONE ? int_item(1) : step};
    Exprs at = as_bounds(el, bounds, 3, optional_dtype(el, call, TYPE(I32)));
    return open_stepped_loop(el, loop, at.at[0], at.at[1], at.at[2]);
}

static Item call_grid(Elaborator *el, const Call *call)
{
    Items extents = rest_items(el, call);
    Exprs vars = {0};
    EACH (extent, extents) {
        Expr count = as_bounds(el, extent, 1, TYPE(I32)).at[0];
        PUSH(el->cx, &vars, open_loop_from_zero(el, (struct StmtNode){0}, target_name(el, vars.count), count));
    }
    return vars.count == 1 ? inline_item(vars.at[0]) : exprs_item(el, vars);
}

/* Threads */

static Item thread_item(Elaborator *el, Thread thread)
{
    return (Item){ITEM_THREAD, .thread = ctx_copy(el->cx, &thread, 1, sizeof(thread))};
}

static Item call_env_thread(Elaborator *el, const Call *call)
{
    DType type = optional_dtype(el, call, TYPE(I32));
    return thread_item(el, (Thread){as_string(el, required(el, call, "thread_tag")), target_name(el, 0), type});
}

static Item call_iter_var(Elaborator *el, const Call *call)
{
    const Node *var = required_node(el, call, "v");
    Item item = eval(el, var);
    const char *name = item.kind == ITEM_STRING ? intern_name(el->cx, el->names, item.string) : var->text;
    DType type = is_expr_item(item) ? item.expr->type : TYPE(I32);
    return thread_item(el, (Thread){as_string(el, required(el, call, "thread_tag")), name ? name : "v", type});
}

static Item launch(Elaborator *el, Item item, Item extent)
{
    const Thread *thread = is_expr_item(item) ? map_get(&el->threads, item.expr) : NULL;
    if (item.kind == ITEM_THREAD)
        thread = item.thread;
    else if (item.kind == ITEM_STRING)
        thread = thread_item(el, (Thread){item.string, target_name(el, 0), TYPE(I32)}).thread;
    if (!thread)
        fail_item(el, item, "a thread axis");
    if (!same_type(thread->type, TYPE(I32)) && !same_type(thread->type, TYPE(I64)))
        fail(el->cx, el->cx->here, "a thread's index is int32 or int64, not %s", type_name(thread->type).text);
    struct StmtNode loop = {.loop = {.kind = LOOP_BOUND, .axis = axis_of(el, thread->tag)}};
    Expr var = open_loop_from_zero(el, loop, thread->name, as_bounds(el, &extent, 1, thread->type).at[0]);
    map_put(el->cx, &el->threads, var, thread);
    if (item.kind != ITEM_STRING)
        bind_name(el, thread->name, expr_item(var));
    return inline_item(var);
}

static Item call_launch_thread(Elaborator *el, const Call *call)
{
    Item thread = required(el, call, "thread");
    return launch(el, thread, required(el, call, "extent"));
}

/* T.attr */

typedef struct {
    Rewriter rw;
    Attr pragma;
} Annotator;

static Stmt annotate_outer_loops(Rewriter *rw, Stmt s)
{
    if (s->kind != STMT_FOR)
        return rewrite_children(rw, s);
    Attr pragma = ((Annotator *)rw)->pragma;
    struct StmtNode loop = *s;
    loop.attrs = with_attr(rw->cx, s->attrs, pragma.key, pragma.value);
    return find_attr(s->attrs, pragma.key) ? s : make_stmt(rw->cx, loop);
}

static Stmt close_pragma(Elaborator *el, struct StmtNode *node, Stmt body)
{
    Annotator annotator = {{.cx = el->cx, .stmt = annotate_outer_loops}, node->attrs.at[0]};
    return rewrite_stmt(&annotator.rw, body);
}

static Item call_attr(Elaborator *el, const Call *call)
{
    /* These leave the meaning alone: tirc places barriers and overlaps copies by itself. */
    static const char hints[] = "async_scope async_commit_queue_scope async_wait_queue_scope async_wait_inflight_count "
                                "double_buffer_scope double_buffer_write volatile_scope storage_alignment "
                                "fragment_shape fragment_layout";
    const char *key = as_string(el, required(el, call, "attr_key"));
    if (has_word("thread_extent virtual_thread", key)) {
        Item thread = required(el, call, "node");
        launch(el, thread, required(el, call, "value"));
    } else if (same_text(key, "reduce_scope")) {
        Item reducer = required(el, call, "node");
        if (reducer.kind != ITEM_REDUCER)
            fail_item(el, reducer, "a T.comm_reducer");
        el->frame->reducer = reducer.items;
    } else if (after_prefix(key, "pragma_")) {
        Attrs pragma = with_attr(el->cx, (Attrs){0}, key, as_attr_value(el, required(el, call, "value")));
        open_stmt(el, (struct StmtNode){.attrs = pragma})->close = close_pragma;
    } else if (!has_word(hints, key)) {
        fail(el->cx, el->cx->here, "T.attr with the key \"%.60s\" is not supported", key);
    }
    return NO_ITEM;
}

/* Other statements */

static Item call_evaluate(Elaborator *el, const Call *call)
{
    return eval_head(el, required_node(el, call, "value"), NULL, USE_STATEMENT);
}

static Item call_bind(Elaborator *el, const Call *call)
{
    Item item = required(el, call, "value"), type = optional(el, call, "type_annotation");
    Expr value = type.kind == ITEM_NONE ? as_expr(el, item) : as_converted(el, item, as_type(el, type));
    return inline_item(open_let(el, target_name(el, 0), value, value->is_data));
}

static Item call_barrier(Elaborator *el, const Call *call)
{
    const char *scope = as_string(el, required(el, call, "storage_scope"));
    if (!has_word("shared shared.dyn warp", scope))
        fail(el->cx, el->cx->here, "a barrier for the scope \"%.60s\" is not supported", scope);
    emit(el, barrier(el->cx));
    return NO_ITEM;
}

static Item call_without_effect(Elaborator *el, const Call *call)
{
    (void)el;
    (void)call;
    return NO_ITEM;
}

const Builtin loop_builtins[] = {
    {"range serial parallel vectorized unroll tile.ring", "start stop step annotations", USE_FOR, call_loop},
    {"thread_binding", "start stop thread annotations", USE_FOR, call_loop},
    {"grid", "*", USE_FOR, call_grid},
    {"env_thread", "thread_tag dtype", USE_STATEMENT, call_env_thread},
    {"iter_var", "v dom iter_type thread_tag", USE_VALUE, call_iter_var},
    {"launch_thread", "thread extent", USE_STATEMENT, call_launch_thread},
    {"attr", "node attr_key value", USE_STATEMENT, call_attr},
    {"evaluate", "value", USE_STATEMENT, call_evaluate},
    {"bind Bind LetStmt", "value type_annotation", USE_STATEMENT, call_bind},
    {"tvm_storage_sync", "storage_scope", USE_STATEMENT, call_barrier},
    {"assume", "cond", USE_STATEMENT, call_without_effect},
    {"scope", "", USE_WITH, call_without_effect},
    {0},
};
