/* Hands the function's stages to the families, until none is left. */
#include "passes/plan/planner.h"

#include "passes/plan/lasting.h"

#include "passes/plan/overlap.h"

typedef struct {
    const char *name;
    Stmt (*plan)(Planner *p);
} Family;

static const Family families[] = {
    {"attention", plan_attention},     {"contraction", plan_contraction}, {"reduction", plan_reduction},
    {"elementwise", plan_elementwise}, {"fallback", plan_fallback},
};

static Stmt plan_next_group(Planner *p)
{
    Ctx *cx = p->cx;
    Stmt launches = NULL;
    p->refusals.count = 0;
    for (const Family *family = families; !launches; family++) {
        p->family = family->name;
        p->group = (Stages){0};
        PUSH(cx, &p->group, p->graph.stages.at[0]);
        cx->here = p->group.at[0]->loc;
        launches = family->plan(p);
    }
    PUSH(cx, &p->planned, (PlannedGroup){p->family, p->group});
    Stages left = {0};
    EACH (stage, p->graph.stages)
        if (!has_stage(p->group, *stage))
            PUSH(cx, &left, *stage);
    p->graph.stages = left;
    return launches;
}

/* Notes for each buffer a condition without which no kernel uses it, and which the host knows before any launch. */
static void note_uses(Planner *p, Stmt launches, Expr is_needed, Map *is_used)
{
    Ctx *cx = p->cx;
    Expr condition = uses_any_var(is_needed, vars_of(cx, p->host_loops)) ? boolean(cx, true) : is_needed;
    Stmts kernels = find_stmts(cx, launches, STMT_KERNEL);
    EACH (kernel, kernels) {
        EACH (buffer, (*kernel)->kernel.buffers) {
            Expr earlier = map_get(is_used, *buffer);
            map_put(cx, is_used, *buffer, earlier && earlier != condition ? either(cx, earlier, condition) : condition);
        }
    }
}

static Stmt allocate_scratch(Planner *p, Stmt launches, const Map *is_used)
{
    Ctx *cx = p->cx;
    Buffers workspaces = {0};
    Map resized = {0};
    EACH (buffer, p->graph.scratch) {
        Buffer flat = map_get(p->host->flat_buffers, *buffer);
        Expr condition = flat ? map_get(is_used, flat) : NULL;
        if (!condition)
            continue;
        PUSH(cx, &workspaces, flat);
        if (is_int(condition))
            continue;
        struct BufferNode node = *flat;
        node.shape = EXPRS(cx, zero_unless(cx, condition, flat->shape.at[0]));
        LAST(workspaces) = new_buffer(cx, node);
        map_put(cx, &resized, flat, LAST(workspaces));
    }
    return allocate_all(cx, workspaces, resized.entries.count ? replace_buffers(cx, launches, &resized) : launches);
}

static const Func *as_serial_code(Planner *p)
{
    Ctx *cx = p->cx;
    Stmts nests = {0};
    EACH (group, p->planned) {
        Attrs marks = with_attr(cx, (Attrs){0}, "tirc.family", (AttrValue){.string = group->family});
        marks = with_attr(cx, marks, "tirc.group", (AttrValue){.expr = constant(cx, TYPE(I32), group - p->planned.at)});
        EACH (stage, group->stages)
            PUSH(cx, &nests, stage_code(cx, *stage, marks));
    }
    Func *func = ctx_copy(cx, p->func, 1, sizeof *func);
    func->body = seq(cx, nests);
    Buffers used = buffers_of(cx, func->body), scratch = {0};
    EACH (buffer, p->graph.scratch)
        if (has_buffer(used, *buffer))
            PUSH(cx, &scratch, *buffer);
    func->body = allocate_all(cx, scratch, func->body);
    return func;
}

static Stmt plan_all_groups(Planner *p, Stmt body)
{
    p->graph = read_graph(p->host, body);
    fuse_graph(p->host, &p->graph);
    Stmts launches = {0};
    Map is_used = {0};
    while (p->graph.stages.count) {
        Stmt kernels = plan_next_group(p);
        Expr is_needed = has_work(p->host, p->group);
        PUSH(p->cx, &launches, guarded(p->cx, is_needed, kernels));
        note_uses(p, LAST(launches), is_needed, &is_used);
    }
    return allocate_scratch(p, seq(p->cx, launches), &is_used);
}

Stmt plan_loop_body(Planner *p, Stmt body)
{
    Planner inner = *p;
    inner.planned = (PlannedGroups){0};
    inner.refusals.count = inner.refusals.capacity = 0;
    Stmt launches = plan_all_groups(&inner, body);
    p->decisions = inner.decisions;
    p->kernel_names = inner.kernel_names;
    p->lasting = inner.lasting;
    return launches;
}

Stmt plan_function(Planner *p, Stmt body)
{
    p->constants = find_constant_buffers(p, body);
    Stmt launches = after_lasting_copies(p, plan_all_groups(p, body));
    p->fused = as_serial_code(p);
    p->overlaps = find_overlaps(p);
    return mark_overlaps(p, launches);
}
