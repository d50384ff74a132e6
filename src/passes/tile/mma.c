/* A warp's copies and products, as what each lane does with its registers. */
#include "passes/tile/fragments.h"
#include "passes/tile/tile.h"

#include "base/integer.h"

typedef struct {
    KernelRewriter base;
    Map fragments;
} MatrixLowerer;

static Exprs register_index(Ctx *cx, const FragmentTile *tile, Expr offset, int count)
{
    return EXPRS(cx, ramp(cx, add(cx, tile->first_register, offset), index_constant(cx, 1), count));
}

static Expr registers(Ctx *cx, const FragmentTile *tile, Expr offset, int count)
{
    return load(cx, tile->fragment->storage, register_index(cx, tile, offset, count));
}

static Stmt opaque_transfer(Kernel *k, const Nest *nest, const Transfer *transfer)
{
    Ctx *cx = k->cx;
    const Fragment *fragment = transfer->tile.fragment;
    WmmaMatrix matrix;
    if (!as_wmma_matrix(k, nest, transfer, &matrix))
        fail(cx, cx->here, "the loads of '%s' disagree on how it lies in memory", fragment->buffer->name);
    require_alignment(k, matrix.first->buffer, matrix.alignment);
    Expr held = registers(cx, &transfer->tile, index_constant(cx, 0), fragment->registers);
    return wmma_transfer(cx, fragment->instruction, fragment->operand, transfer->is_load, held, &matrix);
}

/* Runs the body for each register. Those that hold neighbouring elements go together, as a vector. */
static Stmt for_registers(Ctx *cx, const Fragment *fragment, Expr number, Stmt body)
{
    int run = fragment->registers;
    for (int i = MAX_LAYOUT_DIGITS - 1; i >= 0 && !fragment->is_opaque; i--)
        if (fragment->layout.digits[i].extent && fragment->layout.digits[i].holder == HELD_BY_REGISTER)
            run = fragment->layout.digits[i].extent;
    Expr outer = new_index(cx, "run");
    Expr inner = new_index(cx, "element");
    body = replace_var_stmt(cx, body, number, add(cx, mul(cx, outer, run), inner));
    body = for_loop(cx, LOOP_VECTORIZED, inner, index_constant(cx, run), body);
    return for_loop(cx, LOOP_UNROLLED, outer, index_constant(cx, fragment->registers / run), body);
}

/* Where the instruction is larger than the tile, the rest of an input is 0 and the rest of the result is not stored. */
static Stmt laid_out_transfer(Kernel *k, const Nest *nest, const Transfer *transfer)
{
    Ctx *cx = k->cx;
    const FragmentTile *tile = &transfer->tile;
    Expr number = new_index(cx, "register");
    Expr lane = floormod(cx, k->index[AXIS_THREAD_X], k->target->warp_lanes);
    Expr held = registers(cx, tile, number, 1);
    Expr is_inside = boolean(cx, true);
    Map coordinates = {0};
    for (int axis = 0; axis < 2; axis++) {
        map_put(cx, &coordinates, tile->vars[axis], layout_coordinate(cx, &tile->fragment->layout, axis, number, lane));
        is_inside = both(cx, is_inside, less(cx, tile->vars[axis], tile->fragment->extents[axis]));
    }
    Stmt body = NULL;
    if (transfer->is_load) {
        Expr kept = if_then_else(cx, nest->guard, cast(cx, held->type, nest->value), held);
        body = assign_element(cx, held, if_then_else(cx, is_inside, kept, constant(cx, held->type, 0)));
    } else {
        Expr element = fragment_loads(cx, nest->value).at[0];
        Expr value = replace_expr(cx, nest->value, element, cast(cx, element->type, held));
        body = guarded(cx, both(cx, is_inside, nest->guard), assign_element(cx, nest->target, value));
    }
    return for_registers(cx, tile->fragment, number, substitute_stmt(cx, body, &coordinates));
}

static bool same_layout(const FragmentTile *a, const FragmentTile *b)
{
    const Fragment *x = a->fragment, *y = b->fragment;
    return a->vars[0] == b->vars[0] && x->operand == y->operand && x->contiguous_axis == y->contiguous_axis &&
           x->instruction->layouts[x->operand] == y->instruction->layouts[y->operand] &&
           (!x->is_opaque || same_type(x->storage->type, y->storage->type));
}

/* Fills a tile, or computes it from others element by element. Neither needs to know which element a register holds. */
static Stmt map_registers(MatrixLowerer *self, const Nest *nest)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    FragmentTile tile = locate_tile(k, &self->fragments, nest, nest->target);
    Expr number = new_index(cx, "register");
    Expr value = nest->value;
    Exprs sources = fragment_loads(cx, value);
    bool is_elementwise =
        !uses_any_var(nest->guard, nest->vars) && (tile.fragment->operand == OPERAND_C || !sources.count);
    EACH (source, sources) {
        FragmentTile from = locate_tile(k, &self->fragments, nest, *source);
        is_elementwise &= same_layout(&tile, &from);
        value = replace_expr(cx, value, *source, cast(cx, (*source)->type, registers(cx, &from, number, 1)));
    }
    if (!is_elementwise || uses_any_var(value, nest->vars))
        fail(cx, cx->here,
             "'%s' can be computed from other fragments only element by element, from accumulators of its own shape",
             nest->target->buffer->name);
    return guarded(
        cx, nest->guard,
        for_registers(cx, tile.fragment, number, assign_element(cx, registers(cx, &tile, number, 1), value)));
}

