/* Random expressions under random facts, against direct evaluation. TIRC_EPISODES sets the number of rounds. */
#include "reference.h"

#include "ir/arith/arith.h"
#include "ir/script/script.h"
#include "support/dice.h"
#include "support/test.h"

enum { VAR_COUNT = 5, SAMPLED_WORLDS = 40, MAX_WORLDS = 512, EXPRS_PER_ROUND = 12, DEFAULT_ROUNDS = 600, SHARDS = 4 };

static const Scalar integer_types[] = {SCALAR_I64, SCALAR_I32, SCALAR_I16, SCALAR_I8,
                                       SCALAR_U64, SCALAR_U32, SCALAR_U16, SCALAR_U8};

typedef struct {
    long simplified, unsettled, comparisons;
} Tally;

typedef struct {
    Ctx *cx;
    Analyzer *an;
    uint64_t seed;
    Dice dice;
    bool is_tame; /* only what indices are made of, so that the deeper rewrites are reached */
    Exprs vars, made;
    Exprs counters, extents; /* one for each */
    Buffer buffers[SCALAR_COUNT];
    Text facts;
    /* Values of the variables that satisfy the facts. */
    bool is_exhaustive; /* then they are all combinations of `radix` small values of each variable */
    int world_count, radix;
    Number worlds[MAX_WORLDS][VAR_COUNT];
    bool is_excluded[MAX_WORLDS];
    Tally *tally;
} Fuzzer;

#define PICK_FROM(f, array) ((array)[roll(&(f)->dice, COUNT_OF(array))])

static DType random_type(Fuzzer *f)
{
    return (DType){integer_types[roll(&f->dice, f->is_tame || roll(&f->dice, 2) ? 2 : COUNT_OF(integer_types))], 1};
}

static int64_t random_number(Fuzzer *f, DType type)
{
    static const int64_t common[] = {1, 2, 2, 3, 4, 4, 5, 6, 7, 8, 8, 12, 15, 16, 32, -1, -2, -4, 0};
    if (f->is_tame || roll(&f->dice, 12))
        return PICK_FROM(f, common);
    int64_t extremes[] = {integer_max(type), integer_min(type), (int64_t)roll_bits(&f->dice),
                          INT64_C(1) << roll(&f->dice, 63)};
    return PICK_FROM(f, extremes);
}

static Expr random_constant(Fuzzer *f, DType type)
{
    return constant(f->cx, type, random_number(f, type));
}

static Expr random_leaf(Fuzzer *f, DType type)
{
    int kind = roll(&f->dice, 10);
    if (kind == 0 || !f->vars.count)
        return random_constant(f, type);
    if (kind <= 3 && f->made.count)
        return cast(f->cx, type, f->made.at[roll(&f->dice, f->made.count)]);
    Expr var = f->vars.at[roll(&f->dice, f->vars.count)];
    for (int tries = 0; tries < 4 && !same_type(var->type, type); tries++)
        var = f->vars.at[roll(&f->dice, f->vars.count)];
    return cast(f->cx, type, var);
}

static Expr random_integer(Fuzzer *f, DType type, int depth);

static Expr random_condition(Fuzzer *f, int depth)
{
    static const Op comparisons[] = {OP_LT, OP_LT, OP_LE, OP_EQ, OP_NE};
    int kind = roll(&f->dice, 8);
    if (depth > 0 && kind <= 2) {
        Expr first = random_condition(f, depth - 1);
        Expr second = random_condition(f, depth - 1);
        return kind == 0 ? unary(f->cx, OP_NOT, first) : binary(f->cx, kind == 1 ? OP_AND : OP_OR, first, second);
    }
    DType type = random_type(f);
    Expr a = random_integer(f, type, depth);
    if (!roll(&f->dice, 30))
        return cast(f->cx, TYPE(BOOL), a);
    Expr b = roll(&f->dice, 2) ? random_constant(f, type) : random_integer(f, type, depth - 1);
    return binary(f->cx, PICK_FROM(f, comparisons), a, b);
}

