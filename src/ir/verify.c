#include "ir/verify.h"

#include "base/integer.h"
#include "base/plan.h"
#include "ir/walk.h"

/* Reasoning about the indices of a nest takes time that grows faster than its depth. */
enum { MAX_NESTED_LOOPS = 48 };
/* A name can stand for a large expression many times, and every pass walks each use. */
enum { MAX_WRITTEN_OUT_TERMS = 1 << 22 };
/* What is known of their sizes is searched one fact after another. */
enum { MAX_PARAMS = 4096 };

/* What is around a statement. */
typedef struct {
    Stmt kernel, tile; /* the innermost TILE_COPY or TILE_MMA */
    bool in_ring, in_init;
    int loops; /* that may run more than once */
} Surroundings;

typedef struct {
    Ctx *cx;
    Form form;
    Loc loc;
    Surroundings around;
    int64_t terms;
    Map scope; /* a variable or buffer to the statement that binds it, or else to the verifier */
} Verifier;

#define REQUIRE(v, condition, ...)                \
    do {                                          \
        if (!(condition))                         \
            fail((v)->cx, (v)->loc, __VA_ARGS__); \
    } while (0)

static void enter(Verifier *v, const void *thing, const char *name, const void *binder)
{
    REQUIRE(v, !map_get(&v->scope, thing), "'%s' is bound again inside its own scope", name);
    map_put(v->cx, &v->scope, thing, binder);
}

static void enter_var(Verifier *v, Expr var, const void *binder)
{
    REQUIRE(v, var->op == OP_VAR, "only a variable can be bound");
    enter(v, var, var->name, binder);
}

static void leave(Verifier *v, const void *thing)
{
    map_put(v->cx, &v->scope, thing, NULL);
}

static void check_in_scope(Verifier *v, const void *thing, const char *name)
{
    if (map_get(&v->scope, thing))
        return;
    REQUIRE(v, !v->around.in_init, "T.init cannot use '%s': it sees only the iterators and what is around the block",
            name);
    REQUIRE(v, !v->around.kernel, "'%s' is neither bound in the kernel nor one of its arguments", name);
    fail(v->cx, v->loc,
         "'%s' has no value here: no parameter's shape, loop or earlier statement around this gives it one", name);
}

/* Expressions */

static void check_expr(Verifier *v, Expr e);

static void check_exprs(Verifier *v, Exprs list)
{
    EACH (e, list)
        check_expr(v, *e);
}

static void check_flat_access(Verifier *v, Buffer buffer, Exprs indices)
{
    REQUIRE(v, indices.count == 1 && buffer->strides.count == 0, "'%s' is not flat", buffer->name);
    Expr index = indices.at[0];
    int lanes = index->type.lanes;
    REQUIRE(v, is_signed(index->type), "an index of '%s' is not signed", buffer->name);
    REQUIRE(v, lanes == 1 || (index->op == OP_RAMP && equals_int(index->args[1], 1)),
            "a vector index of '%s' is not a Ramp of stride 1", buffer->name);
    REQUIRE(v,
            buffer->scope == SCOPE_LOCAL ||
                (is_power_of_two(lanes) && lanes * element_bytes(buffer->type) <= VECTOR_BYTES),
            "%d elements of '%s' cannot be accessed at once", lanes, buffer->name);
}

static void check_access(Verifier *v, Buffer buffer, Exprs indices)
{
    check_in_scope(v, buffer, buffer->name);
    if (v->form != FORM_THREAD)
        return;
    REQUIRE(v, v->around.kernel, "'%s' is accessed outside any kernel, where the host cannot reach it", buffer->name);
    check_flat_access(v, buffer, indices);
}

