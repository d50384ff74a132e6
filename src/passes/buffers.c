#include "passes/buffers.h"

#include "passes/exprs.h"

Buffer scratch_buffer(Ctx *cx, const char *name, DType type, Scope scope, Exprs shape)
{
    return new_buffer(cx, (struct BufferNode){.name = name, .type = type, .scope = scope, .shape = shape});
}

Buffer buffer_in_scope(Ctx *cx, Buffer buffer, Scope scope)
{
    struct BufferNode node = *buffer;
    node.scope = scope;
    return new_buffer(cx, node);
}

Expr buffer_span(Ctx *cx, Buffer buffer)
{
    if (buffer->shape.count == 0)
        return index_constant(cx, 1);
    return mul(cx, cast(cx, TYPE(I64), buffer->shape.at[0]), buffer_strides(cx, buffer).at[0]);
}

static Exprs prepended(Ctx *cx, Expr first, Exprs rest)
{
    return joined_exprs(cx, (Exprs){&first, 1, 0}, rest);
}

Buffer replicated_buffer(Ctx *cx, Buffer buffer, int64_t copies)
{
    struct BufferNode node = *buffer;
    node.shape = prepended(cx, index_constant(cx, copies), buffer->shape);
    if (buffer->scope == SCOPE_SHARED) {
        Expr pitch = rounded_up(cx, buffer_span(cx, buffer), WIDEST_ALIGNMENT / element_bytes(buffer->type));
        node.strides = prepended(cx, pitch, buffer_strides(cx, buffer));
    }
    return new_buffer(cx, node);
}

Buffer expanded_buffer(Ctx *cx, Buffer buffer, Expr copies)
{
    struct BufferNode node = *buffer;
    node.shape = prepended(cx, copies, buffer->shape);
    node.scope = SCOPE_GLOBAL;
    return new_buffer(cx, node);
}

typedef struct {
    Buffer from, to;
    Expr index;
} CopyChoice;

static void choose_copy(Ctx *cx, Element *element, void *data)
{
    const CopyChoice *choice = data;
    if (element->buffer == choice->from)
        *element = (Element){choice->to, prepended(cx, choice->index, element->indices)};
}

Stmt select_copy(Ctx *cx, Stmt s, Buffer from, Buffer to, Expr index)
{
    return redirect_accesses(cx, s, choose_copy, &(CopyChoice){from, to, index});
}

typedef struct {
    Rewriter rw;
    const Map *buffers;
} BufferReplacer;

static Buffer replacement_of(Rewriter *rw, Buffer buffer)
{
    Buffer replacement = map_get(((BufferReplacer *)rw)->buffers, buffer);
    return replacement ? replacement : buffer;
}

Stmt replace_buffers(Ctx *cx, Stmt s, const Map *buffers)
{
    BufferReplacer self = {{cx, .buffer = replacement_of}, buffers};
    return buffers->entries.count ? rewrite_stmt(&self.rw, s) : s;
}

Buffers buffers_of(Ctx *cx, Stmt s)
{
    Footprint used = footprint(cx, s);
    EACH (buffer, used.read)
        add_buffer(cx, &used.written, *buffer);
    return used.written;
}

Buffers allocated_in(Ctx *cx, Stmt s)
{
    Stmts allocations = find_stmts(cx, s, STMT_ALLOC);
    Buffers buffers = {0};
    EACH (allocation, allocations)
        add_buffer(cx, &buffers, (*allocation)->alloc);
    return buffers;
}

bool footprint_has(Footprint used, Buffer buffer)
{
    return has_buffer(used.read, buffer) || has_buffer(used.written, buffer);
}

bool share_a_buffer(Buffers a, Buffers b)
{
    EACH (buffer, a)
        if (has_buffer(b, *buffer))
            return true;
    return false;
}

bool footprints_clash(Footprint a, Footprint b)
{
    return share_a_buffer(a.written, b.read) || share_a_buffer(a.written, b.written) ||
           share_a_buffer(a.read, b.written);
}