/* A few digits of x, most with their true weights. */
static Expr random_digits(Fuzzer *f, Expr x)
{
    Ctx *cx = f->cx;
    Expr weight = constant(cx, x->type, 1), sum = constant(cx, x->type, 0);
    for (int left = roll(&f->dice, 3); left >= 0; left--) {
        Expr radix = roll(&f->dice, 4) ? random_constant(f, x->type) : random_leaf(f, x->type);
        Expr next = mul(cx, weight, radix);
        Expr digit = roll(&f->dice, 2) ? floormod(cx, floordiv(cx, x, weight), radix)
                                       : floordiv(cx, floormod(cx, x, next), weight);
        sum = add(cx, sum, mul(cx, digit, roll(&f->dice, 6) ? weight : next));
        weight = next;
    }
    return roll(&f->dice, 3) ? add(cx, sum, mul(cx, floordiv(cx, x, weight), weight)) : sum;
}

static Expr random_oddity(Fuzzer *f, Expr a, int depth)
{
    static const Op binaries[] = {OP_TRUNCDIV, OP_TRUNCMOD, OP_BIT_AND, OP_BIT_OR, OP_BIT_XOR, OP_SHL, OP_SHR};
    static const Op unaries[] = {OP_ABS, OP_BIT_NOT, OP_POPCOUNT};
    Expr b = roll(&f->dice, 3) ? random_constant(f, a->type) : random_integer(f, a->type, depth - 1);
    switch (roll(&f->dice, 8)) {
    case 0: return unary(f->cx, PICK_FROM(f, unaries), a);
    case 1: return load(f->cx, f->buffers[a->type.scalar], EXPRS(f->cx, a));
    case 2: return if_then_else(f->cx, random_condition(f, depth - 1), a, b);
    case 3: return add(f->cx, a, cast(f->cx, a->type, random_condition(f, depth - 1)));
    default: return binary(f->cx, PICK_FROM(f, binaries), a, b);
    }
}

static Expr random_operation(Fuzzer *f, DType type, int depth)
{
    static const Op by_constants[] = {OP_MUL, OP_FLOORDIV, OP_FLOORMOD, OP_MUL, OP_FLOORDIV, OP_FLOORMOD, OP_ADD};
    static const Op by_anything[] = {OP_ADD, OP_ADD, OP_ADD,      OP_ADD,      OP_SUB, OP_SUB,
                                     OP_MUL, OP_MUL, OP_FLOORDIV, OP_FLOORMOD, OP_MIN, OP_MAX};
    int kind = roll(&f->dice, f->is_tame ? 12 : 16);
    if (kind == 0)
        return cast(f->cx, type, random_integer(f, random_type(f), depth - 1));
    Expr a = random_integer(f, type, kind == 1 ? depth / 2 : depth - 1);
    if (kind == 1)
        return random_digits(f, a);
    if (kind == 2 && !roll(&f->dice, 4))
        return maximum(f->cx, a, 0);
    if (kind >= 12)
        return random_oddity(f, a, depth);
    Op op = kind < 7 ? PICK_FROM(f, by_constants) : PICK_FROM(f, by_anything);
    return binary(f->cx, op, a, kind < 7 ? random_constant(f, type) : random_integer(f, type, roll(&f->dice, depth)));
}

static Expr random_integer(Fuzzer *f, DType type, int depth)
{
    if (depth <= 0)
        return random_leaf(f, type);
    Expr e = random_operation(f, type, depth);
    if (e->size < 12)
        PUSH(f->cx, &f->made, e);
    return e;
}

