#include "passes/plan/graph/dependence.h"
#include "passes/plan/graph/reading.h"
#include "passes/plan/graph/stage.h"

static Stages read_nests(Kernel *k, Stmts nests)
{
    Stages stages = {0};
    EACH (nest, nests) {
        const Stage *stage = read_stage(k, *nest);
        if (stage)
            PUSH(k->cx, &stages, stage);
    }
    return stages;
}

static bool opaque_stage_uses(Ctx *cx, Stages stages, Buffers buffers)
{
    EACH (stage, stages)
        if ((*stage)->kind == STAGE_OPAQUE && share_a_buffer(buffers_of(cx, (*stage)->source), buffers))
            return true;
    return false;
}

/* Whether a reduction has left a serial loop, at the cost of a few numbers for each iteration. */
static bool frees_a_reduction(Kernel *k, Stmt loop, Stages stages, Buffers temporaries)
{
    bool has_reduction = false;
    EACH (stage, stages)
        has_reduction |= (*stage)->kind == STAGE_REDUCTION;
    EACH (buffer, temporaries)
        for (int d = 1; d < (*buffer)->shape.count; d++)
            has_reduction &= equals_int((*buffer)->shape.at[d], 1);
    LoopNest nest = has_reduction ? examine_nest(k, loop) : (LoopNest){0};
    return has_reduction && !is_independent(&nest, loop);
}

static void read_statement(Kernel *k, Stmt s, Graph *graph)
{
    Ctx *cx = k->cx;
    for (; s->kind == STMT_ALLOC; s = s->body)
        add_buffer(cx, &graph->scratch, s->alloc);
    if (s->kind == STMT_SEQ) {
        EACH (child, s->seq)
            read_statement(k, *child, graph);
        return;
    }
    Buffers shared = {0};
    Stages stages = read_nests(k, distribute_loops(k, s, &shared));
    /* Temporaries grow with the loops that they leave, which pays only if fusion can do away with them. */
    if (s->kind == STMT_FOR && opaque_stage_uses(cx, stages, shared) && !frees_a_reduction(k, s, stages, shared)) {
        stages = read_nests(k, children_of(cx, s));
        shared.count = 0;
    }
    EACH (stage, stages)
        PUSH(cx, &graph->stages, *stage);
    EACH (buffer, shared)
        PUSH(cx, &graph->scratch, *buffer);
}

Graph read_graph(Kernel *k, Stmt body)
{
    Graph graph = {0};
    read_statement(k, sink_allocations(k, to_plain_loops(k, body)), &graph);
    return graph;
}
