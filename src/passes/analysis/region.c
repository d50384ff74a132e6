#include "passes/analysis/region.h"

#include "base/integer.h"

#include <math.h>

static const Interval ANY = {INT64_MIN, INT64_MAX};

/* Anything wider is the bound of a size's type, not of a tile. */
bool is_bounded(Interval range)
{
    return range.low > -(INT64_C(1) << 25) && range.high < INT64_C(1) << 25;
}

static Interval interval_sum(Interval a, Interval b)
{
    return is_bounded(a) && is_bounded(b) ? (Interval){a.low + b.low, a.high + b.high} : ANY;
}

static Interval interval_scaled(Interval a, int64_t factor)
{
    int64_t x = 0, y = 0;
    if (!is_bounded(a) || __builtin_mul_overflow(a.low, factor, &x) || __builtin_mul_overflow(a.high, factor, &y))
        return ANY;
    return (Interval){min_i64(x, y), max_i64(x, y)};
}

static Window window_of(Kernel *k, Expr index, Exprs inner);

/* The window of (base + range) // divisor, if that follows the base. */
static bool quotient_window(Kernel *k, Expr quotient, Exprs inner, Window *result)
{
    if (quotient->op != OP_FLOORDIV)
        return false;
    Ctx *cx = k->cx;
    Expr divisor = quotient->args[1];
    if (varies_with(divisor, inner) || bounds(k->an, divisor).low < 0)
        return false;
    Window dividend = window_of(k, quotient->args[0], inner);
    if (equals_int(dividend.base, 0) || !is_bounded(dividend.range))
        return false;
    Expr first = add(cx, dividend.base, dividend.range.low);
    int64_t steps = dividend.range.high - dividend.range.low;
    if (is_int(divisor) && divisor->integer > 0) {
        int64_t largest_rest = divisor->integer - gcd_i64(known_divisor(k->an, first), divisor->integer);
        steps = (largest_rest + steps) / divisor->integer;
    }
    *result = (Window){floordiv(cx, first, divisor), {0, steps}};
    return true;
}

/* The window of an index that is clamped, as at the edge of a stencil. */
static bool clamped_window(Kernel *k, Expr clamp, Exprs inner, Window *result)
{
    for (int side = 0; side < 2 && (clamp->op == OP_MIN || clamp->op == OP_MAX); side++) {
        Window own = window_of(k, clamp->args[side], inner);
        Interval other = bounds(k->an, sub(k->cx, clamp->args[1 - side], own.base));
        int64_t (*pick)(int64_t, int64_t) = clamp->op == OP_MIN ? min_i64 : max_i64;
        Window window = {own.base, {pick(own.range.low, other.low), pick(own.range.high, other.high)}};
        if (varies_with(clamp->args[side], inner) && !equals_int(own.base, 0) && is_bounded(window.range)) {
            *result = window;
            return true;
        }
    }
    return false;
}

static Window window_of(Kernel *k, Expr index, Exprs inner)
{
    Ctx *cx = k->cx;
    Sum sum = as_sum(cx, simplify(k->an, index));
    Sum varying = {.type = sum.type, .constant = sum.constant};
    Window window = {index_constant(cx, 0), {0, 0}};
    EACH (term, sum.terms) {
        Window part = {term->atom, {0, 0}};
        if (varies_with(term->atom, inner) && !quotient_window(k, term->atom, inner, &part) &&
            !clamped_window(k, term->atom, inner, &part)) {
            PUSH(cx, &varying.terms, *term);
            continue;
        }
        window.base = add(cx, window.base, mul(cx, part.base, term->coefficient));
        window.range = interval_sum(window.range, interval_scaled(part.range, term->coefficient));
    }
    window.range = interval_sum(window.range, bounds(k->an, sum_expr(cx, varying)));
    return window;
}

/* What varies while the access runs at `level`. */
static Exprs inner_vars(Kernel *k, const Access *access, const Enclosing *level)
{
    bool is_shared = access->buffer->scope == SCOPE_SHARED;
    Exprs vars = is_shared ? axis_vars(k, AXIS_THREAD_X, AXIS_VTHREAD_Z) : (Exprs){0};
    vars_between(k->cx, access->around, level, &vars);
    for (; level && is_shared; level = level->outer)
        if (level->stmt && is_bound_loop(level->stmt) && !is_block_axis(level->stmt->loop.axis))
            PUSH(k->cx, &vars, level->var);
    return vars;
}

