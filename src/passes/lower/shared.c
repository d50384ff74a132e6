/* Packs a kernel's shared buffers into one block of memory. */
#include "passes/lower/passes.h"

#include "base/integer.h"

#include <inttypes.h>
#include <stdlib.h>

/* Time counts statements in order. */
typedef struct {
    int start, end;
} Span;

typedef struct {
    Buffer buffer;
    int loops_around; /* at its allocation: inside more than these it lives through the whole loop */
    VEC(const Span *) uses;
    Span life;
    Expr bytes;
    int64_t offset;
} Tenant;

typedef struct {
    Rewriter rw;
    int now;
    VEC(Span *) open; /* the loops around here, then this statement */
    Map tenant_of;
    VEC(Tenant *) tenants;
} Timeline;

static Buffer note_use(Rewriter *rw, Buffer buffer)
{
    Timeline *self = (Timeline *)rw;
    Tenant *tenant = map_get(&self->tenant_of, buffer);
    if (tenant)
        PUSH(rw->cx, &tenant->uses, self->open.at[tenant->loops_around]);
    return buffer;
}

static Stmt time_stmt(Rewriter *rw, Stmt s)
{
    Timeline *self = (Timeline *)rw;
    Ctx *cx = rw->cx;
    if (s->kind == STMT_ALLOC && s->alloc->scope == SCOPE_SHARED) {
        Tenant *tenant = map_get(&self->tenant_of, s->alloc);
        if (!tenant) {
            tenant = NEW(cx, Tenant);
            tenant->buffer = s->alloc;
            map_put(cx, &self->tenant_of, s->alloc, tenant);
            PUSH(cx, &self->tenants, tenant);
        }
        tenant->loops_around = self->open.count;
        rewrite_stmt(rw, s->body);
        return s;
    }
    Span *span = NEW(cx, Span);
    span->start = span->end = self->now++;
    PUSH(cx, &self->open, span);
    if (s->kind == STMT_FOR || s->kind == STMT_WHILE) {
        rewrite_children(rw, s);
        span->end = self->now++;
        self->open.count--;
        return s;
    }
    rewrite_header(rw, s);
    self->open.count--;
    Stmts children = s->kind == STMT_SEQ ? s->seq : (Stmts){0};
    EACH (child, children)
        rewrite_stmt(rw, *child);
    rewrite_stmt(rw, s->body);
    if (s->kind == STMT_IF)
        rewrite_stmt(rw, s->branch.otherwise);
    return s;
}

static void measure(Kernel *k, Tenant *tenant)
{
    Ctx *cx = k->cx;
    tenant->life = (Span){INT32_MAX, 0};
    EACH (use, tenant->uses)
        tenant->life =
            (Span){(int)min_i64(tenant->life.start, (*use)->start), (int)max_i64(tenant->life.end, (*use)->end)};
    Expr bytes = mul(cx, buffer_span(cx, tenant->buffer), element_bytes(tenant->buffer->type));
    if (is_int(bytes) && bytes->integer > INT32_MAX)
        fail(cx, tenant->buffer->loc, "too much shared memory: '%s' needs %" PRId64 " bytes, but %s allows %d",
             tenant->buffer->name, bytes->integer, k->target->name, k->target->max_shared_bytes);
    tenant->bytes = simplify(k->an, rounded_up(cx, bytes, WIDEST_ALIGNMENT));
}

/* Constant sizes first, largest first. */
static int compare_tenants(const void *first, const void *second)
{
    const Tenant *a = *(Tenant *const *)first, *b = *(Tenant *const *)second;
    int64_t a_bytes = is_int(a->bytes) ? a->bytes->integer : -1;
    int64_t b_bytes = is_int(b->bytes) ? b->bytes->integer : -1;
    if (a_bytes != b_bytes)
        return a_bytes > b_bytes ? -1 : 1;
    return a->buffer->id < b->buffer->id ? -1 : 1;
}

static int64_t lowest_free_offset(Tenant *const *placed, int count, const Tenant *tenant)
{
    int64_t offset = 0;
    for (int i = 0; i < count; i++) {
        const Tenant *other = placed[i];
        int64_t end = other->offset + other->bytes->integer;
        bool live_together = other->life.start <= tenant->life.end && tenant->life.start <= other->life.end;
        if (live_together && offset < end && other->offset < offset + tenant->bytes->integer) {
            offset = end;
            i = -1;
        }
    }
    return offset;
}

Stmt place_shared(Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Timeline self = {.rw = {cx, .stmt = time_stmt, .buffer = note_use}};
    rewrite_stmt(&self.rw, body);
    EACH (tenant, self.tenants)
        measure(k, *tenant);
    if (self.tenants.count)
        qsort((void *)self.tenants.at, (size_t)self.tenants.count, sizeof(Tenant *), compare_tenants);

    Map placed = {0};
    Expr total = index_constant(cx, 0);
    for (int i = 0; i < self.tenants.count; i++) {
        Tenant *tenant = self.tenants.at[i];
        struct BufferNode node = *tenant->buffer;
        node.offset = total;
        if (is_int(tenant->bytes)) {
            tenant->offset = lowest_free_offset(self.tenants.at, i, tenant);
            node.offset = index_constant(cx, tenant->offset);
            total = maximum(cx, total, add(cx, node.offset, tenant->bytes));
        } else {
            total = simplify(k->an, add(cx, total, tenant->bytes));
        }
        map_put(cx, &placed, tenant->buffer, new_buffer(cx, node));
    }
    int64_t needed = bounds(k->an, total).low;
    k->lacks_shared_memory = needed > k->target->max_shared_bytes;
    if (k->lacks_shared_memory)
        fail(cx, self.tenants.at[0]->buffer->loc,
             "too much shared memory: a block needs %" PRId64 " bytes, but %s allows %d; the "
             "largest buffer is '%s'",
             needed, k->target->name, k->target->max_shared_bytes, self.tenants.at[0]->buffer->name);
    k->shared_bytes = total;
    return replace_buffers(cx, body, &placed);
}
