#include "ir/eval/plain.h"

#include "base/integer.h"
#include "ir/eval/ranges.h"
#include "ir/walk.h"

bool is_thread_loop(Stmt s)
{
    return is_bound_loop(s) && s->loop.axis >= AXIS_THREAD_X;
}

bool reduces_over(Stmt s, Expr var)
{
    if (s->kind == STMT_BLOCK)
        EACH (iter, s->block.iters)
            if (iter->kind == ITER_REDUCE && uses_var(iter->binding, var))
                return true;
    return false;
}

int64_t element_count(Buffer buffer)
{
    int64_t count = 1;
    EACH (extent, buffer->shape)
        count *= (*extent)->integer;
    return count;
}

void split_offset(Buffer buffer, int64_t offset, int64_t *indices)
{
    for (int d = buffer->shape.count - 1; d >= 0; d--) {
        indices[d] = offset % buffer->shape.at[d]->integer;
        offset /= buffer->shape.at[d]->integer;
    }
}

typedef struct {
    Ctx *cx;
    Plain plain;
    Map lanes;   /* variable to an array of what each of its lanes stands for */
    Map buffers; /* to their plain counterparts */
    Expr axis_vars[AXIS_COUNT];
} Restater;

static Expr lane_of(Restater *self, Expr e, int lane);

static void bind(Restater *self, Expr var, Expr value)
{
    map_put(self->cx, &self->lanes, var, (const void *)EXPRS(self->cx, value).at);
}

static Expr new_input(Restater *self, DType type, Value value)
{
    Expr var = new_var(self->cx, "input", type);
    PUSH(self->cx, &self->plain.inputs, (Input){var, value, 0});
    return var;
}

static Exprs lane_of_each(Restater *self, Exprs list, int lane)
{
    Exprs result = {0};
    EACH (item, list)
        PUSH(self->cx, &result, lane_of(self, *item, (*item)->type.lanes > 1 ? lane : 0));
    return result;
}

static DType word_type(int bytes)
{
    return bytes == 1 ? TYPE(U8) : bytes == 2 ? TYPE(U16) : bytes == 4 ? TYPE(U32) : TYPE(U64);
}

/* Lanes lie in memory order, the lowest byte first. */
static Expr reinterpreted_lane(Restater *self, Expr e, int lane)
{
    Ctx *cx = self->cx;
    int from = element_bytes(e->args[0]->type), to = element_bytes(e->type);
    Expr word = constant(cx, word_type(to), 0);
    for (int byte = lane * to; byte < (lane + 1) * to; byte += from) {
        Expr part = reinterpret(cx, word_type(from), lane_of(self, e->args[0], byte / from));
        part = cast(cx, word->type, byte % from ? binary(cx, OP_SHR, part, (int64_t)(byte % from) * 8) : part);
        word = byte % to ? binary(cx, OP_BIT_OR, word, binary(cx, OP_SHL, part, (int64_t)(byte % to) * 8)) : part;
    }
    return reinterpret(cx, with_lanes(e->type, 1), word);
}

static Expr dot_product(Restater *self, Expr e)
{
    Expr sum = lane_of(self, e->args[2], 0);
    for (int lane = 0; lane < 4; lane++) {
        Expr a = cast(self->cx, e->type, lane_of(self, e->args[0], lane));
        Expr b = cast(self->cx, e->type, lane_of(self, e->args[1], lane));
        sum = add(self->cx, sum, mul(self->cx, a, b));
    }
    return sum;
}

static Buffer counterpart(const Restater *self, Buffer buffer)
{
    Buffer plain = map_get(&self->buffers, buffer);
    if (!plain)
        fail(self->cx, self->cx->here, "'%s' is used outside of its allocation", buffer->name);
    return plain;
}

static Expr lane_of(Restater *self, Expr e, int lane)
{
    Ctx *cx = self->cx;
    switch (e->op) {
    case OP_VAR: {
        const Expr *lanes = (const Expr *)map_get(&self->lanes, e);
        if (!lanes)
            fail(cx, cx->here, "'%s' has no value here", e->name);
        return lanes[lane];
    }
    case OP_LOAD: return load(cx, counterpart(self, e->buffer), lane_of_each(self, operands_of(e), lane));
    case OP_RAMP: {
        Expr base = lane_of(self, e->args[0], 0);
        return add(cx, base, mul(cx, lane_of(self, e->args[1], 0), lane));
    }
    case OP_BROADCAST: return lane_of(self, e->args[0], 0);
    case OP_SLICE: return lane_of(self, e->args[0], (int)e->integer + lane);
    case OP_CONCAT: {
        const Expr *part = e->args;
        for (; lane >= (*part)->type.lanes; part++)
            lane -= (*part)->type.lanes;
        return lane_of(self, *part, lane);
    }
    case OP_REINTERPRET: return reinterpreted_lane(self, e, lane);
    case OP_DOT4: return dot_product(self, e);
    default: {
        Expr result = with_operands(cx, e, lane_of_each(self, operands_of(e), lane).at);
        return result->op == OP_FLOAT && e->op == OP_CAST ? new_input(self, result->type, result->value) : result;
    }
    }
}

