/* NVIDIA's wmma loads and stores take only aligned, unguarded matrices. Any other tile goes through one in shared
 * memory. */
#include "passes/tile/fragments.h"
#include "passes/tile/tile.h"

#include "ir/script/script.h"

static const char USER[] = "a matrix instruction";

typedef struct {
    KernelRewriter base;
    Map fragments;
} Stager;

/* Fails if the lanes of one warp may disagree on the value. */
static void require_uniform(Kernel *k, Expr e)
{
    Ctx *cx = k->cx;
    Expr tx = k->index[AXIS_THREAD_X], zero = index_constant(cx, 0);
    if (!uses_var(e, tx))
        return;
    int lanes = k->target->warp_lanes;
    Expr warp = new_index(cx, "warp");
    Expr lane = new_index(cx, "lane");
    int mark = facts_mark(k->an);
    assume_range(k->an, warp, zero, floordiv(cx, k->extent[AXIS_THREAD_X], lanes));
    assume_range(k->an, lane, zero, index_constant(cx, lanes));
    bool is_uniform = !uses_var(simplify(k->an, replace_var(cx, e, tx, add(cx, mul(cx, warp, lanes), lane))), lane);
    forget_since(k->an, mark);
    if (!is_uniform)
        fail(cx, cx->here,
             "all %d lanes of a warp on %s run a matrix instruction together, but %s differs between them: with wmma "
             "buffers, threadIdx.x is the lane",
             lanes, k->target->name, print_expr(cx, e));
}

static Stmt staged(Kernel *k, Stmt s, const Nest *nest, const Transfer *transfer)
{
    Ctx *cx = k->cx;
    const Fragment *fragment = transfer->tile.fragment;
    if (transfer->is_load && !equals_int(nest->guard, 1))
        fail(cx, s->loc, "%s cannot load part of a fragment: choose the other elements' value with T.if_then_else",
             k->target->name);
    int lanes = k->target->warp_lanes;
    int inner = fragment->contiguous_axis < 0 ? 1 : fragment->contiguous_axis;
    int64_t rows = fragment->extents[1 - inner], columns = fragment->extents[inner];
    Expr row = transfer->tile.vars[1 - inner], column = transfer->tile.vars[inner];
    Expr warps = index_constant(cx, thread_count(k, USER) / lanes);
    Exprs shape = EXPRS(cx, warps, index_constant(cx, rows), index_constant(cx, columns < 16 ? 16 : columns));
    Buffer tiles = scratch_buffer(cx, format_text(cx, "%s_tiles", fragment->buffer->name), fragment->storage->type,
                                  SCOPE_SHARED, shape);
    Exprs indices = EXPRS(cx, simplify(k->an, floordiv(cx, thread_number(k, USER), lanes)), row, column);
    Expr held = load(cx, tiles, indices);

    Expr element = transfer->is_load ? nest->target : fragment_loads(cx, nest->value).at[0];
    Stmt by_warp = transfer->is_load ? assign_element(cx, element, held) : assign_element(cx, held, element);
    Stmt by_lanes =
        transfer->is_load
            ? assign_element(cx, held, nest->value)
            : assign_element(cx, nest->target, replace_expr(cx, nest->value, element, cast(cx, element->type, held)));
    by_warp = for_loop(cx, LOOP_SERIAL, column, index_constant(cx, columns), by_warp);
    by_warp = tile(cx, TILE_COPY, GROUP_WARP, for_loop(cx, LOOP_SERIAL, row, index_constant(cx, rows), by_warp));

    Expr round = new_index(cx, "round");
    Expr number = add(cx, mul(cx, round, lanes), floormod(cx, k->index[AXIS_THREAD_X], lanes));
    by_lanes = replace_var_stmt(cx, guarded(cx, nest->guard, by_lanes), row, floordiv(cx, number, columns));
    by_lanes = replace_var_stmt(cx, by_lanes, column, floormod(cx, number, columns));
    by_lanes = for_loop(cx, LOOP_SERIAL, round, index_constant(cx, rows * columns / lanes), by_lanes);
    return allocate(cx, tiles, transfer->is_load ? SEQ(cx, by_lanes, by_warp) : SEQ(cx, by_warp, by_lanes));
}

static Expr check_uniform(Rewriter *rw, Expr e)
{
    require_uniform(kernel_of(rw), e);
    return e;
}

static bool feeds_warp_op(Ctx *cx, Stmt binding)
{
    Stmts tiles = find_stmts(cx, binding, STMT_TILE);
    EACH (op, tiles)
        if (is_warp_op(*op) && stmt_uses_var(cx, *op, binding->let.var))
            return true;
    return false;
}

static Stmt stage_stmt(Rewriter *rw, Stmt s)
{
    Kernel *k = kernel_of(rw);
    KernelRewriter checker = {{rw->cx, .expr = check_uniform}, k};
    if (!find_stmt(rw->cx, s, is_warp_op))
        return s;
    if (!is_warp_op(s)) {
        if (s->kind != STMT_LET || feeds_warp_op(rw->cx, s))
            rewrite_header(&checker.rw, s);
        return descend(rw, s);
    }
    rewrite_stmt(&checker.rw, s);
    Nest nest = warp_nest(k, s);
    Transfer transfer;
    WmmaMatrix matrix;
    if (s->tile.op == TILE_COPY && read_transfer(k, &((Stager *)rw)->fragments, &nest, &transfer) &&
        transfer.tile.fragment->is_opaque && !as_wmma_matrix(k, &nest, &transfer, &matrix))
        return staged(k, s, &nest, &transfer);
    return s;
}

Stmt stage_fragments(Kernel *k, Stmt body)
{
    if (!find_stmt(k->cx, body, is_warp_op))
        return body;
    Stager self = {{{k->cx, .stmt = stage_stmt}, k}, find_fragments(k, body)};
    return rewrite_stmt(&self.base.rw, body);
}