static Expr random_vector(Fuzzer *f, DType type, int depth)
{
    static const Op ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_FLOORDIV, OP_FLOORMOD, OP_MIN, OP_BIT_XOR};
    if (depth > 0) {
        Expr a =
            cast(f->cx, with_lanes(type, 4), random_vector(f, roll(&f->dice, 4) ? type : random_type(f), depth - 1));
        Expr b = roll(&f->dice, 2) ? random_constant(f, type) : random_vector(f, type, 0);
        return binary(f->cx, PICK_FROM(f, ops), a, b);
    }
    Expr base = random_integer(f, type, 2);
    if (!roll(&f->dice, 3))
        return broadcast(f->cx, base, 4);
    return ramp(f->cx, base, roll(&f->dice, 2) ? constant(f->cx, type, 1) : random_leaf(f, type), 4);
}

/* A counter as the low digit of a fused index, which is then split elsewhere. */
static Expr random_resplit(Fuzzer *f)
{
    static const Op by_bits[] = {OP_SHL, OP_SHR, OP_BIT_AND};
    Ctx *cx = f->cx;
    int position = roll(&f->dice, f->counters.count);
    Expr low = f->counters.at[position], unit = f->extents.at[position];
    Expr high = roll(&f->dice, 2) ? random_constant(f, low->type) : random_leaf(f, low->type);
    Expr fused = add(cx, mul(cx, high, unit), low), factor = random_constant(f, low->type);
    if (!roll(&f->dice, 3))
        return binary(cx, PICK_FROM(f, by_bits), fused, factor);
    return binary(cx, roll(&f->dice, 2) ? OP_FLOORDIV : OP_FLOORMOD, fused, mul(cx, unit, factor));
}

static Expr random_expr(Fuzzer *f)
{
    if (f->counters.count && !roll(&f->dice, 6))
        return random_resplit(f);
    int kind = roll(&f->dice, 10);
    DType type = random_type(f);
    if (kind >= 2)
        return kind < 5 ? random_condition(f, 1 + roll(&f->dice, 3)) : random_integer(f, type, 1 + roll(&f->dice, 5));
    Expr vector = random_vector(f, type, roll(&f->dice, 3));
    return roll(&f->dice, 4) ? vector : less(f->cx, vector, random_vector(f, type, 0));
}

/* False if it is undefined there. */
static bool evaluate_in(Fuzzer *f, int position, Expr e, int lane, Strictness strictness, Number *value)
{
    World world = {f->vars, f->worlds[position], strictness, false};
    *value = value_in(&world, e, lane);
    return !world.is_undefined;
}

/* Which of its small values the next variable has in this world. */
static int digit_in(const Fuzzer *f, int world)
{
    for (int i = 0; i < f->vars.count; i++)
        world /= f->radix;
    return world % f->radix;
}

static void add_free_variable(Fuzzer *f, Expr var)
{
    bool is_wild = !f->is_tame && (var->is_data || var->type.scalar != SCALAR_I64);
    for (int w = 0; w < f->world_count; w++) {
        Number extreme =
            roll(&f->dice, 2) ? (Number)roll_bits(&f->dice) : (Number)integer_max(var->type) + roll(&f->dice, 4) - 1;
        Number sampled = is_wild && !roll(&f->dice, 3) ? extreme : roll(&f->dice, 41) - 20;
        f->worlds[w][f->vars.count] = wrapped(var->type, f->is_exhaustive ? digit_in(f, w) - f->radix / 2 : sampled);
    }
}

