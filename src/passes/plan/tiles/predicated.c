#include "passes/plan/tiles/predicated.h"

/* A resource of plain words, as LLVM's AMDGPU guide and the ISA manuals lay out its last word. */
enum { GCN_RESOURCE_FLAGS = 0x27000, RDNA_RESOURCE_FLAGS = 0x31027000, RESOURCE_BYTES = 0x7fffffff };

/* Whether it may differ between the threads of a block. */
static bool is_per_thread(Builder *b, Expr e)
{
    Exprs vars = axis_vars(&b->k, AXIS_THREAD_X, AXIS_THREAD_Z);
    EACH (binding, b->prelude)
        if (uses_any_var((*binding)->let.value, vars))
            PUSH(b->k.cx, &vars, (*binding)->let.var);
    return uses_any_var(e, vars);
}

static bool spans_less_than(Interval range, int64_t limit)
{
    return range.low > -limit && range.high < limit && range.high - range.low < limit;
}

/* The elements that offsets into a resource may span. */
static int64_t resource_elements(int element_size)
{
    return (RESOURCE_BYTES - VECTOR_BYTES) / element_size;
}

/* What all threads share goes into the resource's base, so that the rest is small and stays the same in a loop. */
static bool split_index(Builder *b, Expr index, int element_size, Expr *base, Expr *offset)
{
    Ctx *cx = b->k.cx;
    Sum whole = as_sum(cx, index), own = {.type = whole.type, .constant = whole.constant};
    EACH (term, whole.terms)
        if (is_per_thread(b, term->atom))
            PUSH(cx, &own.terms, *term);
    Interval range = bounds(b->k.an, sum_expr(cx, own));
    if (!spans_less_than(range, resource_elements(element_size)))
        return false;
    own.constant -= range.low < 0 ? range.low : 0;
    *offset = sum_expr(cx, own);
    *base = simplify(b->k.an, sub(cx, index, *offset));
    return true;
}

/* Whether it changes in a loop. */
static bool moves(Builder *b, Expr e)
{
    Exprs vars = {0}, fixed = axis_vars(&b->k, AXIS_BLOCK_X, AXIS_THREAD_Z);
    collect_vars(b->k.cx, e, &vars);
    EACH (binding, b->prelude)
        PUSH(b->k.cx, &fixed, (*binding)->let.var);
    EACH (var, vars)
        if (find_expr(fixed, *var) < 0 && !is_size(&b->k, *var))
            return true;
    return false;
}

/* Takes what changes in a loop out of the base, for the scalar offset, so that the resource stays the same. */
static Expr take_scalar_offset(Builder *b, Expr *base, int64_t limit)
{
    Ctx *cx = b->k.cx;
    Sum whole = as_sum(cx, *base), moving = {.type = whole.type};
    EACH (term, whole.terms)
        if (moves(b, term->atom))
            PUSH(cx, &moving.terms, *term);
    Expr offset = sum_expr(cx, moving);
    Interval range = bounds(b->k.an, offset);
    if (!spans_less_than(range, limit))
        return index_constant(cx, 0);
    offset = sub(cx, offset, range.low);
    *base = simplify(b->k.an, sub(cx, *base, offset));
    return offset;
}

static const char *buffer_load_name(Ctx *cx, int bytes)
{
    const char *type = bytes <= 4 ? format_text(cx, "i%d", 8 * bytes) : format_text(cx, "v%di32", bytes / 4);
    return format_text(cx, "llvm.amdgcn.raw.ptr.buffer.load.%s", type);
}

/* An offset beyond the resource reads as zeros. NULL if the offsets may not fit it. */
static Expr buffer_load(Builder *b, Expr load, Expr condition)
{
    Ctx *cx = b->k.cx;
    Expr index = simplify(b->k.an, element_index(load)), base = NULL, offset = NULL;
    int size = element_bytes(load->type);
    if (index->is_data || load->type.scalar == SCALAR_BOOL || !split_index(b, index, size, &base, &offset))
        return NULL;
    Exprs clauses = clauses_of(cx, condition);
    Expr tests[2] = {boolean(cx, true), boolean(cx, true)};
    EACH (clause, clauses) {
        bool is_own = (*clause)->is_data || is_per_thread(b, *clause);
        tests[is_own] = both(cx, tests[is_own], *clause);
    }
    /* The chips differ in how a scalar offset counts against the size, so an empty resource gets none. */
    int64_t room = equals_int(tests[0], 1) ? resource_elements(size) - bounds(b->k.an, offset).high : 0;
    Expr scalar = cast(cx, TYPE(I32), mul(cx, take_scalar_offset(b, &base, room), size));
    Expr bytes = if_then_else(cx, tests[0], index_constant(cx, RESOURCE_BYTES), index_constant(cx, 0));
    Expr flags = constant(cx, TYPE(I32), b->k.target->warp_lanes == 64 ? GCN_RESOURCE_FLAGS : RDNA_RESOURCE_FLAGS);
    Expr resource =
        machine(cx, TYPE(POINTER), "llvm.amdgcn.make.buffer.rsrc.p8.p1",
                EXPRS(cx, address_of(cx, load->buffer, EXPRS(cx, base)), constant(cx, TYPE(I16), 0), bytes, flags));
    Expr where = if_then_else(cx, condition->is_data ? condition : tests[1], cast(cx, TYPE(I32), mul(cx, offset, size)),
                              constant(cx, TYPE(I32), INT32_MIN));
    Expr zero = constant(cx, TYPE(I32), 0);
    return machine(cx, load->type, buffer_load_name(cx, type_bytes(load->type)),
                   EXPRS(cx, resource, where, scalar, zero));
}

Predicated issue_predicated(Builder *b, const MatrixRun *run, const Map *place, Expr is_inside)
{
    Ctx *cx = b->k.cx;
    Expr inside = new_var(cx, "inside", TYPE(BOOL));
    if (!target_has(b->k.target, CAP_BUFFER_LOADS)) {
        Stmt branching = substitute_stmt(cx, issue_fetch(cx, &run->fetch, inside), place);
        return (Predicated){replace_var_stmt(cx, branching, inside, is_inside), false};
    }
    Stmts loads = {0};
    bool leaves_junk = false;
    EACH (one, run->fetch.loads) {
        Expr load = substitute(cx, one->load, place);
        Expr condition = simplify(b->k.an, both(cx, is_inside, substitute(cx, one->condition, place)));
        Expr value = buffer_load(b, load, condition);
        bool has_first = !is_view(&b->k, load->buffer) &&
                         prove(b->k.an, less_equal(cx, load->type.lanes, load->buffer->shape.at[0]));
        /* The values count on zeros from a load that has a condition of its own. */
        if (!value && equals_int(one->condition, 1) && (equals_int(run->mask, 1) || has_first)) {
            Expr index = if_then_else(cx, condition, element_index(load), index_constant(cx, 0));
            value = vector_at(cx, load->buffer, index, load->type.lanes);
            leaves_junk = true;
        }
        PUSH(cx, &loads,
             assign_element(cx, substitute(cx, one->registers, place),
                            value ? value : zero_unless(cx, condition, load)));
    }
    return (Predicated){seq(cx, loads), leaves_junk};
}
