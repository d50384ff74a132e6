#include "passes/plan/builder.h"

#include "base/integer.h"
#include "ir/script/names.h"
#include "passes/analysis/alignment.h"
#include "passes/lower/passes.h"
#include "passes/tile/tile.h"

#include <stdlib.h>
#include <string.h>

/* 1 for the stem itself, n for stem_n, and 0 for any other name. */
static long number_in_name(const char *name, const char *stem)
{
    const char *rest = after_prefix(name, stem);
    return !rest ? 0 : !*rest ? 1 : *rest == '_' ? strtol(rest + 1, NULL, 10) : 0;
}

static const char *unused_name(Planner *p, const char *role)
{
    const char *name = entry_point_name(p->cx, p->func->name, role);
    int64_t last = 0;
    EACH (other, p->kernel_names)
        last = max_i64(last, number_in_name(*other, name));
    if (last)
        name = format_text(p->cx, "%s_%lld", name, (long long)last + 1);
    PUSH(p->cx, &p->kernel_names, name);
    return name;
}

Builder *start_kernel(Planner *p, const char *role, Expr given, Trust trust)
{
    Ctx *cx = p->cx;
    Builder *b = NEW(cx, Builder);
    b->planner = p;
    b->k = *p->host;
    b->k.an = new_analyzer(cx, p->func);
    b->k.name = role;
    b->k.loc = cx->here = p->group.at[0]->loc;
    b->k.trust = trust;
    b->k.alignments = NEW(cx, Map);
    b->k.fits_one_grid = true;
    b->k.shared_bytes = index_constant(cx, 0);
    for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
        b->k.index[axis] = index_constant(cx, 0);
        b->k.extent[axis] = index_constant(cx, 1);
    }
    assume_iters(cx, b->k.an, p->host_loops);
    assume(b->k.an, given);
    add_note(b, "family", "%s", p->family);
    return b;
}

Expr launch_along(Builder *b, Axis axis, Expr extent)
{
    static const char *const names[] = {"block", "block_y", "block_z", "thread", "thread_y", "thread_z"};
    Kernel *k = &b->k;
    k->extent[axis] = simplify(b->planner->host->an, extent);
    if (equals_int(k->extent[axis], 1))
        return k->index[axis];
    k->index[axis] = new_index(k->cx, names[axis]);
    assume_range(k->an, k->index[axis], index_constant(k->cx, 0), k->extent[axis]);
    if (axis == AXIS_BLOCK_X)
        assume(k->an, less(k->cx, k->index[axis], INT32_MAX));
    return k->index[axis];
}

Expr name_index(Builder *b, const char *name, Expr value)
{
    Ctx *cx = b->k.cx;
    Analyzer *an = b->k.an;
    value = simplify(an, value);
    if (value->count == 0)
        return value;
    Expr var = new_var(cx, name, value->type);
    PUSH(cx, &b->prelude, let(cx, var, value, nothing(cx)));
    assume_like(an, var, value);
    return var;
}

Expr bind_index(Builder *b, const char *name, Expr value, Expr extent)
{
    Ctx *cx = b->k.cx;
    Iter iter = new_iter(cx, name, simplify(b->k.an, extent));
    if (equals_int(iter.extent, 1) || equals_int(iter.extent, 0))
        return index_constant(cx, 0);
    PUSH(cx, &b->prelude, let(cx, iter.var, simplify(b->k.an, value), nothing(cx)));
    PUSH(cx, &b->ranges, iter);
    assume_iter(cx, b->k.an, iter);
    return iter.var;
}

static Stmt bind_names(Builder *b, int count, bool are_kept, Stmt body)
{
    for (; b->prelude.count > count; b->prelude.count--) {
        struct StmtNode binding = *LAST(b->prelude);
        binding.let.is_kept = are_kept;
        binding.body = body;
        body = make_stmt(b->k.cx, binding);
    }
    return body;
}

Stmt with_names_since(Builder *b, int count, Stmt body)
{
    return bind_names(b, count, true, body);
}

static Buffer keep_buffer(Builder *b, struct BufferNode node, int64_t count)
{
    node.shape = EXPRS(b->k.cx, index_constant(b->k.cx, count));
    node.loc = b->k.loc;
    PUSH(b->k.cx, &b->buffers, new_buffer(b->k.cx, node));
    return LAST(b->buffers);
}

Buffer new_registers(Builder *b, const char *name, DType type, int64_t count)
{
    return keep_buffer(b, (struct BufferNode){.name = name, .type = type, .scope = SCOPE_LOCAL}, count);
}

Expr new_register(Builder *b, const char *name, DType type)
{
    return vector_from(b->k.cx, new_registers(b, name, type, 1), 0, 1);
}

Buffer new_shared(Builder *b, const char *name, DType type, int64_t count, int alignment)
{
    Ctx *cx = b->k.cx;
    Expr offset = index_constant(cx, round_up(b->shared_top, alignment));
    b->shared_top = offset->integer + count * element_bytes(type);
    b->k.shared_bytes = maximum(cx, b->k.shared_bytes, b->shared_top);
    return keep_buffer(b, (struct BufferNode){.name = name, .type = type, .scope = SCOPE_SHARED, .offset = offset},
                       count);
}

