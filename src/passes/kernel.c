#include "passes/kernel.h"

#include "base/integer.h"

#include <ctype.h>

Stmt descend(Rewriter *rw, Stmt s)
{
    if (s->kind != STMT_FOR && s->kind != STMT_IF && s->kind != STMT_LET)
        return rewrite_children(rw, s);
    Analyzer *an = kernel_of(rw)->an;
    Stmt header = rewrite_header(rw, s);
    struct StmtNode node = *header;
    int mark = facts_mark(an);
    assume_inside(an, s);
    node.body = rewrite_stmt(rw, s->body);
    forget_since(an, mark);
    if (s->kind != STMT_IF || !s->branch.otherwise)
        return with_body(rw->cx, header, node.body);
    assume(an, unary(rw->cx, OP_NOT, s->branch.condition));
    node.branch.otherwise = rewrite_stmt(rw, s->branch.otherwise);
    forget_since(an, mark);
    return make_stmt(rw->cx, node);
}

Stmt rewrite_with(Kernel *k, Stmt body, Stmt (*hook)(Rewriter *rw, Stmt s))
{
    KernelRewriter self = {{k->cx, .stmt = hook}, k};
    return rewrite_stmt(&self.rw, body);
}

bool is_host_shift(Expr amount)
{
    return is_int(amount) && amount->integer >= 0 && amount->integer < 62;
}

static bool is_host_operation(Expr e)
{
    if (is_float(e->type) || e->is_data)
        return false;
    switch (e->op) {
    case OP_INT:
    case OP_VAR:
    case OP_SELECT:
    case OP_ABS: return true;
    case OP_CAST: return element_bytes(e->type) >= 4;
    case OP_SHL:
    case OP_SHR: return is_host_shift(e->args[1]);
    default: return e->op >= OP_ADD && e->op <= OP_NOT;
    }
}

bool is_host_arithmetic(Expr e)
{
    for (int i = 0; i < e->count; i++)
        if (!is_host_arithmetic(e->args[i]))
            return false;
    return is_host_operation(e);
}

bool is_size(const Kernel *k, Expr e)
{
    EACH (symbol, *k->host_symbols)
        if (symbol->var == e)
            return true;
    if (e->op == OP_VAR)
        return find_expr(k->sizes, e) >= 0;
    for (int i = 0; i < e->count; i++)
        if (!is_size(k, e->args[i]) || is_float(e->args[i]->type))
            return false;
    return is_host_operation(e);
}

Exprs axis_vars(const Kernel *k, Axis first, Axis last)
{
    Exprs vars = {0};
    for (Axis axis = first; axis <= last; axis++)
        if (k->index[axis] && !is_int(k->index[axis]))
            PUSH(k->cx, &vars, k->index[axis]);
    return vars;
}

int64_t constant_extent(const Kernel *k, Axis axis, const char *user)
{
    if (!is_int(k->extent[axis]))
        fail(k->cx, k->cx->here, "%s needs a constant extent on %s", user, axis_name(axis));
    return k->extent[axis]->integer;
}

Expr thread_number(const Kernel *k, const char *user)
{
    Expr number = k->index[AXIS_THREAD_Z];
    for (Axis axis = AXIS_THREAD_Y; axis >= AXIS_THREAD_X; axis--)
        number = add(k->cx, mul(k->cx, number, constant_extent(k, axis, user)), k->index[axis]);
    return number;
}

int64_t thread_count(const Kernel *k, const char *user)
{
    int64_t count = 1;
    for (Axis axis = AXIS_THREAD_X; axis <= AXIS_THREAD_Z; axis++)
        count *= constant_extent(k, axis, user);
    return count;
}

const char *entry_point_name(Ctx *cx, const char *function, const char *role)
{
    Text name = {0};
    for (const char *c = format_text(cx, "%s_%s", function, role); *c; c++)
        text_append(cx, &name, isascii((unsigned char)*c) && isalnum((unsigned char)*c) ? c : "_", 1);
    return name.at;
}

Buffer flat_buffer(Kernel *k, Buffer buffer)
{
    Ctx *cx = k->cx;
    Buffer flat = map_get(k->flat_buffers, buffer);
    if (flat)
        return flat;
    struct BufferNode node = *buffer;
    node.shape = EXPRS(cx, buffer_span(cx, buffer));
    node.strides = (Exprs){0};
    flat = new_buffer(cx, node);
    map_put(cx, k->flat_buffers, buffer, flat);
    return flat;
}

bool is_view(const Kernel *k, Buffer flat)
{
    EACH (entry, k->flat_buffers->entries)
        if (entry->value == flat)
            return ((Buffer)entry->key)->strides.count > 0;
    return false;
}

void require_alignment(Kernel *k, Buffer buffer, int64_t bytes)
{
    Buffer flat = map_get(k->flat_buffers, buffer) ? flat_buffer(k, buffer) : buffer;
    Expr known = map_get(k->alignments, flat);
    map_put(k->cx, k->alignments, flat, index_constant(k->cx, max_i64(bytes, known ? known->integer : 1)));
}

void require_alignments(Kernel *k, const Kernel *other)
{
    EACH (entry, other->alignments->entries)
        require_alignment(k, entry->key, ((Expr)entry->value)->integer);
}
