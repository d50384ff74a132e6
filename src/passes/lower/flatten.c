/* One index for each buffer. */
#include "passes/lower/passes.h"

#include <inttypes.h>

static void flatten_element(Ctx *cx, Element *element, void *data)
{
    Buffer buffer = element->buffer;
    Exprs indices = element->indices;
    Expr last = indices.count ? LAST(indices) : NULL;
    Expr offset = NULL;
    if (last && last->op == OP_RAMP) {
        indices = copy_exprs(cx, indices);
        LAST(indices) = last->args[0];
        Exprs strides = buffer_strides(cx, buffer);
        offset = ramp(cx, flat_offset(cx, buffer, indices), mul(cx, last->args[1], LAST(strides)), last->type.lanes);
    } else {
        offset = flat_offset(cx, buffer, indices);
    }
    *element = (Element){flat_buffer(data, buffer), EXPRS(cx, offset)};
}

static Stmt flatten_allocation(Rewriter *rw, Stmt s)
{
    Kernel *k = kernel_of(rw);
    s = rewrite_children(rw, s);
    if (s->kind == STMT_RING) {
        struct StmtNode node = *s;
        node.ring.completed = (Regions){0};
        return make_stmt(rw->cx, node);
    }
    if (s->kind != STMT_ALLOC)
        return s;
    Buffer flat = flat_buffer(k, s->alloc);
    if (is_private(flat) && flat->shape.at[0]->integer > k->target->max_local_bytes / element_bytes(flat->type))
        fail(rw->cx, flat->loc,
             "too much local memory: each thread needs %" PRId64 " elements of '%s', but %s allows %d bytes",
             flat->shape.at[0]->integer, flat->name, k->target->name, k->target->max_local_bytes);
    return allocate(rw->cx, flat, s->body);
}

Stmt flatten_buffers(Kernel *k, Stmt body)
{
    return rewrite_with(k, redirect_accesses(k->cx, body, flatten_element, k), flatten_allocation);
}
