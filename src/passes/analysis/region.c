#include "passes/analysis/region.h"

#include "base/integer.h"
#include "passes/analysis/injective.h"

#include <math.h>
#include <stdlib.h>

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

Expr index_step(Kernel *k, Expr index, Expr var)
{
    return simplify(k->an, sub(k->cx, replace_var(k->cx, index, var, add(k->cx, var, 1)), index));
}

static bool is_inequality(Expr e)
{
    return e->op == OP_LT || e->op == OP_LE;
}

/* Whether it depends on a serial loop from `level` outward. */
static bool tests_round(Expr e, const Enclosing *level)
{
    while (level && !(has_rounds(level) && uses_var(e, level->var)))
        level = level->outer;
    return level;
}

/* Whether it only ends a loop early in all rounds alike, or loops that were split from one. A window has no holes then.
 */
static bool is_fixed_edge(Kernel *k, Expr clause, const Access *write, const Enclosing *common)
{
    if (!is_inequality(clause) || tests_round(clause, common))
        return false;
    Exprs inner = inner_vars(k, write, common), used = {0};
    EACH (var, inner)
        if (uses_var(clause, *var))
            PUSH(k->cx, &used, *var);
    if (used.count < 2)
        return true;
    int mark = assume_all_around(k, write->around);
    bool was_split = determines(k, EXPRS(k->cx, sub(k->cx, clause->args[0], clause->args[1])), used, used);
    forget_since(k->an, mark);
    return was_split;
}

/* The loops, and those edges that are the same in all rounds. */
static void assume_in_any_round(Kernel *k, const Enclosing *around, const Enclosing *level)
{
    if (!around)
        return;
    assume_in_any_round(k, around->outer, level);
    if (around->extent)
        assume_range(k->an, around->var, index_constant(k->cx, 0),
                     tests_round(around->extent, level) ? index_constant(k->cx, bounds(k->an, around->extent).high)
                                                        : around->extent);
    Exprs clauses = around->condition ? clauses_of(k->cx, around->condition) : (Exprs){0};
    EACH (clause, clauses)
        if (is_inequality(*clause) && !tests_round(*clause, level))
            assume(k->an, *clause);
}

/* Whether it follows from the element alone, as a test for the edge of an array does. */
static bool follows_element(Kernel *k, Expr clause, const Access *write, const Enclosing *loop)
{
    Ctx *cx = k->cx;
    if (!is_inequality(clause) || !same_type(clause->args[0]->type, TYPE(I64)))
        return false;
    Expr margin = sub(cx, clause->args[0], clause->args[1]), of_margin = index_step(k, margin, loop->var);
    Exprs vars = inner_vars(k, write, loop->outer);
    EACH (index, write->indices) {
        /* The simplifier may have divided the inequality. */
        Expr of_index = index_step(k, *index, loop->var);
        int64_t scale =
            is_int(of_index) && is_int(of_margin) && of_margin->integer ? of_index->integer / of_margin->integer : 1;
        if (scale && width(window_of(k, sub(cx, *index, mul(cx, margin, scale)), vars).range) < llabs(scale))
            return true;
    }
    return false;
}