static Stmt lower_copy(MatrixLowerer *self, const Nest *nest)
{
    Kernel *k = self->base.kernel;
    Transfer transfer;
    if (read_transfer(k, &self->fragments, nest, &transfer))
        return (transfer.tile.fragment->is_opaque ? opaque_transfer : laid_out_transfer)(k, nest, &transfer);
    const Fragment *target = map_get(&self->fragments, nest->target->buffer);
    if (!target)
        return nothing(k->cx);
    if (target->is_opaque || target->operand == OPERAND_C || fragment_loads(k->cx, nest->value).count)
        return map_registers(self, nest);
    /* The padding of an input must stay 0. */
    transfer = (Transfer){locate_tile(k, &self->fragments, nest, nest->target), true, nest->value};
    return laid_out_transfer(k, nest, &transfer);
}

/* The registers of the instruction's piece at (first, second) of a tile. */
static Expr piece(Ctx *cx, const FragmentTile *tile, int64_t first, int64_t second)
{
    const Fragment *fragment = tile->fragment;
    if (fragment->is_opaque)
        return registers(cx, tile, index_constant(cx, 0), fragment->registers);
    const Layout *layout = fragment->instruction->layouts[fragment->operand];
    int count = operand_registers(fragment->instruction, fragment->operand);
    int64_t across = ceil_div(fragment->extents[1], layout_extent(layout, 1));
    return registers(cx, tile, index_constant(cx, (first * across + second) * count), count);
}

static Stmt lower_product(MatrixLowerer *self, const Nest *nest)
{
    Kernel *k = self->base.kernel;
    Ctx *cx = k->cx;
    FragmentProduct product = read_product(k, nest);
    const MatrixInstruction *instruction = product.instruction;
    FragmentTile tiles[OPERAND_COUNT];
    for (int i = 0; i < OPERAND_COUNT; i++)
        tiles[i] = locate_tile(k, &self->fragments, nest, product.elements[i]);
    const Fragment *a = tiles[OPERAND_A].fragment, *b = tiles[OPERAND_B].fragment;
    const char *name = product_intrinsic(cx, instruction, a->contiguous_axis, b->contiguous_axis);
    Stmts steps = {0};
    for (int64_t depth = 0; depth < ceil_div(a->extents[ALONG_K], instruction->shape.k); depth++) {
        for (int64_t m = 0; m < ceil_div(a->extents[ALONG_OUTER], instruction->shape.m); m++) {
            for (int64_t n = 0; n < ceil_div(b->extents[ALONG_OUTER], instruction->shape.n); n++) {
                Expr operands[OPERAND_COUNT];
                operands[OPERAND_A] = piece(cx, &tiles[OPERAND_A], m, depth);
                operands[OPERAND_B] = piece(cx, &tiles[OPERAND_B], n, depth);
                operands[OPERAND_C] = piece(cx, &tiles[OPERAND_C], m, n);
                PUSH(cx, &steps,
                     assign_element(cx, operands[OPERAND_C], call_instruction(cx, instruction, name, operands)));
            }
        }
    }
    return seq(cx, steps);
}

static Buffer refuse_fragment(Rewriter *rw, Buffer buffer)
{
    if (is_fragment_scope(buffer->scope))
        fail(rw->cx, rw->cx->here,
             "'%s' is a %s buffer, which only matrix instructions can touch: tensorize this block", buffer->name,
             scope_name(buffer->scope));
    return buffer;
}

static Stmt lower_stmt(Rewriter *rw, Stmt s)
{
    MatrixLowerer *self = (MatrixLowerer *)rw;
    if (is_warp_op(s)) {
        Nest nest = warp_nest(self->base.kernel, s);
        return s->tile.op == TILE_MMA ? lower_product(self, &nest) : lower_copy(self, &nest);
    }
    if (s->kind != STMT_ALLOC || !is_fragment_scope(s->alloc->scope)) {
        rewrite_header(&(Rewriter){rw->cx, .buffer = refuse_fragment}, s);
        return descend(rw, s);
    }
    const Fragment *fragment = map_get(&self->fragments, s->alloc);
    Stmt body = rewrite_stmt(rw, s->body);
    return fragment ? allocate(rw->cx, fragment->storage, body) : body;
}

Stmt lower_fragments(Kernel *k, Stmt body)
{
    MatrixLowerer self = {{{k->cx, .stmt = lower_stmt}, k}, find_fragments(k, body)};
    return rewrite_stmt(&self.base.rw, body);
}
