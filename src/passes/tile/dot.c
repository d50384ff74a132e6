/* The matrix instruction of one thread: a dot product of four bytes. */
#include "passes/tile/nest.h"
#include "passes/tile/tile.h"

static Expr four_of(Kernel *k, Expr factor, Expr var)
{
    Ctx *cx = k->cx;
    Exprs lanes = {0};
    for (int lane = 0; lane < DOT_BYTES; lane++)
        PUSH(cx, &lanes, simplify(k->an, replace_var(cx, factor, var, index_constant(cx, lane))));
    return concat(cx, lanes);
}

static Stmt lower_tile(Rewriter *rw, Stmt s)
{
    Kernel *k = kernel_of(rw);
    Ctx *cx = rw->cx;
    if (!is_copy_or_mma(s) || s->tile.group != GROUP_THREAD)
        return descend(rw, s);
    Nest nest;
    Expr factors[2];
    if (s->tile.op != TILE_MMA || !read_nest(k, s, &nest) || nest.vars.count != 1 || nest.extents.at[0] != DOT_BYTES ||
        !match_multiply_add(&nest, factors) || !is_byte_integer(factors[0]->type) ||
        !is_byte_integer(factors[1]->type) || element_bytes(nest.target->type) != 4 ||
        uses_var(nest.guard, nest.vars.at[0]) || uses_var(nest.target, nest.vars.at[0]) ||
        expr_reads(nest.guard, nest.target->buffer))
        return s->body;
    Expr a = four_of(k, factors[0], nest.vars.at[0]);
    Expr b = four_of(k, factors[1], nest.vars.at[0]);
    return guarded(cx, nest.guard, assign_element(cx, nest.target, dot4(cx, a, b, nest.target)));
}

Stmt lower_thread_tiles(Kernel *k, Stmt body)
{
    return rewrite_with(k, body, lower_tile);
}

static Expr machine_dot(Kernel *k, Expr a, Expr b, Expr addend)
{
    Ctx *cx = k->cx;
    MatrixShape shape = {1, 1, DOT_BYTES, {a->type.scalar, b->type.scalar, addend->type.scalar}};
    const MatrixInstruction *instruction = choose_instruction(k->target, 1, shape);
    if (instruction)
        return call_instruction(cx, instruction, instruction->intrinsic, (Expr[]){a, b, addend});
    if (same_type(a->type, b->type))
        fail(cx, cx->here, "%s has no dot product of bytes", k->target->name);
    if (is_signed(a->type))
        return machine_dot(k, b, a, addend);
    /* Mixed signs from signed instructions: a * b = (a - 128) * b + 128 * b. */
    Expr lowered = reinterpret(cx, b->type, binary(cx, OP_BIT_XOR, reinterpret(cx, TYPE(U32), a), BYTE_OFFSETS));
    Expr sum_of_b = machine_dot(k, constant(cx, b->type, 1), b, constant(cx, addend->type, 0));
    return machine_dot(k, lowered, b, add(cx, addend, mul(cx, sum_of_b, BYTE_OFFSET)));
}

static Expr lower_dot(Rewriter *rw, Expr e)
{
    /* TVM adds the accumulator to a dot product with 0, which the instruction can do itself. */
    for (int i = 0; e->op == OP_ADD && i < 2; i++)
        if (e->args[i]->op == OP_DOT4 && equals_int(e->args[i]->args[2], 0))
            e = dot4(rw->cx, e->args[i]->args[0], e->args[i]->args[1], e->args[1 - i]);
    e = rewrite_operands(rw, e);
    return e->op == OP_DOT4 ? machine_dot(kernel_of(rw), e->args[0], e->args[1], e->args[2]) : e;
}

Stmt lower_dot_products(Kernel *k, Stmt body)
{
    KernelRewriter self = {{k->cx, .expr = lower_dot}, k};
    return rewrite_stmt(&self.rw, body);
}