static void check_expr(Verifier *v, Expr e)
{
    v->terms++;
    REQUIRE(v, v->form != FORM_BLOCK || v->terms <= MAX_WRITTEN_OUT_TERMS,
            "the function is too large: with its names written out it has more than %d terms", MAX_WRITTEN_OUT_TERMS);
    if (e->op == OP_VAR)
        check_in_scope(v, e, e->name);
    else if (e->op == OP_LOAD || e->op == OP_ADDRESS)
        check_access(v, e->buffer, operands_of(e));
    REQUIRE(v, v->form != FORM_BLOCK || (e->op != OP_MACHINE && e->op != OP_ADDRESS && e->op != OP_SHUFFLE_XOR),
            "%s occurs only in lowered code", e->op == OP_ADDRESS ? "a pointer as a value" : op_info(e->op)->name);
    REQUIRE(v, v->form != FORM_THREAD || e->op != OP_DOT4, "a dot product was not lowered");
    for (int i = 0; i < e->count; i++)
        check_expr(v, e->args[i]);
}

static void check_regions(Verifier *v, Regions regions)
{
    EACH (region, regions) {
        check_in_scope(v, region->buffer, region->buffer->name);
        REQUIRE(v, region->ranges.count == region->buffer->shape.count, "a region of '%s' has the wrong rank",
                region->buffer->name);
        EACH (range, region->ranges) {
            check_expr(v, range->min);
            check_expr(v, range->extent);
        }
    }
}

static void enter_buffer(Verifier *v, Buffer buffer, const void *binder)
{
    check_exprs(v, buffer->shape);
    check_exprs(v, buffer->strides);
    if (buffer->offset)
        check_expr(v, buffer->offset);
    enter(v, buffer, buffer->name, binder);
}

/* Statements */

static const char *stmt_name(StmtKind kind)
{
    static const char *const names[] = {
        [STMT_SEQ] = "a sequence",     [STMT_FOR] = "a loop",
        [STMT_WHILE] = "a while loop", [STMT_IF] = "a branch",
        [STMT_LET] = "a binding",      [STMT_ALLOC] = "an allocation",
        [STMT_STORE] = "a store",      [STMT_EVAL] = "a machine operation",
        [STMT_BLOCK] = "a block",      [STMT_TILE] = "a tile op",
        [STMT_REDUCE] = "a reduction", [STMT_RING] = "a commit or wait",
        [STMT_BARRIER] = "a barrier",  [STMT_KERNEL] = "a T.kernel",
    };
    return names[kind];
}

#define BIT(kind) (1U << STMT_##kind)

enum {
    CONTROL_KINDS = BIT(SEQ) | BIT(FOR) | BIT(IF),
    TILE_KINDS = CONTROL_KINDS | BIT(LET) | BIT(STORE),
    HOST_KINDS = CONTROL_KINDS | BIT(ALLOC) | BIT(KERNEL),
    KERNEL_KINDS = TILE_KINDS | BIT(WHILE) | BIT(ALLOC) | BIT(EVAL) | BIT(BARRIER),
};

bool may_stand_in_tile(StmtKind kind)
{
    return 1U << kind & TILE_KINDS;
}

static void check_kind(Verifier *v, StmtKind kind)
{
    const unsigned bit = 1U << kind;
    const char *name = stmt_name(kind);
    REQUIRE(v, !v->around.tile || may_stand_in_tile(kind),
            "a tile copy or mma holds only loops, guards and stores, not %s", name);
    if (v->form == FORM_BLOCK)
        REQUIRE(v, !(bit & (BIT(KERNEL) | BIT(EVAL) | BIT(RING))), "%s occurs only in lowered code", name);
    else if (v->form == FORM_LOOPS)
        REQUIRE(v, kind != STMT_BLOCK, "a block was not lowered");
    else if (v->around.kernel)
        REQUIRE(v, bit & KERNEL_KINDS, "%s cannot stand in a finished kernel", name);
    else
        REQUIRE(v, bit & HOST_KINDS, "%s cannot stand outside a kernel", name);
}

static void check_stmt(Verifier *v, Stmt s);

static void enter_loop(Verifier *v, Stmt s)
{
    check_expr(v, s->loop.min);
    check_expr(v, s->loop.extent);
    enter_var(v, s->loop.var, s);
}

