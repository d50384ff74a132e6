#include "passes/tile/nest.h"

enum { MAX_TILE_EXTENT = 1024 };

bool read_nest(Kernel *k, Stmt tile_op, Nest *nest)
{
    Ctx *cx = k->cx;
    *nest = (Nest){.guard = boolean(cx, true)};
    Stmt s = tile_op->body;
    for (; s->kind != STMT_STORE; s = s->body) {
        if (s->kind == STMT_IF && !s->branch.otherwise) {
            nest->guard = both(cx, nest->guard, s->branch.condition);
            continue;
        }
        if (s->kind != STMT_FOR || !is_int(s->loop.extent) || s->loop.extent->integer < 1 ||
            s->loop.extent->integer > MAX_TILE_EXTENT)
            return false;
        if (s->loop.extent->integer > 1) {
            PUSH(cx, &nest->vars, s->loop.var);
            PUSH(cx, &nest->extents, s->loop.extent->integer);
        }
    }
    nest->target = load(cx, s->store.buffer, s->store.indices);
    nest->value = s->store.value;
    return nest->value->type.lanes == 1;
}

int64_t nest_extent(const Nest *nest, Expr var)
{
    return nest->extents.at[find_expr(nest->vars, var)];
}

bool match_multiply_add(const Nest *nest, Expr factors[2])
{
    Expr sum = nest->value;
    if (sum->op != OP_ADD || (sum->args[0] != nest->target && sum->args[1] != nest->target))
        return false;
    Expr product = sum->args[sum->args[0] == nest->target];
    if (is_float(product->type))
        product = before_widening(product);
    if (product->op != OP_MUL || expr_reads(product, nest->target->buffer))
        return false;
    factors[0] = before_widening(product->args[0]);
    factors[1] = before_widening(product->args[1]);
    return true;
}