Expr vector_at(Ctx *cx, Buffer buffer, Expr first, int lanes)
{
    return load(cx, buffer, EXPRS(cx, ramp(cx, first, constant(cx, first->type, 1), lanes)));
}

Expr vector_from(Ctx *cx, Buffer buffer, int64_t first, int lanes)
{
    return vector_at(cx, buffer, index_constant(cx, first), lanes);
}

void add_note(Builder *b, const char *key, const char *format, ...)
{
    Text text = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(b->k.cx, &text, format, arguments);
    va_end(arguments);
    PUSH(b->k.cx, &b->attrs, (Attr){key, {.string = text.at}});
}

void set_kernel_number(Builder *b, const char *key, int value)
{
    PUSH(b->k.cx, &b->attrs, (Attr){key, {.expr = constant(b->k.cx, TYPE(I32), value)}});
}

void want_resident_blocks(Builder *b, int blocks)
{
    set_kernel_number(b, ATTR_RESIDENT_BLOCKS, blocks);
}

void keep_loops(Builder *b)
{
    PUSH(b->k.cx, &b->attrs, (Attr){ATTR_KEEPS_LOOPS, {.expr = boolean(b->k.cx, true)}});
}

Stmt keep_order(const Kernel *k)
{
    Ctx *cx = k->cx;
    if (k->target->vendor != VENDOR_AMD)
        return NULL;
    return machine_effect(cx, "llvm.amdgcn.sched.barrier", EXPRS(cx, constant(cx, TYPE(I32), 0)));
}

Expr take_size_assumptions(Builder *b)
{
    b->has_guard = true;
    return b->k.trust == TRUST_WISHES ? wished_sizes(&b->k) : boolean(b->k.cx, true);
}

Expr take_assumptions(Builder *b)
{
    Ctx *cx = b->k.cx;
    Expr all = take_size_assumptions(b);
    EACH (entry, b->k.alignments->entries) {
        Buffer buffer = entry->key;
        Expr bytes = entry->value;
        if (has_buffer(b->k.params, buffer) && bytes->integer > element_bytes(buffer->type))
            all = both(cx, all, equal(cx, floormod(cx, misalignment_of(b->planner, buffer), bytes), 0));
    }
    *b->k.alignments = (Map){0};
    return all;
}

static void add_group_notes(Builder *b)
{
    Text names = {0};
    EACH (stage, b->planner->group)
        text_printf(b->k.cx, &names, names.count ? ", %s" : "%s", (*stage)->name);
    add_note(b, "blocks", "%s", names.at);
    EACH (refusal, b->planner->refusals)
        add_note(b, "why not", "%s", *refusal);
}

Stmt close_kernel(Builder *b, Stmt body)
{
    Kernel *k = &b->k;
    Ctx *cx = k->cx;
    cx->here = k->loc;
    const char *role = k->name;
    k->name = unused_name(b->planner, role);
    note_kernel(b->planner, role, k->name);
    if (k->trust == TRUST_WISHES && k->wished_divisors.entries.count) {
        if (!b->has_guard)
            fail(cx, k->loc, "internal error: nothing checks the sizes that %s relies on", k->name);
        assume(k->an, wished_sizes(k));
    }
    require_alignments(b->planner->host, k);
    add_group_notes(b);
    k->attrs = b->attrs;

    assume_iters(cx, k->an, b->ranges);
    body = bind_names(b, 0, false, simplify_stmt(k->an, unroll_loops(k, lower_dot_products(k, body))));
    return finish_kernel(k, allocate_all(cx, b->buffers, body));
}

static Expr host_symbol(Planner *p, const char *name, SymbolKind kind, Buffer param)
{
    HostSymbols *symbols = p->host->host_symbols;
    EACH (symbol, *symbols)
        if (symbol->kind == kind && symbol->param == param)
            return symbol->var;
    PUSH(p->cx, symbols, (HostSymbol){new_var(p->cx, name, TYPE(I32)), kind, param});
    return LAST(*symbols).var;
}

Expr misalignment_of(Planner *p, Buffer param)
{
    const char *name = format_text(p->cx, "%s_misalignment", param->name);
    return cast(p->cx, TYPE(I64), host_symbol(p, name, SYMBOL_MISALIGNMENT, param));
}

Expr processor_count(Planner *p)
{
    return maximum(p->cx, cast(p->cx, TYPE(I64), host_symbol(p, "processors", SYMBOL_PROCESSORS, NULL)), 1);
}

Stmt allocate_stand_in(Ctx *cx, Buffer workspace, Buffer param, Expr is_param, Stmt body)
{
    struct StmtNode node = {.kind = STMT_ALLOC, .alloc = workspace, .body = body};
    PUSH(cx, &node.attrs, (Attr){ATTR_STANDS_FOR, {.expr = address_of(cx, param, EXPRS(cx, index_constant(cx, 0)))}});
    PUSH(cx, &node.attrs, (Attr){ATTR_IS_PARAM, {.expr = is_param}});
    return make_stmt(cx, node);
}
