/* Hands the function's stages to the families, until none is left. */
#include "passes/plan/planner.h"

typedef struct {
    const char *name;
    Stmt (*plan)(Planner *p);
} Family;

static const Family families[] = {
    {"contraction", plan_contraction},
    {"reduction", plan_reduction},
    {"elementwise", plan_elementwise},
    {"fallback", plan_fallback},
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
    Stages left = {0};
    EACH (stage, p->graph.stages)
        if (!has_stage(p->group, *stage))
            PUSH(cx, &left, *stage);
    p->graph.stages = left;
    return launches;
}

static Stmt allocate_scratch(Planner *p, Stmt launches)
{
    Buffers used = {0}, workspaces = {0};
    Stmts kernels = find_stmts(p->cx, launches, STMT_KERNEL);
    EACH (kernel, kernels)
        EACH (buffer, (*kernel)->kernel.buffers)
            add_buffer(p->cx, &used, *buffer);
    EACH (buffer, p->graph.scratch) {
        Buffer flat = map_get(p->host->flat_buffers, *buffer);
        if (has_buffer(used, flat))
            PUSH(p->cx, &workspaces, flat);
    }
    return allocate_all(p->cx, workspaces, launches);
}

Stmt plan_function(Planner *p, Stmt body)
{
    p->graph = read_graph(p->host, body);
    fuse_graph(p->host, &p->graph);
    Stmts launches = {0};
    while (p->graph.stages.count)
        PUSH(p->cx, &launches, plan_next_group(p));
    return allocate_scratch(p, seq(p->cx, launches));
}