/* Whether an earlier round may have written an element that the clause makes this one skip. */
static bool may_skip_overlap(Kernel *k, Expr clause, const Access *write, const Enclosing *loop,
                             const Enclosing *common)
{
    if (!any_uses(write->indices, loop->var) || is_fixed_edge(k, clause, write, common))
        return false;
    int mark = facts_mark(k->an);
    assume_in_any_round(k, write->around, common);
    bool is_apart = follows_element(k, clause, write, loop) ||
                    determines(k, write->indices, inner_vars(k, write, loop->outer), EXPRS(k->cx, loop->var));
    forget_since(k->an, mark);
    return !is_apart;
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
        if (level && loop->depth <= level->depth && may_skip_overlap(k, clause, write, loop, common))
            return false;
        if (!uses_var(clause, loop->var))
            continue;
        bool moves_write = any_uses(write->indices, loop->var);
        trims &= moves_write && is_inequality(clause);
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
    /* A test of the thread spares the read what it spares the write only if a thread reads its own element. */
    Exprs threads = same_exprs(write->indices, read->indices) ? (Exprs){0} : inner_vars(k, write, common);
    EACH (clause, of_write) {
        bool guards_both = find_expr(of_read, *clause) >= 0 && !uses_any_var(*clause, threads);
        if (!guards_both && !(trusts_guards && is_harmless_clause(k, *clause, write, common, level)))
            return false;
    }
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
        /* A hull from another base than the write's own could hold what only other rounds write. */
        Window written = writes.count == 1 ? access_window(k, writes.at, d, common, NULL) : hull(k, writes, d, common);
        /* Writes of unknown width count if they sweep the dimension, and not if they scatter over it. */
        if (is_bounded(written.range) ? !is_within(k, read, d, written, common) : writes.at[0].indices.at[d]->is_data)
            return false;
        int64_t steps = is_bounded(written.range) ? width(written.range) / common_step(k, all, d, written) : 0;
        elements *= (double)steps + 1;
    }
    return count_instances(k, writes, common) >= elements;
}

/* The levels inside `common` without their tests of the round, under which a window would seem to stand still. */
static const Enclosing *in_any_round(Ctx *cx, const Enclosing *around, const Enclosing *common)
{
    if (around == common)
        return common;
    Enclosing *copy = ctx_copy(cx, around, 1, sizeof *around);
    copy->outer = in_any_round(cx, around->outer, common);
    if (!around->condition)
        return copy;
    Exprs clauses = clauses_of(cx, around->condition);
    copy->condition = boolean(cx, true);
    EACH (clause, clauses)
        if (!tests_round(*clause, common))
            copy->condition = both(cx, copy->condition, *clause);
    return copy;
}

static bool is_produced(Kernel *k, Accesses earlier, const Access *read, const Enclosing *level, bool trusts_guards)
{
    Accesses together = {0};
    const Enclosing *where = NULL;
    EACH (write, earlier) {
        if (!write->is_write || !always_precedes(k, write, read, level, trusts_guards))
            continue;
        const Enclosing *common = common_enclosing(write->around, read->around);
        Access whole = *write;
        whole.around = in_any_round(k->cx, write->around, common);
        if (covers(k, (Accesses){&whole, 1, 0}, read, common))
            return true;
        if (common != where)
            together.count = 0;
        where = common;
        PUSH(k->cx, &together, whole);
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

static bool share_a_window(Kernel *k, Accesses writes, const Enclosing *level)
{
    EACH (write, writes)
        for (int d = 0; d < write->indices.count; d++)
            if (window_base(k, write, d, level) != window_base(k, writes.at, d, level))
                return false;
    return true;
}

/* Whether a write picks rounds of a loop from `level` outward that the read does not, as one that clears a margin once
 * does. */
static bool fills_in_some_rounds(Kernel *k, Accesses writes, const Access *read, const Enclosing *level)
{
    Exprs of_read = clauses_between(k->cx, read->around, level);
    EACH (write, writes) {
        Exprs clauses = clauses_between(k->cx, write->around, level);
        bool stands_still = has_rounds(level) && !any_uses(write->indices, level->var);
        EACH (clause, clauses) {
            if (find_expr(of_read, *clause) >= 0)
                continue;
            if ((*clause)->is_data ? stands_still : !is_harmless_clause(k, *clause, write, level, level))
                return true;
            if (tests_round(*clause, level) && !share_a_window(k, writes, level))
                return true;
        }
    }
    return false;
}

/* What a harmless guard leaves unwritten is not read, unless something else may have filled it before. */
static bool are_produced(Kernel *k, Accesses accesses, const Enclosing *level, bool starts_empty)
{
    Accesses writes = writes_among(k->cx, accesses);
    bool ends_with_write = has_rounds(level) && accesses.count && LAST(accesses).is_write; /* for a later round */
    for (int i = 0; i < accesses.count; i++) {
        const Access *read = &accesses.at[i];
        if (read->is_write)
            continue;
        bool may_be_filled = !starts_empty || skips_first_round(k, read, level) ||
                             (writes.count > 1 && (ends_with_write || fills_in_some_rounds(k, writes, read, level)));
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
