#include "passes/kernel.h"

#include "base/integer.h"

#include <ctype.h>

/* The widest alignment that any access asks of a buffer. */
enum { COPY_ALIGNMENT = 32 };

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
    case OP_SHR: return is_int(e->args[1]) && e->args[1]->integer >= 0 && e->args[1]->integer < 62;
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

bool any_uses(Exprs list, Expr var)
{
    EACH (e, list)
        if (uses_var(*e, var))
            return true;
    return false;
}

Exprs simplify_all(Ctx *cx, Analyzer *an, Exprs list)
{
    Exprs result = {0};
    EACH (e, list)
        PUSH(cx, &result, simplify(an, *e));
    return result;
}

bool is_block_axis(Axis axis)
{
    return axis <= AXIS_BLOCK_Z;
}

bool is_thread_axis(Axis axis)
{
    return axis >= AXIS_THREAD_X && axis <= AXIS_THREAD_Z;
}

bool is_tile(Stmt s, TileOp op)
{
    return s->kind == STMT_TILE && s->tile.op == op;
}

bool is_warp_op(Stmt s)
{
    return (is_tile(s, TILE_COPY) || is_tile(s, TILE_MMA)) && s->tile.group == GROUP_WARP;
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

Expr new_index(Ctx *cx, const char *name)
{
    return new_var(cx, name, TYPE(I64));
}

Buffer scratch_buffer(Ctx *cx, const char *name, DType type, Scope scope, Exprs shape)
{
    return new_buffer(cx, (struct BufferNode){.name = name, .type = type, .scope = scope, .shape = shape});
}

static Exprs prepended(Ctx *cx, Expr first, Exprs rest)
{
    Exprs all = EXPRS(cx, first);
    EACH (item, rest)
        PUSH(cx, &all, *item);
    return all;
}

Buffer replicated_buffer(Ctx *cx, Buffer buffer, int64_t copies)
{
    struct BufferNode node = *buffer;
    node.shape = prepended(cx, index_constant(cx, copies), buffer->shape);
    if (buffer->scope == SCOPE_SHARED) {
        int64_t unit = COPY_ALIGNMENT / element_bytes(buffer->type);
        Expr units = floordiv(cx, add(cx, buffer_span(cx, buffer), unit - 1), unit);
        node.strides = prepended(cx, mul(cx, units, unit), buffer_strides(cx, buffer));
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

Expr buffer_span(Ctx *cx, Buffer buffer)
{
    if (buffer->shape.count == 0)
        return index_constant(cx, 1);
    return mul(cx, cast(cx, TYPE(I64), buffer->shape.at[0]), buffer_strides(cx, buffer).at[0]);
}

Expr element_index(Expr element)
{
    return element->args[0]->op == OP_RAMP ? element->args[0]->args[0] : element->args[0];
}

Expr element_address(Ctx *cx, Expr element)
{
    return address_of(cx, element->buffer, EXPRS(cx, element_index(element)));
}

Stmt assign_element(Ctx *cx, Expr element, Expr value)
{
    return store(cx, element->buffer, operands_of(element), cast(cx, element->type, value));
}

Stmt assign_elements(Ctx *cx, Exprs elements, Exprs values)
{
    Stmts stores = {0};
    for (int i = 0; i < elements.count; i++)
        PUSH(cx, &stores, assign_element(cx, elements.at[i], values.at[i]));
    return seq(cx, stores);
}

Stmt allocate_all(Ctx *cx, Buffers buffers, Stmt body)
{
    for (int i = buffers.count - 1; i >= 0; i--)
        body = allocate(cx, buffers.at[i], body);
    return body;
}

Buffers buffers_of(Ctx *cx, Stmt s)
{
    Footprint used = footprint(cx, s);
    EACH (buffer, used.read)
        add_buffer(cx, &used.written, *buffer);
    return used.written;
}

Stmt named_block(Ctx *cx, const char *name, Attrs attrs, Stmt body)
{
    struct StmtNode node = {.kind = STMT_BLOCK, .attrs = attrs, .body = body};
    node.block.name = name;
    node.block.predicate = boolean(cx, true);
    return make_stmt(cx, node);
}

Buffers allocated_in(Ctx *cx, Stmt s)
{
    Stmts allocations = find_stmts(cx, s, STMT_ALLOC);
    Buffers buffers = {0};
    EACH (allocation, allocations)
        add_buffer(cx, &buffers, (*allocation)->alloc);
    return buffers;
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

Integers integer_list(Ctx *cx, const AttrValue *value, const char *key)
{
    Integers integers = {0};
    EACH (item, value->list)
        if (item->expr && is_int(item->expr))
            PUSH(cx, &integers, item->expr->integer);
    if (value->expr || value->string || integers.count != value->list.count)
        fail(cx, cx->here, "the annotation \"%s\" must be a list of integers", key);
    return integers;
}

AttrValue integer_list_attr(Ctx *cx, const int64_t *items, int count)
{
    AttrValue value = {0};
    for (int i = 0; i < count; i++)
        PUSH(cx, &value.list, (AttrValue){.expr = constant(cx, TYPE(I32), items[i])});
    return value;
}
