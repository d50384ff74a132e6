#include "ir/script/printer.h"
#include "ir/script/script.h"
#include "ir/script/spellings.h"
#include "ir/walk.h"

static void put_stmt(Printer *p, Stmt s);

/* Declarations last to the end of their suite, so they print without indentation. */
static void put_statements(Printer *p, Stmt s)
{
    int mark = p->bound.hidden.count;
    for (;;) {
        if (s->kind == STMT_LET) {
            Expr var = s->let.var;
            start_line(p, declare_name(p, var, var->name));
            text_printf(p->cx, &p->out, ": T.%s[T.%s] = ", var->is_data && !s->let.value->is_data ? "data" : "let",
                        type_name(var->type).text);
            put_implied(p, s->let.value, var->type);
            put(p, "\n");
            s = s->body;
        } else if (s->kind == STMT_ALLOC) {
            put_buffer_line(p, s->alloc, "alloc_buffer", s->attrs);
            s = s->body;
        } else if (s->kind == STMT_SEQ && s->seq.count > 0) {
            for (int i = 0; i < s->seq.count - 1; i++)
                put_stmt(p, s->seq.at[i]);
            s = LAST(s->seq);
        } else {
            break;
        }
    }
    put_stmt(p, s);
    scoped_unwind(p->cx, &p->bound, mark);
}

static void put_suite(Printer *p, Stmt s)
{
    put(p, ":\n");
    p->indent++;
    put_statements(p, s);
    p->indent--;
}

static bool is_plain_loop(Stmt s)
{
    return s->kind == STMT_FOR && s->loop.kind == LOOP_SERIAL && equals_int(s->loop.min, 0) && s->attrs.count == 0;
}

static void put_loop_call(Printer *p, Stmt s)
{
    if (s->loop.kind == LOOP_SERIAL && s->attrs.count == 0) {
        put(p, "range");
    } else {
        put(p, "T.");
        put_word(p, LOOP_SPELLINGS, s->loop.kind);
    }
    put(p, "(");
    if (equals_int(s->loop.min, 0))
        put_expr(p, s->loop.extent);
    else
        put_bounds(p, (Range){s->loop.min, s->loop.extent}, ", ");
    if (s->loop.kind == LOOP_BOUND)
        text_printf(p->cx, &p->out, ", thread=\"%s\"", axis_name(s->loop.axis));
    put_annotations(p, s->attrs);
}

static void put_loops(Printer *p, Stmt first)
{
    Exprs vars = {0};
    Stmt s = first;
    start_line(p, "for ");
    do {
        put_comma(p, vars.count);
        put(p, declare_name(p, s->loop.var, s->loop.var->name));
        PUSH(p->cx, &vars, s->loop.var);
        map_put(p->cx, &p->loops, s->loop.var, s);
        s = s->body;
    } while (is_plain_loop(first) && is_plain_loop(s) && !s->loop.extent->reads_memory &&
             !uses_any_var(s->loop.extent, vars));
    put(p, vars.count > 1 ? " in T.grid(" : " in ");
    if (vars.count == 1)
        put_loop_call(p, first);
    for (Stmt loop = first; vars.count > 1 && loop != s; loop = loop->body) {
        put_comma(p, loop != first);
        put_expr(p, loop->loop.extent);
    }
    put(p, ")");
    put_suite(p, s);
}

static void put_branch(Printer *p, Stmt s)
{
    for (const char *keyword = s->kind == STMT_IF ? "if " : "while ";; keyword = "elif ") {
        start_line(p, keyword);
        put_expr(p, s->branch.condition);
        put_suite(p, s->body);
        s = s->branch.otherwise;
        if (!s || s->kind != STMT_IF)
            break;
    }
    if (s && !is_nothing(s)) {
        start_line(p, "else");
        put_suite(p, s);
    }
}

static bool follows_its_loop(const Printer *p, const BlockIter *iter)
{
    Stmt loop = map_get(&p->loops, iter->binding);
    return loop && iter->kind <= ITER_REDUCE && loop->loop.min == iter->domain.min &&
           loop->loop.extent == iter->domain.extent;
}

static void put_remap(Printer *p, const BlockIter *iters, int count)
{
    Exprs bindings = {0};
    put(p, "axis.remap(\"");
    for (int i = 0; i < count; i++) {
        put(p, iters[i].kind == ITER_SPATIAL ? "S" : "R");
        PUSH(p->cx, &bindings, iters[i].binding);
    }
    put(p, "\", ");
    put_expr_list(p, bindings);
}