static void check_loop(Verifier *v, Stmt s)
{
    REQUIRE(v, v->form != FORM_THREAD || s->loop.kind == LOOP_SERIAL, "the loop over '%s' is not serial",
            s->loop.var->name);
    v->around.loops += !equals_int(s->loop.extent, 1);
    REQUIRE(v, v->form != FORM_BLOCK || v->around.loops <= MAX_NESTED_LOOPS,
            "loops are nested more than %d deep, not counting those of extent 1", MAX_NESTED_LOOPS);
    enter_loop(v, s);
    v->around.in_ring |= s->loop.kind == LOOP_RING;
    check_stmt(v, s->body);
    leave(v, s->loop.var);
}

static void check_let(Verifier *v, Stmt s)
{
    check_expr(v, s->let.value);
    enter_var(v, s->let.var, s);
    /* Like a loop counter that starts from data, a kernel's index may be read, and then is taken not to overflow. */
    bool is_index = v->around.kernel && is_signed(s->let.var->type);
    REQUIRE(v, s->let.var->is_data || !s->let.value->is_data || is_index, "'%s' holds data, but is not a data variable",
            s->let.var->name);
    check_stmt(v, s->body);
    leave(v, s->let.var);
}

static void check_alloc(Verifier *v, Stmt s)
{
    Buffer buffer = s->alloc;
    if (v->form == FORM_THREAD && v->around.kernel)
        REQUIRE(v, buffer->scope == SCOPE_LOCAL && buffer->shape.count == 1 && is_int(buffer->shape.at[0]),
                "'%s' is allocated in a kernel, so it must be local, flat and of constant size", buffer->name);
    else if (v->form == FORM_THREAD)
        REQUIRE(v, buffer->scope == SCOPE_GLOBAL, "'%s' is allocated outside any kernel, so it must be global",
                buffer->name);
    enter_buffer(v, buffer, s);
    check_stmt(v, s->body);
    leave(v, buffer);
}

static void check_block(Verifier *v, Stmt s)
{
    check_expr(v, s->block.predicate);
    EACH (iter, s->block.iters) {
        check_expr(v, iter->binding);
        REQUIRE(v, same_type(iter->var->type, iter->binding->type), "the iterator '%s' is %s, but is bound to %s",
                iter->var->name, type_name(iter->var->type).text, type_name(iter->binding->type).text);
    }
    EACH (iter, s->block.iters) {
        check_expr(v, iter->domain.min);
        check_expr(v, iter->domain.extent);
        enter_var(v, iter->var, s);
    }
    check_regions(v, s->block.reads);
    check_regions(v, s->block.writes);
    if (s->block.init) {
        Surroundings around = v->around;
        v->around.in_init = true;
        check_stmt(v, s->block.init);
        v->around = around;
    }
    check_stmt(v, s->body);
    EACH (iter, s->block.iters)
        leave(v, iter->var);
}

static void check_tile(Verifier *v, Stmt s)
{
    REQUIRE(v, s->tile.op != TILE_STAGE || v->around.in_ring || v->form != FORM_BLOCK,
            "T.tile.stage belongs inside a T.tile.ring");
    if (is_copy_or_mma(s))
        v->around.tile = s;
    check_stmt(v, s->body);
}

static void check_reducer(Verifier *v, Stmt s)
{
    const Reducer *reducer = s->reduce.reducer;
    int count = s->reduce.values.count;
    REQUIRE(v, reducer->left.count == count && reducer->right.count == count && reducer->results.count == count,
            "the reducer does not combine %d values", count);
    for (int i = 0; i < count; i++) {
        DType type = s->reduce.values.at[i]->type;
        REQUIRE(v,
                same_type(reducer->left.at[i]->type, type) && same_type(reducer->right.at[i]->type, type) &&
                    same_type(reducer->results.at[i]->type, type),
                "the reducer does not combine the %s of '%s'", type_name(type).text, s->reduce.values.at[i]->name);
        enter_var(v, reducer->left.at[i], s);
        enter_var(v, reducer->right.at[i], s);
    }
    check_exprs(v, reducer->results);
    for (int i = 0; i < count; i++) {
        leave(v, reducer->left.at[i]);
        leave(v, reducer->right.at[i]);
    }
}