/* The access's own window, or with a `base`, its window from there. */
static Window access_window(Kernel *k, const Access *access, int dimension, const Enclosing *level, Expr base)
{
    int mark = assume_all_around(k, access->around);
    Expr index = access->indices.at[dimension];
    Window window = window_of(k, index, inner_vars(k, access, level));
    if (base && base != window.base) {
        Interval shifted = interval_sum(window.range, bounds(k->an, simplify(k->an, sub(k->cx, window.base, base))));
        Interval direct = bounds(k->an, simplify(k->an, sub(k->cx, index, base)));
        window = (Window){base, {max_i64(shifted.low, direct.low), min_i64(shifted.high, direct.high)}};
    }
    forget_since(k->an, mark);
    return window;
}

Expr window_base(Kernel *k, const Access *access, int dimension, const Enclosing *level)
{
    return access_window(k, access, dimension, level, NULL).base;
}

static int64_t width(Interval range)
{
    return is_bounded(range) ? range.high - range.low : INT64_MAX;
}

Window hull(Kernel *k, Accesses accesses, int dimension, const Enclosing *level)
{
    /* A guard can make one access's base look unlike another's, so each of them is tried for all. */
    Exprs bases = EXPRS(k->cx, index_constant(k->cx, 0));
    EACH (access, accesses) {
        Expr base = window_base(k, access, dimension, level);
        if (find_expr(bases, base) < 0)
            PUSH(k->cx, &bases, base);
    }
    Window best = {bases.at[0], ANY};
    EACH (base, bases) {
        Interval range = {INT64_MAX, INT64_MIN};
        EACH (access, accesses) {
            Interval own = access_window(k, access, dimension, level, *base).range;
            range = spanning(range, own);
        }
        if (range.low <= range.high && width(range) < width(best.range))
            best = (Window){*base, range};
    }
    return best;
}

double hull_volume(Kernel *k, Accesses accesses, const Enclosing *level)
{
    double elements = 1;
    for (int d = 0; d < accesses.at[0].indices.count; d++) {
        Interval range = hull(k, accesses, d, level).range;
        elements *= is_bounded(range) ? (double)(range.high - range.low + 1) : INFINITY;
    }
    return elements;
}

bool is_within(Kernel *k, const Access *access, int dimension, Window window, const Enclosing *level)
{
    Interval range = access_window(k, access, dimension, level, window.base).range;
    return range.low >= window.range.low && range.high <= window.range.high;
}

static bool has_rounds(const Enclosing *level)
{
    return level && level->extent && !(level->stmt && is_bound_loop(level->stmt));
}

/* How far the index moves when the variable grows by one. */
static Expr slope(Kernel *k, Expr index, Expr var)
{
    return simplify(k->an, sub(k->cx, replace_var(k->cx, index, var, add(k->cx, var, 1)), index));
}

/* By how much `inner` must fall for the next round to reach the same element. 0 if it cannot. */
static int64_t slide(Kernel *k, Exprs indices, Expr round, Expr inner)
{
    int64_t shift = 0;
    EACH (index, indices) {
        Expr of_round = slope(k, *index, round), of_inner = slope(k, *index, inner);
        if (equals_int(of_round, 0) && equals_int(of_inner, 0))
            continue;
        if (!is_int(of_round) || !is_int(of_inner) || !of_round->integer || !of_inner->integer ||
            of_round->integer % of_inner->integer || (shift && shift != of_round->integer / of_inner->integer))
            return 0;
        shift = of_round->integer / of_inner->integer;
    }
    return shift;
}

