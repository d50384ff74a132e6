#include "ir/script/printer.h"
#include "ir/script/script.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { MAX_NAME_BYTES = 200 };

void put(Printer *p, const char *text)
{
    text_append(p->cx, &p->out, text, strlen(text));
}

void put_comma(Printer *p, int position)
{
    if (position > 0)
        put(p, ", ");
}

void put_string(Printer *p, const char *string)
{
    write_string(p->cx, &p->out, string);
}

const char *unused_name(Printer *p, const char *wish)
{
    char name[MAX_NAME_BYTES + 32] = "v";
    wish = wish ? wish : "";
    const char *end = wish + strlen(wish);
    int length = !*wish || is_digit(*wish);
    /* A long name is cut between characters. */
    for (; *wish && length < MAX_NAME_BYTES + (((unsigned char)*wish & 0xC0U) == 0x80 ? 3 : 0); wish++) {
        int skipped = lookalike_length(wish, end);
        name[length++] = (char)(is_name_byte(*wish) && !skipped ? *wish : '_');
        wish += skipped ? skipped - 1 : 0;
    }
    for (int suffix = 1;; suffix++) {
        const char *candidate = intern_name(p->cx, &p->names, name);
        if (!map_get(&p->bound.current, candidate) && !is_keyword(name) && !has_word("T range", name))
            return candidate;
        snprintf(name + length, sizeof(name) - (size_t)length, "_%d", suffix);
    }
}

const char *declare_name(Printer *p, const void *thing, const char *wish)
{
    const char *name = unused_name(p, wish);
    scoped_put(p->cx, &p->bound, thing, name);
    scoped_put(p->cx, &p->bound, name, thing);
    return name;
}

void put_name(Printer *p, const void *thing, const char *wish)
{
    const char *name = map_get(&p->bound.current, thing);
    if (!name) { /* bound outside what is printed, so it keeps its name to the end */
        name = unused_name(p, wish);
        map_put(p->cx, &p->bound.current, thing, name);
        map_put(p->cx, &p->bound.current, name, thing);
    }
    put(p, name);
}

static void put_constant(Printer *p, Expr e, DType implied)
{
    if (same_type(e->type, implied) && (implied.scalar == SCALAR_I32 || implied.scalar == SCALAR_I64)) {
        text_printf(p->cx, &p->out, "%" PRId64, e->integer);
        return;
    }
    text_printf(p->cx, &p->out, "T.%s(", scalar_name(e->type.scalar));
    if (e->op == OP_FLOAT && isfinite(e->real))
        write_real(p->cx, &p->out, e->type, e->real);
    else if (e->op == OP_FLOAT)
        text_printf(p->cx, &p->out, "\"%s%s\"", signbit(e->real) ? "-" : "", isnan(e->real) ? "nan" : "inf");
    else if (e->type.scalar == SCALAR_BOOL)
        put(p, e->integer ? "True" : "False");
    else if (is_signed(e->type))
        text_printf(p->cx, &p->out, "%" PRId64, e->integer);
    else
        text_printf(p->cx, &p->out, "%" PRIu64, (uint64_t)e->integer);
    put(p, ")");
}

static void put_term(Printer *p, Expr e, DType implied, Precedence weakest);

void put_implied(Printer *p, Expr e, DType implied)
{
    put_term(p, e, implied, BINDS_LAMBDA);
}

void put_expr(Printer *p, Expr e)
{
    put_implied(p, e, TYPE(I32));
}

void put_pair(Printer *p, Expr a, const char *separator, Expr b)
{
    put_implied(p, a, is_int(b) ? TYPE(I32) : b->type);
    put(p, separator);
    put_implied(p, b, is_int(a) && a->type.scalar == SCALAR_I32 ? TYPE(I32) : a->type);
}

void put_access(Printer *p, Buffer buffer, Exprs indices)
{
    put_name(p, buffer, buffer->name);
    put(p, indices.count ? "[" : "[()");
    for (int i = 0; i < indices.count; i++) {
        put_comma(p, i);
        put_implied(p, indices.at[i], i < buffer->shape.count ? buffer->shape.at[i]->type : TYPE(I32));
    }
    put(p, "]");
}