static void check_reduce(Verifier *v, Stmt s)
{
    EACH (value, s->reduce.values) {
        check_in_scope(v, *value, (*value)->name);
        REQUIRE(v, (*value)->scope == SCOPE_LOCAL && (*value)->shape.count == 0,
                "'%s' is reduced across threads, so it must be local and have no dimensions", (*value)->name);
    }
    check_exprs(v, s->reduce.over);
    EACH (var, s->reduce.over) {
        const void *binder = map_get(&v->scope, *var);
        Stmt loop = binder;
        REQUIRE(v,
                binder && binder != v && is_bound_loop(loop) && loop->loop.axis >= AXIS_THREAD_X &&
                    loop->loop.axis <= AXIS_THREAD_Z,
                "a reduction across threads runs over variables of loops bound to threadIdx");
    }
    check_reducer(v, s);
}

/* Gives what is inside the loops that stand for the grid. */
static Stmt enter_launch_loops(Verifier *v, Stmt s)
{
    for (unsigned axes = 0; is_bound_loop(s); s = s->body) {
        v->loc = s->loc;
        REQUIRE(v, s->loop.axis <= AXIS_THREAD_Z && !(axes >> s->loop.axis & 1U), "a loop on %s was not lowered",
                axis_name(s->loop.axis));
        axes |= 1U << s->loop.axis;
        enter_loop(v, s);
    }
    return s;
}

static void check_map(Verifier *v, Stmt kernel, const KernelMap *map)
{
    int rank = map->extents.count;
    REQUIRE(v, has_buffer(kernel->kernel.buffers, map->buffer),
            "the kernel has a tensor map of '%s', but not that buffer", map->buffer->name);
    REQUIRE(v, rank >= 1 && rank <= MAX_TENSOR_RANK && map->box.count == rank && map->pitches.count == rank - 1,
            "a tensor map has 1 to %d extents, as many sides to its box, and one pitch less", MAX_TENSOR_RANK);
    EACH (side, map->box)
        REQUIRE(v, is_int(*side), "a tensor map's box must be constant");
    check_expr(v, map->offset);
    check_exprs(v, map->extents);
    check_exprs(v, map->pitches);
}

static void check_kernel(Verifier *v, Stmt s)
{
    REQUIRE(v, !v->around.kernel, "a kernel cannot hold another");
    Verifier *inner = NEW(v->cx, Verifier);
    *inner = (Verifier){.cx = v->cx, .form = v->form, .loc = v->loc, .around.kernel = s};
    if (s->kernel.shared_bytes)
        check_expr(v, s->kernel.shared_bytes);
    check_exprs(v, s->kernel.scalars);
    EACH (var, s->kernel.scalars)
        enter_var(inner, *var, inner);
    EACH (map, s->kernel.maps) {
        check_map(v, s, map);
        enter_var(inner, map->var, inner);
    }
    EACH (buffer, s->kernel.buffers) {
        check_in_scope(v, *buffer, (*buffer)->name);
        REQUIRE(v, (*buffer)->scope == SCOPE_GLOBAL, "the kernel's argument '%s' is not global", (*buffer)->name);
        enter(inner, *buffer, (*buffer)->name, s);
    }
    EACH (buffer, s->kernel.shared) {
        REQUIRE(v, (*buffer)->scope == SCOPE_SHARED && ((*buffer)->offset || v->form != FORM_THREAD),
                "the kernel's buffer '%s' must be shared and have an offset", (*buffer)->name);
        if ((*buffer)->offset)
            check_expr(inner, (*buffer)->offset);
        enter(inner, *buffer, (*buffer)->name, s);
    }
    check_stmt(inner, v->form == FORM_THREAD ? enter_launch_loops(inner, s->body) : s->body);
}