static void put_axis(Printer *p, const BlockIter *iter)
{
    Range domain = {cast(p->cx, iter->var->type, iter->domain.min), cast(p->cx, iter->var->type, iter->domain.extent)};
    put_word(p, ITER_SPELLINGS, iter->kind);
    put(p, "(");
    if (equals_int(domain.min, 0)) {
        put_pair(p, domain.extent, ", ", iter->binding);
        return;
    }
    put(p, "(");
    put_bounds(p, domain, ", ");
    put(p, "), ");
    put_implied(p, iter->binding, iter->var->type);
}

static void put_iters(Printer *p, BlockIters iters)
{
    for (int first = 0, count = 0; first < iters.count; first += count) {
        const BlockIter *run = iters.at + first;
        count = 1;
        while (first + count < iters.count && follows_its_loop(p, run) && follows_its_loop(p, run + count))
            count++;
        start_line(p, "");
        for (int i = 0; i < count; i++) {
            put_comma(p, i);
            put(p, declare_name(p, run[i].var, run[i].var->name));
        }
        put(p, " = T.");
        if (count > 1)
            put_remap(p, run, count);
        else
            put_axis(p, run);
        put(p, ")\n");
    }
}

/* Prints the buffers that a block's body starts with, and gives the rest. */
static Stmt put_block_buffers(Printer *p, Stmt body)
{
    for (; body->kind == STMT_ALLOC; body = body->body)
        put_buffer_line(p, body->alloc, "sblock_alloc_buffer", body->attrs);
    return body;
}

static void put_block(Printer *p, Stmt s)
{
    start_line(p, "with T.sblock(");
    put_string(p, s->block.name ? s->block.name : "");
    put(p, "):\n");
    p->indent++;
    put_iters(p, s->block.iters);
    if (!equals_int(s->block.predicate, 1)) {
        start_line(p, "T.where(");
        put_expr(p, s->block.predicate);
        put(p, ")\n");
    }
    if (s->block.has_regions) {
        start_line(p, "T.reads(");
        put_regions(p, s->block.reads, 0);
        start_line(p, "T.writes(");
        put_regions(p, s->block.writes, 0);
    }
    put_attrs_line(p, "T.sblock_attr(", s->attrs);
    if (s->block.init) {
        start_line(p, "with T.init()");
        put_suite(p, s->block.init);
    }
    put_statements(p, put_block_buffers(p, s->body));
    p->indent--;
}

static void put_tile(Printer *p, Stmt s)
{
    start_line(p, "with T.");
    put_word(p, TILE_SPELLINGS, s->tile.op);
    put(p, "(group=\"");
    put_word(p, GROUP_SPELLINGS, s->tile.group);
    put(p, "\"");
    put_annotations(p, s->attrs);
    put(p, ")");
    put_suite(p, s->body);
}

static void put_reduce(Printer *p, Stmt s)
{
    const Reducer *reducer = s->reduce.reducer;
    int count = reducer->left.count;
    start_line(p, "T.tile.reduce(lambda ");
    for (int i = 0; i < 2 * count; i++) {
        Expr var = i < count ? reducer->left.at[i] : reducer->right.at[i - count];
        put_comma(p, i);
        put(p, declare_name(p, var, var->name));
    }
    put(p, ": ");
    if (count == 1)
        put_expr(p, reducer->results.at[0]);
    else
        put_expr_list(p, reducer->results);
    put(p, ", ");
    put_buffer_list(p, s->reduce.values);
    put(p, ", over=");
    put_expr_list(p, s->reduce.over);
    put(p, ")\n");
}

static void put_ring_step(Printer *p, Stmt s)
{
    if (s->ring.step == RING_COMMIT) {
        start_line(p, "T.tile.commit()\n");
        return;
    }
    start_line(p, format_text(p->cx, "T.tile.wait(%d", s->ring.pending));
    put_regions(p, s->ring.completed, 1);
}

static void put_map(Printer *p, const KernelMap *map)
{
    start_line(p, declare_name(p, map->var, map->var->name));
    put(p, " = T.tensor_map(");
    put_name(p, map->buffer, map->buffer->name);
    put(p, ", ");
    put_expr(p, map->offset);
    const Exprs lists[] = {map->extents, map->pitches, map->box};
    for (int i = 0; i < COUNT_OF(lists); i++) {
        put(p, ", ");
        put_expr_list(p, lists[i]);
    }
    text_printf(p->cx, &p->out, ", swizzle_bytes=%d, is_written=%d)\n", map->swizzle_bytes, map->is_written);
}