static void add_counter(Fuzzer *f, Expr var)
{
    Expr min = roll(&f->dice, 4) ? constant(f->cx, var->type, 0) : random_integer(f, var->type, roll(&f->dice, 2));
    Expr extent = roll(&f->dice, 3) ? constant(f->cx, var->type, 1 << roll(&f->dice, f->is_exhaustive ? 4 : 6))
                                    : random_integer(f, var->type, roll(&f->dice, 3));
    if (!roll(&f->dice, 8))
        extent = maximum(f->cx, extent, 0);
    assume_range(f->an, var, min, extent);
    PUSH(f->cx, &f->counters, var);
    PUSH(f->cx, &f->extents, extent);
    text_printf(f->cx, &f->facts, "%s from %s for %s\n", var->name, print_expr(f->cx, min), print_expr(f->cx, extent));
    for (int w = 0; w < f->world_count; w++) {
        Number first = 0, count = 0;
        bool runs = evaluate_in(f, w, min, 0, HUGE_IS_UNDEFINED, &first) &&
                    evaluate_in(f, w, extent, 0, HUGE_IS_UNDEFINED, &count) && count > 0;
        Number sampled = roll(&f->dice, 3) ? (Number)roll_bits(&f->dice) : count - roll(&f->dice, 2);
        runs = runs && (!f->is_exhaustive || digit_in(f, w) < count);
        Number value = first + (!runs ? 0 : f->is_exhaustive ? digit_in(f, w) : sampled % count);
        f->is_excluded[w] |= !runs || wrapped(var->type, first + count - 1) != first + count - 1;
        f->worlds[w][f->vars.count] = wrapped(var->type, value);
    }
}

static void add_variable(Fuzzer *f)
{
    const char *name = format_text(f->cx, "v%d", f->vars.count);
    bool is_data = !f->is_tame && !roll(&f->dice, 5);
    Expr var = (is_data ? new_data_var : new_var)(f->cx, name, random_type(f));
    text_printf(f->cx, &f->facts, "%s: %s%s\n", name, type_name(var->type).text, is_data ? " data" : "");
    (is_data || !roll(&f->dice, 4) ? add_free_variable : add_counter)(f, var);
    PUSH(f->cx, &f->vars, var);
}

static Expr add_condition(Fuzzer *f)
{
    Expr condition = random_condition(f, roll(&f->dice, 3));
    Number holds = 0;
    if (evaluate_in(f, roll(&f->dice, f->world_count), condition, 0, HUGE_IS_UNDEFINED, &holds) && !holds)
        condition = unary(f->cx, OP_NOT, condition);
    assume(f->an, condition);
    text_printf(f->cx, &f->facts, "if %s\n", print_expr(f->cx, condition));
    for (int w = 0; w < f->world_count; w++)
        f->is_excluded[w] |= !evaluate_in(f, w, condition, 0, HUGE_IS_UNDEFINED, &holds) || !holds;
    return condition;
}

static void complain(Fuzzer *f, int world, const char *what, Expr e, Expr simple)
{
    for (int i = 0; i < f->vars.count; i++)
        text_printf(f->cx, &f->facts, "v%d=%lld ", i, (long long)f->worlds[world][i]);
    ck_abort_msg("seed %llu: %s\n%.900s\n-> %.900s\n%.1500s", (unsigned long long)f->seed, what, print_expr(f->cx, e),
                 print_expr(f->cx, simple), f->facts.at);
}

static bool is_within(Interval range, Number value)
{
    return (range.low == INT64_MIN || value >= range.low) && (range.high == INT64_MAX || value <= range.high);
}

static bool is_defined(Fuzzer *f, int world, Expr e)
{
    Number unused = 0;
    for (int lane = 0; lane < e->type.lanes; lane++)
        if (!evaluate_in(f, world, e, lane, HUGE_IS_UNDEFINED, &unused))
            return false;
    return true;
}