static void check_stmt(Verifier *v, Stmt s)
{
    Surroundings around = v->around;
    v->loc = s->loc;
    check_kind(v, s->kind);
    switch (s->kind) {
    case STMT_SEQ:
        EACH (child, s->seq)
            check_stmt(v, *child);
        break;
    case STMT_FOR: check_loop(v, s); break;
    case STMT_WHILE:
    case STMT_IF:
        check_expr(v, s->branch.condition);
        check_stmt(v, s->body);
        if (s->branch.otherwise)
            check_stmt(v, s->branch.otherwise);
        break;
    case STMT_LET: check_let(v, s); break;
    case STMT_ALLOC: check_alloc(v, s); break;
    case STMT_STORE:
        check_access(v, s->store.buffer, s->store.indices);
        check_exprs(v, s->store.indices);
        check_expr(v, s->store.value);
        break;
    case STMT_EVAL:
        REQUIRE(v, s->eval->op == OP_MACHINE, "only a machine operation can be evaluated for its effect");
        check_expr(v, s->eval);
        break;
    case STMT_BLOCK: check_block(v, s); break;
    case STMT_TILE: check_tile(v, s); break;
    case STMT_REDUCE: check_reduce(v, s); break;
    case STMT_RING: check_regions(v, s->ring.completed); break;
    case STMT_BARRIER: break;
    case STMT_KERNEL: check_kernel(v, s); break;
    }
    v->around = around;
}

/* The signature */

/* A call finds a symbol's value where it stands alone in a shape or in strides; sums and products are only checked. */
static void check_determined(Verifier *v, const Func *func)
{
    Map stands_alone = {0};
    EACH (param, func->params) {
        if (!param->buffer)
            continue;
        EACH (extent, param->buffer->shape)
            map_put(v->cx, &stands_alone, *extent, *extent);
        EACH (stride, param->buffer->strides)
            map_put(v->cx, &stands_alone, *stride, *stride);
    }
    EACH (at, func->symbols) {
        Expr symbol = *at;
        REQUIRE(v, is_integer(symbol->type) && symbol->type.lanes == 1, "the size '%s' must be an integer",
                symbol->name);
        REQUIRE(v, map_get(&stands_alone, symbol),
                "the arguments do not determine '%s': it must stand alone as an extent or a stride of some parameter, "
                "or be a scalar parameter",
                symbol->name);
    }
}

static void enter_parameter(Verifier *v, Buffer buffer)
{
    REQUIRE(v, buffer->scope == SCOPE_GLOBAL, "the parameter '%s' must be in global memory, not \"%s\"", buffer->name,
            scope_name(buffer->scope));
    for (int i = 0; i < buffer->shape.count; i++)
        REQUIRE(v, !buffer->shape.at[i]->is_data && !(buffer->strides.count && buffer->strides.at[i]->is_data),
                "the shape and strides of the parameter '%s' cannot depend on data", buffer->name);
    enter_buffer(v, buffer, v);
}

void verify(Ctx *cx, const Func *func, Form form)
{
    Verifier v = {.cx = cx, .form = form, .loc = func->loc};
    REQUIRE(&v, form != FORM_BLOCK || func->params.count <= MAX_PARAMS, "a function has at most %d parameters",
            MAX_PARAMS);
    EACH (symbol, func->symbols)
        enter_var(&v, *symbol, &v);
    if (form == FORM_BLOCK)
        check_determined(&v, func);
    EACH (param, func->params)
        if (param->var)
            enter_var(&v, param->var, &v);
    EACH (param, func->params)
        if (param->buffer) {
            v.loc = param->buffer->loc.line ? param->buffer->loc : func->loc;
            enter_parameter(&v, param->buffer);
        }
    check_stmt(&v, func->body);
}
