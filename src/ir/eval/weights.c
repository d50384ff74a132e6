/* Tells attention's weights from other numbers by where they come from: they are exponentials of something that the
 * maximum of sums of products went into. It shares nothing with the planner, which it judges. */
#include "ir/eval/machine.h"
#include "ir/walk.h"

typedef enum { PLAIN, SCORE, PEAK, WEIGHT, ORIGIN_COUNT } Origin;

typedef struct {
    Rewriter rw;
    Machine *m;
    Stmts stores;
    Expr test;                 /* of the innermost `if`; may be NULL */
    Map origins[ORIGIN_COUNT]; /* the buffers and variables that hold each */
} Tracer;

static bool is_half(DType type)
{
    return is_float(type) && element_bytes(type) == 2;
}

static Origin origin_of(const Tracer *self, Expr e)
{
    Origin origin = PLAIN;
    if (!e->is_data)
        return origin;
    if (e->op == OP_LOAD || e->op == OP_VAR) {
        for (Origin held = SCORE; held < ORIGIN_COUNT; held++)
            origin = map_get(&self->origins[held], e->op == OP_LOAD ? (const void *)e->buffer : e) ? held : origin;
        return origin;
    }
    for (int i = 0; i < e->count; i++) {
        Origin operand = origin_of(self, e->args[i]);
        origin = operand > origin ? operand : origin;
    }
    return origin == PEAK && (e->op == OP_EXP || e->op == OP_EXP2) ? WEIGHT : origin;
}

static void note_origin(Tracer *self, const void *holder, Origin origin)
{
    for (Origin held = SCORE; held < ORIGIN_COUNT; held++)
        map_put(self->rw.cx, &self->origins[held], holder, held == origin ? holder : NULL);
}

/* The first 16-bit part of `e` that reads one of the buffers; NULL if there is none. */
static Expr half_part(Expr e, Buffers buffers)
{
    if (!expr_reads_any(e, buffers))
        return NULL;
    Expr part = NULL;
    for (int i = 0; i < e->count && !part; i++)
        part = half_part(e->args[i], buffers);
    return part ? part : is_half(e->type) ? e : NULL;
}

/* Follows a sum through the elementwise steps after it. */
static DType result_type(const Tracer *self, Buffer sum)
{
    Buffers reached = {0};
    PUSH(self->rw.cx, &reached, sum);
    EACH (next, self->stores) {
        Stmt s = *next;
        Expr part = half_part(s->store.value, reached);
        if (part)
            return part->type;
        if (expr_reads_any(s->store.value, reached) && !added_term(self->m, s))
            add_buffer(self->rw.cx, &reached, s->store.buffer);
    }
    return sum->type;
}

static Expr uncertain(const Tracer *self, DType type, double value, double error)
{
    Input input = {new_data_var(self->rw.cx, "rounding", type), {.real = value}, error};
    PUSH(self->rw.cx, &self->m->plain.inputs, input);
    return input.var;
}

/* It keeps its value, since a device need not round it. */
static Expr with_rounding_error(const Tracer *self, Expr weight, DType type)
{
    Ctx *cx = self->rw.cx;
    Format format = format_of(type);
    Expr scaled = mul(cx, weight, uncertain(self, weight->type, 1, format.unit));
    return add(cx, scaled, uncertain(self, weight->type, 0, format.smallest));
}

/* The innermost product of a weight and something else that is loaded. */
static Expr with_rounded_weight(const Tracer *self, Expr e, DType type)
{
    Ctx *cx = self->rw.cx;
    if (e->op != OP_MUL && e->op != OP_DIV && e->op != OP_CAST && e->op != OP_SELECT)
        return e;
    Expr operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        operands[i] = with_rounded_weight(self, e->args[i], type);
    for (int i = 0; e->op == OP_MUL && e->count == 2 && i < 2; i++)
        if (operands[i] == e->args[i] && origin_of(self, e->args[i]) == WEIGHT && e->args[1 - i]->is_data &&
            origin_of(self, e->args[1 - i]) != WEIGHT)
            operands[i] = with_rounding_error(self, e->args[i], type);
    return with_operands(cx, e, operands);
}

/* By T.max, or by a comparison of what is there with what replaces it. */
static bool keeps_larger(const Tracer *self, Buffer buffer, Expr value)
{
    if (value->op == OP_MAX)
        return expr_reads(value, buffer);
    Expr test = value->op == OP_SELECT ? value->args[0] : self->test;
    return test && (test->op == OP_LT || test->op == OP_LE) && expr_reads(test, buffer) &&
           origin_of(self, test) == SCORE;
}

static Stmt trace_stmt(Rewriter *rw, Stmt s)
{
    Tracer *self = (Tracer *)rw;
    Ctx *cx = rw->cx;
    if (s->kind == STMT_LET)
        note_origin(self, s->let.var, origin_of(self, s->let.value));
    if (s->kind == STMT_IF) {
        Expr outer = self->test;
        self->test = s->branch.condition;
        s = rewrite_children(rw, s);
        self->test = outer;
        return s;
    }
    if (s->kind != STMT_STORE || !is_float(s->store.value->type))
        return rewrite_children(rw, s);
    Buffer buffer = s->store.buffer;
    Expr value = s->store.value, term = added_term(self->m, s);
    Origin origin = origin_of(self, term ? term : value);
    if (!term) {
        bool is_peak = origin == SCORE && keeps_larger(self, buffer, value);
        if (origin != PLAIN) /* a mask may overwrite some of the elements */
            note_origin(self, buffer, is_peak ? PEAK : origin);
        return s;
    }
    note_origin(self, buffer, origin == WEIGHT ? PLAIN : SCORE);
    DType type = origin == WEIGHT ? result_type(self, buffer) : TYPE(VOID);
    if (!is_half(type))
        return s;
    return store(cx, buffer, s->store.indices,
                 add(cx, load(cx, buffer, s->store.indices), with_rounded_weight(self, term, type)));
}

Stmt allow_rounded_weights(Machine *m, Stmt body)
{
    Tracer self = {{m->cx, .stmt = trace_stmt}, m, .stores = find_stmts(m->cx, body, STMT_STORE)};
    return rewrite_stmt(&self.rw, body);
}