/* Whether the windows of two rounds overlap, and the clause may spare the second what the first has written. */
static bool may_skip_overlap(Kernel *k, Expr clause, const Access *write, const Enclosing *loop)
{
    Ctx *cx = k->cx;
    bool is_fixed_edge = (clause->op == OP_LT || clause->op == OP_LE) && !uses_var(clause, loop->var);
    if (is_fixed_edge || !any_uses(write->indices, loop->var))
        return false;
    bool may_skip = false;
    Expr in_next_round = replace_var(cx, clause, loop->var, add(cx, loop->var, 1));
    Exprs vars = inner_vars(k, write, loop);
    EACH (var, vars) {
        int64_t shift = slide(k, write->indices, loop->var, *var);
        if (shift == 0 || may_skip)
            continue;
        int mark = assume_all_around(k, write->around);
        Interval range = bounds(k->an, *var);
        if (is_bounded(range) && shift <= width(range) && -shift <= width(range)) {
            Expr shifted = sub(cx, *var, shift);
            assume(k->an, is_below(cx, sub(cx, shifted, range.low), index_constant(cx, width(range) + 1)));
            assume(k->an, less(cx, add(cx, loop->var, 1), loop->extent));
            may_skip = !prove(k->an, replace_var(cx, in_next_round, *var, shifted));
        }
        forget_since(k->an, mark);
    }
    return may_skip;
}

/* Whether a clause that guards a write only trims the edge of its tile, or picks the first round of a loop inside
 * `level`. Otherwise it might pick the iterations in which the buffer is filled at all. */
static bool is_harmless_clause(Kernel *k, Expr clause, const Access *write, const Enclosing *common,
                               const Enclosing *level)
{
    if (clause->is_data)
        return false;
    Expr in_first_round = clause;
    bool trims = true;
    for (const Enclosing *loop = common; loop; loop = loop->outer) {
        if (!has_rounds(loop))
            continue;
        if (level && loop->depth <= level->depth && may_skip_overlap(k, clause, write, loop))
            return false;
        if (!uses_var(clause, loop->var))
            continue;
        bool moves_write = any_uses(write->indices, loop->var);
        trims &= moves_write && (clause->op == OP_LT || clause->op == OP_LE);
        if (!moves_write && loop->depth > (level ? level->depth : 0))
            in_first_round = replace_var(k->cx, in_first_round, loop->var, index_constant(k->cx, 0));
    }
    if (trims)
        return true;
    int mark = assume_all_around(k, common);
    bool holds = prove(k->an, in_first_round);
    forget_since(k->an, mark);
    return holds;
}

/* A loop's extent guards its body too, and matters by what it depends on. */
static Exprs clauses_between(Ctx *cx, const Enclosing *inner, const Enclosing *outer)
{
    Exprs clauses = {0};
    for (; inner && inner != outer; inner = inner->outer)
        if (inner->condition)
            flatten_chain(cx, OP_AND, inner->condition, &clauses);
        else if (inner->extent && !is_int(inner->extent))
            PUSH(cx, &clauses, less(cx, inner->var, inner->extent));
    return clauses;
}

static bool always_precedes(Kernel *k, const Access *write, const Access *read, const Enclosing *level,
                            bool trusts_guards)
{
    const Enclosing *common = common_enclosing(write->around, read->around);
    Exprs of_write = clauses_between(k->cx, write->around, common);
    Exprs of_read = clauses_between(k->cx, read->around, common);
    EACH (clause, of_write)
        if (find_expr(of_read, *clause) < 0 && !(trusts_guards && is_harmless_clause(k, *clause, write, common, level)))
            return false;
    return true;
}

int64_t common_step(Kernel *k, Accesses accesses, int dimension, Window window)
{
    int64_t step = 0;
    EACH (access, accesses) {
        Expr offset = sub(k->cx, access->indices.at[dimension], add(k->cx, window.base, window.range.low));
        step = step == 1 ? 1 : gcd_i64(step, known_divisor(k->an, offset));
    }
    return max_i64(step, 1);
}

/* At most how many elements they touch in one iteration of `level`. */
static double count_instances(Kernel *k, Accesses accesses, const Enclosing *level)
{
    double total = 0;
    EACH (access, accesses) {
        int mark = assume_all_around(k, access->around);
        Exprs vars = inner_vars(k, access, level);
        double instances = 1;
        EACH (var, vars)
            instances *= any_uses(access->indices, *var) ? (double)width(bounds(k->an, *var)) + 1 : 1;
        forget_since(k->an, mark);
        total += instances;
    }
    return total;
}