static void put_type_argument(Printer *p, DType type)
{
    put_string(p, type_name(type).text);
    put(p, ", ");
}

static void put_arguments(Printer *p, Expr e)
{
    if (e->op == OP_CAST || e->op == OP_REINTERPRET || e->op == OP_MACHINE)
        put_type_argument(p, e->type);
    if (e->op == OP_MACHINE)
        put_string(p, e->name);
    bool ends_in_pair = e->op == OP_SELECT || e->op == OP_MIN || e->op == OP_MAX || e->op == OP_RAMP ||
                        e->op == OP_TRUNCDIV || e->op == OP_TRUNCMOD;
    int single = e->count - (ends_in_pair ? 2 : 0);
    for (int i = 0; i < single; i++) {
        put_comma(p, i + (e->op == OP_MACHINE));
        put_expr(p, e->args[i]);
    }
    if (ends_in_pair) {
        put_comma(p, single);
        put_pair(p, e->args[single], ", ", e->args[single + 1]);
    }
    if (e->op == OP_SLICE)
        text_printf(p->cx, &p->out, ", %" PRId64, e->integer);
    if (e->op == OP_SLICE || e->op == OP_RAMP || e->op == OP_BROADCAST)
        text_printf(p->cx, &p->out, ", %d", e->type.lanes);
}

/* A script's T.clz is an int32, whereas the operation has its operand's type. */
static void put_leading_zeros(Printer *p, DType type, Expr operand)
{
    bool is_cast = type.scalar != SCALAR_I32;
    if (is_cast) {
        put(p, "T.Cast(");
        put_type_argument(p, type);
    }
    put(p, "T.clz(");
    put_expr(p, operand);
    put(p, is_cast ? "))" : ")");
}

static void put_call(Printer *p, Expr e)
{
    Expr uncast = e->op == OP_CAST ? e->args[0] : e;
    if (uncast->op == OP_CLZ) {
        put_leading_zeros(p, e->type, uncast->args[0]);
        return;
    }
    text_printf(p->cx, &p->out, "T.%s(", op_info(e->op)->name);
    if (e->op == OP_ADDRESS)
        put_access(p, e->buffer, operands_of(e));
    else
        put_arguments(p, e);
    put(p, ")");
}

static void put_infix(Printer *p, Expr e, const Operator *infix)
{
    Expr a = e->args[0], b = e->args[1];
    /* Between two bare numbers, the operator would be Python's. */
    put_term(p, a, is_int(b) ? TYPE(VOID) : b->type, infix->precedence + (infix->precedence == BINDS_COMPARISON));
    text_printf(p->cx, &p->out, " %s ", infix->text);
    put_term(p, b, a->type, infix->precedence + 1);
}

static void put_term(Printer *p, Expr e, DType implied, Precedence weakest)
{
    const Operator *infix = e->op == OP_POW ? NULL : operator_of(e->op);
    bool needs_brackets = (infix ? infix->precedence : e->op == OP_NOT ? BINDS_NOT : BINDS_POWER) < weakest;
    if (needs_brackets)
        put(p, "(");
    if (infix) {
        put_infix(p, e, infix);
    } else if (e->op == OP_NOT) {
        put(p, "not ");
        put_term(p, e->args[0], TYPE(VOID), BINDS_NOT);
    } else if (e->op == OP_INT || e->op == OP_FLOAT) {
        put_constant(p, e, implied);
    } else if (e->op == OP_VAR) {
        put_name(p, e, e->name);
    } else if (e->op == OP_LOAD) {
        put_access(p, e->buffer, operands_of(e));
    } else {
        put_call(p, e);
    }
    if (needs_brackets)
        put(p, ")");
}

const char *print_expr(Ctx *cx, Expr e)
{
    Printer p = {.cx = cx};
    put_expr(&p, e);
    return p.out.at;
}