static void put_kernel(Printer *p, Stmt s)
{
    start_line(p, "with T.kernel(");
    put_string(p, s->kernel.name);
    put(p, ", buffers=");
    put_buffer_list(p, s->kernel.buffers);
    if (s->kernel.scalars.count) {
        put(p, ", scalars=");
        put_expr_list(p, s->kernel.scalars);
    }
    if (s->kernel.shared_bytes && !equals_int(s->kernel.shared_bytes, 0)) {
        put(p, ", shared_bytes=");
        put_implied(p, s->kernel.shared_bytes, TYPE(I64));
    }
    put(p, "):\n");
    p->indent++;
    EACH (map, s->kernel.maps)
        put_map(p, map);
    EACH (buffer, s->kernel.shared)
        put_buffer_line(p, *buffer, "kernel_buffer", (Attrs){0});
    put_statements(p, s->body);
    p->indent--;
}

static void put_store(Printer *p, Stmt s)
{
    start_line(p, "");
    put_access(p, s->store.buffer, s->store.indices);
    put(p, " = ");
    put_implied(p, s->store.value, s->store.buffer->type);
    put(p, "\n");
}

static void put_stmt(Printer *p, Stmt s)
{
    int mark = p->bound.hidden.count;
    switch (s->kind) {
    case STMT_SEQ: start_line(p, "T.evaluate(0)\n"); break; /* only an empty one gets here */
    case STMT_FOR: put_loops(p, s); break;
    case STMT_WHILE:
    case STMT_IF: put_branch(p, s); break;
    case STMT_LET:
    case STMT_ALLOC:
        start_line(p, "with T.scope()");
        put_suite(p, s);
        break;
    case STMT_STORE: put_store(p, s); break;
    case STMT_EVAL:
        start_line(p, "T.evaluate(");
        put_expr(p, s->eval);
        put(p, ")\n");
        break;
    case STMT_BLOCK: put_block(p, s); break;
    case STMT_TILE: put_tile(p, s); break;
    case STMT_REDUCE: put_reduce(p, s); break;
    case STMT_RING: put_ring_step(p, s); break;
    case STMT_BARRIER: start_line(p, "T.tvm_storage_sync(\"shared\")\n"); break;
    case STMT_KERNEL: put_kernel(p, s); break;
    }
    scoped_unwind(p->cx, &p->bound, mark);
}

const char *print_stmt(Ctx *cx, Stmt s)
{
    Printer p = {.cx = cx};
    put_statements(&p, s);
    return p.out.at;
}

static void put_signature(Printer *p, const Func *func)
{
    text_printf(p->cx, &p->out, "@T.prim_func(s_tir=True)\ndef %s(", unused_name(p, func->name));
    EACH (param, func->params) {
        if (param->buffer)
            declare_name(p, param->buffer, param->buffer->name);
        else
            declare_name(p, param->var, param->var->name);
    }
    EACH (symbol, func->symbols)
        declare_name(p, *symbol, (*symbol)->name);
    EACH (param, func->params) {
        put_comma(p, param != func->params.at);
        if (param->buffer) {
            put_name(p, param->buffer, param->buffer->name);
            put(p, ": T.Buffer(");
            put_buffer_description(p, param->buffer, true);
            put(p, ")");
        } else {
            put_expr(p, param->var);
            text_printf(p->cx, &p->out, ": T.%s", type_name(param->var->type).text);
        }
    }
    put(p, "):\n");
}

const char *print_func(Ctx *cx, const Func *func)
{
    Printer p = {.cx = cx, .indent = 1};
    put_signature(&p, func);
    EACH (symbol, func->symbols) {
        start_line(&p, "");
        put_expr(&p, *symbol);
        text_printf(cx, &p.out, " = T.%s()\n", type_name((*symbol)->type).text);
    }
    put_attrs_line(&p, "T.func_attr(", func->attrs);
    if (func->body->kind == STMT_BLOCK && func->body->block.iters.count == 0) {
        start_line(&p, "with T.sblock(\"root\")"); /* or the block would be taken for the root */
        put_suite(&p, func->body);
    } else {
        put_statements(&p, put_block_buffers(&p, func->body));
    }
    return p.out.at;
}