static Buffer restate_buffer(Restater *self, Buffer buffer)
{
    struct BufferNode plain = *buffer;
    plain.shape = plain.strides = (Exprs){0};
    EACH (extent, buffer->shape) {
        Expr size = lane_of(self, *extent, 0);
        int64_t largest = interval_of(&self->plain.ranges, size).high;
        if (!is_int(size) && largest == interval_of_type(size->type).high)
            fail(self->cx, buffer->loc, CANNOT_JUDGE "the size of '%s' has no bound", buffer->name);
        PUSH(self->cx, &plain.shape, index_constant(self->cx, largest));
    }
    Buffer result = new_buffer(self->cx, plain);
    map_put(self->cx, &self->buffers, buffer, result);
    return result;
}

/* Values that are computed once, ahead of a statement. */
typedef struct {
    Exprs vars, values;
} Lets;

/* Index arithmetic needs no name, and is easier to analyze without one. */
static Expr named(Restater *self, Lets *lets, const char *name, Expr value)
{
    if (value->count == 0 && value->op != OP_LOAD)
        return value;
    if (!value->is_data && !is_float(value->type))
        return value;
    PUSH(self->cx, &lets->vars, new_data_var(self->cx, name, value->type));
    PUSH(self->cx, &lets->values, value);
    return LAST(lets->vars);
}

static Stmt under_lets(Ctx *cx, Lets lets, Stmt body)
{
    for (int i = lets.vars.count - 1; i >= 0; i--)
        body = let(cx, lets.vars.at[i], lets.values.at[i], body);
    return body;
}

static void bind_lanes(Restater *self, Lets *lets, Expr var, Expr value)
{
    Exprs lanes = {0};
    for (int lane = 0; lane < var->type.lanes; lane++)
        PUSH(self->cx, &lanes,
             named(self, lets, var->name, cast(self->cx, with_lanes(var->type, 1), lane_of(self, value, lane))));
    map_put(self->cx, &self->lanes, var, (const void *)lanes.at);
}

static Stmt restate(Restater *self, Stmt s);

/* All lanes are computed before any is stored. */
static Stmt restate_store(Restater *self, Stmt s)
{
    Lets lets = {0};
    Stmts stores = {0};
    int lanes = s->store.value->type.lanes;
    for (int lane = 0; lane < lanes; lane++) {
        Expr value = lane_of(self, s->store.value, lane);
        Exprs indices = lane_of_each(self, s->store.indices, lane);
        if (lanes > 1) {
            value = named(self, &lets, "lane", value);
            EACH (index, indices)
                *index = named(self, &lets, "index", *index);
        }
        PUSH(self->cx, &stores, store(self->cx, counterpart(self, s->store.buffer), indices, value));
    }
    return under_lets(self->cx, lets, seq(self->cx, stores));
}

static Stmt restate_loop(Restater *self, Stmt s)
{
    Ctx *cx = self->cx;
    Lets lets = {0};
    Expr min = named(self, &lets, "min", lane_of(self, s->loop.min, 0));
    Expr extent = lane_of(self, s->loop.extent, 0);
    if (is_int(extent) && extent->integer <= 0)
        return nothing(cx);

    Expr outer = is_bound_loop(s) ? self->axis_vars[s->loop.axis] : NULL;
    Expr var = outer ? outer : new_var(cx, s->loop.var->name, s->loop.var->type);
    int64_t last = max_i64(interval_of(&self->plain.ranges, extent).high, 1) - 1;
    if (outer && is_grid_loop(s) && is_int(extent) && last > interval_of(&self->plain.ranges, outer).high)
        fail(cx, s->loc,
             "this loop has no serial meaning: it is longer than the loop around it that is also bound to %s",
             axis_name(s->loop.axis));
    set_range(cx, &self->plain.ranges, var,
              (Interval){0, outer ? max_i64(last, interval_of(&self->plain.ranges, var).high) : last});
    bool runs_once = equals_int(extent, 1);
    bind(self, s->loop.var, runs_once ? min : add(cx, min, cast(cx, min->type, var)));
    if (is_bound_loop(s) && !(runs_once && is_grid_loop(s)))
        self->axis_vars[s->loop.axis] = var;
    Stmt body = restate(self, s->body);
    if (is_bound_loop(s))
        self->axis_vars[s->loop.axis] = outer;

    if (outer && is_grid_loop(s))
        body = guarded(cx, less(cx, var, extent), body);
    else if (is_bound_loop(s))
        body = bound_loop(cx, s->loop.axis, var, extent, body);
    else if (!runs_once)
        body = for_loop(cx, LOOP_SERIAL, var, extent, body);
    return under_lets(cx, lets, body);
}

