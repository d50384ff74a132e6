#include "passes/plan/stream/space.h"

#include "passes/analysis/alignment.h"
#include "passes/plan/model.h"

#include <math.h>

enum { MAX_VECTOR_STEPS = 64 };

#define LARGE_SHARE 0.2

double likely_volume(LikelySpace space, Iters iters)
{
    double product = 1;
    EACH (iter, iters)
        product *= likely_value(space.planner, space.given, iter->extent);
    return product;
}

typedef struct {
    int steps;
    double distance;
} Move;

static Move first_move(LikelySpace space, Expr access, Iter iter)
{
    Ctx *cx = space.planner->cx;
    Kernel *host = space.planner->host;
    Expr index = access->args[0];
    if (!uses_var(index, iter.var))
        return (Move){0, 0};
    Map place = {0};
    EACH (other, space.iters)
        map_put(cx, &place, other->var, index_constant(cx, 0));
    Expr origin = substitute(cx, index, &place);
    for (int steps = 1; steps <= 1 << 16; steps *= 2) {
        map_put(cx, &place, iter.var, index_constant(cx, steps));
        Expr distance = simplify(host->an, sub(cx, substitute(cx, index, &place), origin));
        if (!is_size(host, distance))
            return (Move){steps, UNKNOWN_PACE};
        if (!is_int(distance))
            return (Move){steps, fmax(likely_value(space.planner, space.given, distance), 2 * steps)};
        if (distance->integer)
            return (Move){steps, fabs((double)distance->integer)};
    }
    return (Move){0, 0};
}

double pace_along(LikelySpace space, Expr access, Iter iter)
{
    Move move = first_move(space, access, iter);
    return move.steps ? move.distance / move.steps : 0;
}

int steps_to_move(LikelySpace space, Expr access, Iter iter)
{
    return first_move(space, access, iter).steps;
}

Iters in_memory_order(LikelySpace space, Iters iters, Expr access)
{
    double *paces = NEW_ARRAY(space.planner->cx, double, iters.count);
    for (int i = 0; i < iters.count; i++) {
        double pace = pace_along(space, access, iters.at[i]);
        /* Of two that move alike, such as a pixel and a filter's tap, the longer is the better to be innermost. */
        paces[i] = pace == 0   ? INFINITY
                   : pace == 1 ? 1 + 0.1 / likely_value(space.planner, space.given, iters.at[i].extent)
                               : pace;
    }
    return sorted_by_pace(space.planner->cx, iters, paces);
}

static double bytes_touched(LikelySpace space, Expr access)
{
    double elements = 1;
    EACH (iter, space.iters)
        elements *=
            fmax(likely_value(space.planner, space.given, iter->extent) * fmin(pace_along(space, access, *iter), 1), 1);
    Expr span = access->buffer->shape.at[0];
    return (is_int(span) ? fmin(elements, (double)span->integer) : elements) * element_bytes(access->type);
}

double total_bytes(LikelySpace space, Exprs accesses)
{
    double bytes = 0;
    Buffers seen = {0};
    EACH (access, accesses) {
        bytes += has_buffer(seen, (*access)->buffer) ? 0 : bytes_touched(space, *access);
        add_buffer(space.planner->cx, &seen, (*access)->buffer);
    }
    return bytes;
}

Expr largest_access(LikelySpace space, Exprs accesses)
{
    Expr largest = NULL;
    double most = -1;
    EACH (access, accesses) {
        double bytes = bytes_touched(space, *access);
        largest = bytes > most ? *access : largest;
        most = fmax(most, bytes);
    }
    return largest;
}

Exprs large_accesses(LikelySpace space, Exprs accesses)
{
    Exprs large = {0};
    double most = accesses.count ? bytes_touched(space, largest_access(space, accesses)) : 0;
    EACH (access, accesses)
        if (bytes_touched(space, *access) >= most * LARGE_SHARE)
            PUSH(space.planner->cx, &large, *access);
    return large;
}

int vector_steps(LikelySpace space, Exprs accesses, Iter iter)
{
    double fastest = 0;
    EACH (access, accesses) {
        double pace = pace_along(space, *access, iter);
        fastest = pace <= 1 || pace == 2 || pace == 4 ? fmax(fastest, pace * element_bytes((*access)->type)) : fastest;
    }
    int steps = 1;
    while (fastest > 0 && steps < MAX_VECTOR_STEPS && 2 * steps * fastest <= VECTOR_BYTES)
        steps *= 2;
    return steps;
}

Expr index_at_start(Kernel *k, Expr access, Iter iter)
{
    return simplify(k->an, replace_var(k->cx, access->args[0], iter.var, index_constant(k->cx, 0)));
}

int aligned_steps(Kernel *k, Expr access, Iter iter, int most)
{
    return k->trust == TRUST_NOTHING ? 1 : trusted_divisor(k, index_at_start(k, access, iter), most);
}

Iters coalesced(LikelySpace space, Iters iters, Exprs *uses)
{
    Kernel *host = space.planner->host;
    int mark = facts_mark(host->an);
    assume(host->an, space.given);
    iters = coalesce(host, iters, uses);
    forget_since(host->an, mark);
    return iters;
}

typedef struct {
    Kernel *host;
    Iter iter;
    Expr divisor;
} DivisorSearch;

static bool find_divisor(Expr e, void *data)
{
    DivisorSearch *search = data;
    Kernel *host = search->host;
    bool divides = (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD) && e->args[0] == search->iter.var &&
                   is_size(host, e->args[1]) && e->args[1] != search->iter.extent;
    if (divides && prove(host->an, less(host->cx, 0, e->args[1])) &&
        prove(host->an, equal(host->cx, floormod(host->cx, search->iter.extent, e->args[1]), 0)))
        search->divisor = e->args[1];
    return !search->divisor && uses_var(e, search->iter.var);
}

/* Unlike digits_of, it heeds only the addresses, and splits an iterator that is also used whole. */
static void append_digits(Kernel *host, Iter iter, Exprs *uses, Iters *digits)
{
    Ctx *cx = host->cx;
    DivisorSearch search = {host, iter, NULL};
    Exprs accesses = global_loads(cx, *uses);
    EACH (access, accesses)
        visit_expr(*access, find_divisor, &search);
    if (!search.divisor || digits->count >= MAX_RANK) {
        PUSH(cx, digits, iter);
        return;
    }
    Iter outer = new_iter(cx, iter.var->name, simplify(host->an, floordiv(cx, iter.extent, search.divisor)));
    Iter inner = new_iter(cx, iter.var->name, search.divisor);
    Iters halves = {(Iter[]){outer, inner}, 2, 0};
    assume_iters(cx, host->an, halves);
    Expr whole = linear_position(cx, halves);
    *uses = copy_exprs(cx, *uses);
    EACH (use, *uses)
        *use = simplify(host->an, replace_var(cx, *use, iter.var, whole));
    append_digits(host, outer, uses, digits);
    append_digits(host, inner, uses, digits);
}

Iters split_at_divisions(LikelySpace space, Exprs *uses)
{
    Kernel *host = space.planner->host;
    int mark = facts_mark(host->an);
    assume_iters(host->cx, host->an, space.iters);
    Iters digits = {0};
    EACH (iter, space.iters)
        append_digits(host, *iter, uses, &digits);
    forget_since(host->an, mark);
    return digits;
}