/* The writes must span what is read, and be enough to leave no holes in what they span. */
static bool covers(Kernel *k, Accesses writes, const Access *read, const Enclosing *common)
{
    Accesses all = {0};
    PUSH(k->cx, &all, *read);
    EACH (write, writes)
        PUSH(k->cx, &all, *write);
    double elements = 1;
    for (int d = 0; d < read->indices.count; d++) {
        Window written = hull(k, writes, d, common);
        /* Writes of unknown width count if they sweep the dimension, and not if they scatter over it. */
        if (is_bounded(written.range) ? !is_within(k, read, d, written, common) : writes.at[0].indices.at[d]->is_data)
            return false;
        int64_t steps = is_bounded(written.range) ? width(written.range) / common_step(k, all, d, written) : 0;
        elements *= (double)steps + 1;
    }
    return count_instances(k, writes, common) >= elements;
}

static bool is_produced(Kernel *k, Accesses earlier, const Access *read, const Enclosing *level, bool trusts_guards)
{
    Accesses together = {0};
    const Enclosing *where = NULL;
    EACH (write, earlier) {
        if (!write->is_write || !always_precedes(k, write, read, level, trusts_guards))
            continue;
        const Enclosing *common = common_enclosing(write->around, read->around);
        if (covers(k, (Accesses){write, 1, 0}, read, common))
            return true;
        if (common != where)
            together.count = 0;
        where = common;
        PUSH(k->cx, &together, *write);
    }
    return together.count > 1 && covers(k, together, read, where);
}

/* Whether the read skips the first round of a serial loop from `level` outward, as one of an earlier round's value
 * must. */
static bool skips_first_round(Kernel *k, const Access *read, const Enclosing *level)
{
    Ctx *cx = k->cx;
    Exprs clauses = clauses_between(cx, read->around, NULL);
    for (; level; level = level->outer) {
        if (!level->extent || !level->stmt || is_bound_loop(level->stmt))
            continue;
        EACH (clause, clauses)
            if (uses_var(*clause, level->var) &&
                prove(k->an, unary(cx, OP_NOT, replace_var(cx, *clause, level->var, index_constant(cx, 0)))))
                return true;
    }
    return false;
}

/* Whether a write picks rounds of a loop from `level` outward that the read does not, as one that clears a margin once
 * does. */
static bool fills_in_some_rounds(Kernel *k, Accesses writes, const Access *read, const Enclosing *level)
{
    Exprs of_read = clauses_between(k->cx, read->around, level);
    EACH (write, writes) {
        Exprs clauses = clauses_between(k->cx, write->around, level);
        bool stands_still = has_rounds(level) && !any_uses(write->indices, level->var);
        EACH (clause, clauses)
            if (find_expr(of_read, *clause) < 0 &&
                ((*clause)->is_data ? stands_still : !is_harmless_clause(k, *clause, write, level, level)))
                return true;
    }
    return false;
}

/* Whether no read follows the last write within an iteration of `level`, so that it can only be for a later one. */
static bool ends_with_write(Accesses accesses, const Enclosing *level)
{
    const Access *last = &LAST(accesses);
    if (!has_rounds(level) || !last->is_write)
        return false;
    EACH (read, accesses) {
        const Enclosing *shared = read->is_write ? level : common_enclosing(read->around, last->around);
        for (; shared && shared != level; shared = shared->outer)
            if (shared->extent || (shared->stmt && shared->stmt->kind == STMT_WHILE))
                return false;
    }
    return true;
}

/* What a harmless guard leaves unwritten is not read, unless something else may have filled it before. */
static bool are_produced(Kernel *k, Accesses accesses, const Enclosing *level, bool starts_empty)
{
    Accesses writes = writes_among(k->cx, accesses);
    for (int i = 0; i < accesses.count; i++) {
        const Access *read = &accesses.at[i];
        if (read->is_write)
            continue;
        bool may_be_filled = !starts_empty || (writes.count > 1 &&
                                               (skips_first_round(k, read, level) || ends_with_write(accesses, level) ||
                                                fills_in_some_rounds(k, writes, read, level)));
        if (!is_produced(k, (Accesses){accesses.at, i, 0}, read, level, !may_be_filled))
            return false;
    }
    return true;
}

bool is_fresh(Kernel *k, Accesses accesses, const Enclosing *level)
{
    return are_produced(k, accesses, level, true);
}

bool is_fresh_whatever_guards(Kernel *k, Accesses accesses)
{
    return are_produced(k, accesses, NULL, false);
}