static Stmt restate_block(Restater *self, Stmt s)
{
    Ctx *cx = self->cx;
    Lets lets = {0};
    BlockIters reductions = {0};
    Expr predicate = lane_of(self, s->block.predicate, 0), is_first = boolean(cx, true);
    EACH (iter, s->block.iters) {
        bind_lanes(self, &lets, iter->var, iter->binding);
        if (iter->kind != ITER_REDUCE)
            continue;
        Expr binding = lane_of(self, iter->var, 0), min = lane_of(self, iter->domain.min, 0);
        is_first = both(cx, is_first, equal(cx, binding, min));
        PUSH(cx, &reductions, (BlockIter){ITER_REDUCE, iter->var, {min, min}, binding});
    }
    Stmt init = s->block.init ? guarded(cx, is_first, restate(self, s->block.init)) : NULL;
    Stmt body = SEQ(cx, init, restate(self, s->body));
    if (reductions.count)
        body = make_stmt(cx, (struct StmtNode){.kind = STMT_BLOCK,
                                               .body = body,
                                               .block = {s->block.name, reductions, .predicate = boolean(cx, true)}});
    return guarded(cx, predicate, under_lets(cx, lets, body));
}

static Stmt restate_by_kind(Restater *self, Stmt s)
{
    Ctx *cx = self->cx;
    switch (s->kind) {
    case STMT_SEQ: {
        Stmts items = {0};
        EACH (child, s->seq)
            PUSH(cx, &items, restate(self, *child));
        return seq(cx, items);
    }
    case STMT_FOR: return restate_loop(self, s);
    case STMT_WHILE: {
        struct StmtNode loop = *s;
        loop.branch.condition = lane_of(self, s->branch.condition, 0);
        loop.body = restate(self, s->body);
        return make_stmt(cx, loop);
    }
    case STMT_IF: {
        Expr condition = lane_of(self, s->branch.condition, 0);
        Stmt body = restate(self, s->body);
        return if_else(cx, condition, body, s->branch.otherwise ? restate(self, s->branch.otherwise) : NULL);
    }
    case STMT_LET: {
        Lets lets = {0};
        bind_lanes(self, &lets, s->let.var, s->let.value);
        return under_lets(cx, lets, restate(self, s->body));
    }
    case STMT_ALLOC: {
        Buffer buffer = restate_buffer(self, s->alloc);
        return allocate(cx, buffer, restate(self, s->body));
    }
    case STMT_STORE: return restate_store(self, s);
    case STMT_BLOCK: return restate_block(self, s);
    case STMT_TILE:
        if (is_copy_or_mma(s))
            return tile(cx, s->tile.op, s->tile.group, restate(self, s->body));
        return restate(self, s->body);
    default: return nothing(cx); /* the threads' own operations, which why_no_serial_meaning reports */
    }
}

static Stmt restate(Restater *self, Stmt s)
{
    Loc outer = self->cx->here;
    self->cx->here = s->loc;
    Stmt result = restate_by_kind(self, s);
    self->cx->here = outer;
    return result;
}

static const int64_t *declared_strides(Restater *self, Buffer buffer)
{
    if (!buffer || !buffer->strides.count)
        return NULL;
    int64_t *strides = NEW_ARRAY(self->cx, int64_t, buffer->strides.count);
    for (int d = 0; d < buffer->strides.count; d++)
        strides[d] = interval_of(&self->plain.ranges, lane_of(self, buffer->strides.at[d], 0)).high;
    return strides;
}

Plain make_plain(Ctx *cx, const Func *func, Call call)
{
    Restater self = {.cx = cx};
    for (int i = 0; i < func->symbols.count; i++)
        bind(&self, func->symbols.at[i], constant(cx, func->symbols.at[i]->type, call.symbols[i]));
    for (int i = 0; i < func->params.count; i++) {
        Expr var = func->params.at[i].var;
        if (var && is_float(var->type))
            bind(&self, var, new_input(&self, var->type, cast_value(var->type, TYPE(F64), call.scalars[i])));
        else if (var && type_kind(var->type) != KIND_NONE)
            bind(&self, var, value_constant(cx, var->type, call.scalars[i]));
    }
    EACH (param, func->params) {
        PUSH(cx, &self.plain.params, param->buffer ? restate_buffer(&self, param->buffer) : NULL);
        PUSH(cx, &self.plain.strides, declared_strides(&self, param->buffer));
    }
    Stmt body = restate(&self, func->body);
    self.plain.body = body;
    return self.plain;
}