static void check_expr(Fuzzer *f, Expr e)
{
    Expr simple = simplify(f->an, e);
    f->tally->simplified++;
    f->tally->unsettled += simplify(f->an, simple) != simple;
    Expr wide = simplify(f->an, cast(f->cx, with_lanes(TYPE(I64), e->type.lanes), simple));
    Interval range = bounds(f->an, e);
    int64_t divisor = known_divisor(f->an, e);
    bool is_proved = e->type.scalar == SCALAR_BOOL && prove(f->an, e);
    for (int w = 0; w < f->world_count; w++) {
        for (int lane = 0; !f->is_excluded[w] && lane < e->type.lanes && is_defined(f, w, e); lane++) {
            Number expected = 0, got = 0;
            evaluate_in(f, w, e, lane, HUGE_IS_UNDEFINED, &expected);
            f->tally->comparisons++;
            if (!same_type(e->type, simple->type) || !evaluate_in(f, w, simple, lane, OVERFLOW_IS_UNDEFINED, &got) ||
                got != expected)
                complain(f, w, "the value changed", e, simple);
            if (!evaluate_in(f, w, wide, lane, OVERFLOW_IS_UNDEFINED, &got) || got != wrapped(TYPE(I64), expected))
                complain(f, w, "the widened value changed", e, wide);
            if (!is_within(range, expected))
                complain(f, w, format_text(f->cx, "outside [%ld, %ld]", range.low, range.high), e, simple);
            if (divisor ? expected % divisor != 0 : expected != 0)
                complain(f, w, format_text(f->cx, "not a multiple of %ld", divisor), e, simple);
            if (is_proved && !expected)
                complain(f, w, "proved, but false", e, simple);
        }
    }
}

static void check_exprs(Fuzzer *f, Exprs exprs)
{
    EACH (e, exprs)
        check_expr(f, *e);
}

/* The same expressions are checked before, under and after some conditions, which tests what is remembered. */
static void fuzz_round(Ctx *cx, void *data)
{
    Fuzzer *f = data;
    f->an = new_analyzer(cx, NULL);
    f->is_tame = roll(&f->dice, 2);
    for (int i = 0; i < COUNT_OF(integer_types); i++) {
        struct BufferNode buffer = {
            scalar_name(integer_types[i]), {integer_types[i], 1}, .shape = EXPRS(cx, index_constant(cx, 64))};
        f->buffers[integer_types[i]] = new_buffer(cx, buffer);
    }
    int var_count = 2 + roll(&f->dice, f->is_exhaustive ? 2 : VAR_COUNT - 1);
    f->radix = var_count == 2 ? 22 : 8;
    f->world_count = !f->is_exhaustive ? SAMPLED_WORLDS : f->radix * f->radix * (var_count == 2 ? 1 : f->radix);
    for (int i = 0; i < var_count; i++)
        add_variable(f);
    Exprs exprs = {0};
    for (int i = 0; i < EXPRS_PER_ROUND; i++)
        PUSH(cx, &exprs, random_expr(f));
    check_exprs(f, exprs);

    Fuzzer guarded_copy = *f;
    int mark = facts_mark(f->an);
    for (int left = 1 + roll(&f->dice, 2); left > 0; left--)
        PUSH(cx, &exprs, add_condition(&guarded_copy));
    check_exprs(&guarded_copy, exprs);
    forget_since(f->an, mark);
    check_exprs(f, exprs);
}

static void run_rounds(int shard, bool is_exhaustive)
{
    long rounds = episodes(DEFAULT_ROUNDS);
    Tally tally = {0};
    for (long seed = shard; seed < rounds; seed += SHARDS) {
        Ctx cx = {0};
        Fuzzer f = {&cx, .seed = (uint64_t)seed, .dice.state = (uint64_t)seed << 32, .is_exhaustive = is_exhaustive,
                    .tally = &tally};
        ck_assert_msg(protect(&cx, fuzz_round, &f), "seed %ld: %s", seed, cx.error);
        ctx_release(&cx);
    }
    ck_assert_int_gt(tally.comparisons, tally.simplified * 4);
    /* Work is bounded, so a second simplification may rarely find more. */
    ck_assert_int_le(tally.unsettled, tally.simplified / 10000);
}

TEST_EACH(analysis_agrees_with_evaluation, SHARDS)
{
    run_rounds(_i, false);
}

TEST_EACH(rewrites_hold_for_all_small_values, SHARDS)
{
    run_rounds(_i, true);
}
