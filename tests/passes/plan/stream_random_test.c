/* Random maps, reductions and row programs. TIRC_EPISODES sets how many of each are tried on each kind of warp. */
#include "../lower/harness.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_AXES = 4, MAX_POINTS = 12000, MAX_WORDS = 1 << 16, DEFAULT_EPISODES = 4 };

typedef struct {
    Dice dice;
    int axes;
    const char *extents[MAX_AXES];
    unsigned all, reduced; /* sets of axes */
    bool is_integer;       /* it computes in int32, or else in float32 */
    int params, blocks;
    Script signature, declarations, body;
    Trial trial;
    char words[MAX_WORDS];
    int word_bytes;
} Case;

typedef struct {
    const char *name, *type;
    int order[MAX_AXES], rank;
} Tensor;

static const char *say(Case *c, const char *format, ...) __attribute__((format(printf, 2, 3)));
static const char *say(Case *c, const char *format, ...)
{
    char *text = c->words + c->word_bytes;
    va_list arguments;
    va_start(arguments, format);
    c->word_bytes += vsnprintf(text, (size_t)(MAX_WORDS - c->word_bytes), format, arguments) + 1;
    va_end(arguments);
    ck_assert_int_lt(c->word_bytes, MAX_WORDS);
    return text;
}

static bool one_in(Case *c, int sides)
{
    return roll(&c->dice, sides) == 0;
}

static void choose_space(Case *c)
{
    c->axes = PICK(&c->dice, int, 1, 2, 2, 2, 2, 3, 3, 4);
    c->all = (1U << c->axes) - 1;
    c->is_integer = one_in(c, 2);
    int points = 1, symbols = 0, first = roll(&c->dice, c->axes);
    bool has_symbols = one_in(c, 3), is_round = one_in(c, 2);
    for (int i = 0; i < c->axes; i++) {
        int axis = (first + i) % c->axes, extent = 0;
        do
            extent = is_round ? PICK(&c->dice, int, 1, 2, 4, 8, 16, 16, 32, 48, 64, 160, 512, 2064)
                              : PICK(&c->dice, int, 1, 2, 3, 5, 7, 12, 16, 33, 64, 131, 301, 2053);
        while (points * extent > MAX_POINTS);
        points *= extent;
        c->extents[axis] = say(c, "%d", extent);
        if (!has_symbols || symbols == 3 || one_in(c, 3))
            continue;
        c->extents[axis] = say(c, "n%d", axis);
        c->trial.settings[symbols++] = (tirc_setting){c->extents[axis], tirc_int(one_in(c, 8) ? 0 : extent)};
        line(&c->declarations, 1, "%s = T.int64()", c->extents[axis]);
    }
}

static const char *wide_type(const Case *c)
{
    return c->is_integer ? "int32" : "float32";
}

static const char *any_type(Case *c)
{
    return c->is_integer
               ? PICK(&c->dice, const char *, "int8", "uint8", "int16", "int32", "int64")
               : PICK(&c->dice, const char *, "float16", "float16", "bfloat16", "float32", "float32", "float64");
}

static Tensor shaped(Case *c, const char *name, const char *type, unsigned axes)
{
    Tensor t = {name, type, {0}, 0};
    for (int axis = 0; axis < c->axes; axis++)
        if (axes >> axis & 1)
            t.order[t.rank++] = axis;
    for (int i = one_in(c, 3) ? t.rank - 1 : 0; i > 0; i--) {
        int other = roll(&c->dice, i + 1), axis = t.order[i];
        t.order[i] = t.order[other];
        t.order[other] = axis;
    }
    return t;
}

static const char *shape_of(Case *c, Tensor t)
{
    const char *shape = "";
    for (int i = 0; i < t.rank; i++)
        shape = say(c, "%s%s, ", shape, c->extents[t.order[i]]);
    return shape;
}

static const char *padded_strides(Case *c, Tensor t)
{
    const char *strides = "", *stride = one_in(c, 4) ? "2" : "1";
    for (int i = MAX_AXES - 1; i >= 0; i--) {
        if (i >= t.rank)
            continue;
        strides = say(c, "%s, %s", stride, strides);
        stride = say(c, "%s * (%s + %d)", stride, c->extents[t.order[i]], PICK(&c->dice, int, 0, 1, 8));
    }
    return say(c, ", strides=(%s)", strides);
}

static Tensor parameter(Case *c, const char *type, unsigned axes)
{
    Tensor t = shaped(c, say(c, "P%d", c->params), type, axes);
    line(&c->signature, 1, "p%d: T.handle,", c->params);
    line(&c->declarations, 1, "%s = T.match_buffer(p%d, (%s), \"%s\"%s)", t.name, c->params, shape_of(c, t), type,
         t.rank && one_in(c, 8) ? padded_strides(c, t) : "");
    c->trial.offsets[c->params++] = one_in(c, 16);
    return t;
}

/* Now and then the caller sees it too. */
static Tensor intermediate(Case *c, const char *type, unsigned axes)
{
    if (c->params < MAX_TEST_PARAMS - 2 && one_in(c, 4))
        return parameter(c, type, axes);
    Tensor t = shaped(c, say(c, "W%d", c->declarations.length), type, axes);
    line(&c->declarations, 1, "%s = T.alloc_buffer((%s), \"%s\")", t.name, shape_of(c, t), type);
    return t;
}

static const char *element_with(Case *c, Tensor t, int axis, const char *index)
{
    const char *indices = t.rank ? "" : "()";
    for (int i = 0; i < t.rank; i++)
        indices = say(c, "%s%s%s", indices, i ? ", " : "", t.order[i] == axis ? index : say(c, "v%d", t.order[i]));
    return say(c, "%s[%s]", t.name, indices);
}

static const char *element(Case *c, Tensor t)
{
    return element_with(c, t, -1, NULL);
}

static const char *as(Case *c, const char *type, const char *value)
{
    return say(c, "T.Cast(\"%s\", %s)", type, value);
}

static const char *value_of(Case *c, Tensor t)
{
    return as(c, wide_type(c), element(c, t));
}

static unsigned some_axes(Case *c)
{
    return (unsigned)roll(&c->dice, (int)c->all + 1);
}

/* The tensor as it is, padded, reversed, repeated or gathered along an axis, or masked, perhaps with a broadcast
 * operand. */
static const char *random_input(Case *c, Tensor t)
{
    int axis = roll(&c->dice, c->axes);
    const char *value = element(c, t);
    switch (roll(&c->dice, 10)) {
    case 0:
        value = say(c, "T.if_then_else(v%d >= 1, %s, %s)", axis, element_with(c, t, axis, say(c, "v%d - 1", axis)),
                    as(c, t.type, "1"));
        break;
    case 1: value = element_with(c, t, axis, say(c, "%s - 1 - v%d", c->extents[axis], axis)); break;
    case 2: value = element_with(c, t, axis, say(c, "v%d // 4", axis)); break;
    case 3: value = element_with(c, t, axis, element(c, parameter(c, "int32", 1U << axis))); break;
    case 4:
        value = say(c, "T.if_then_else(%s > 0, %s, %s)", element(c, parameter(c, "int8", some_axes(c))), value,
                    as(c, t.type, "2"));
        break;
    default: break;
    }
    value = as(c, wide_type(c), value);
    if (one_in(c, 2))
        return value;
    const char *operation = PICK(&c->dice, const char *, "+", "*");
    return say(c, "(%s %s %s)", value, operation, value_of(c, parameter(c, any_type(c), some_axes(c))));
}

/* Its statements follow at depth 3. */
static void open_block(Case *c, unsigned axes, unsigned reduced)
{
    const char *counters = "once", *extents = "1";
    for (int axis = 0; axis < c->axes; axis++) {
        counters = axes >> axis & 1 ? say(c, "%s, i%d", counters, axis) : counters;
        extents = axes >> axis & 1 ? say(c, "%s, %s", extents, c->extents[axis]) : extents;
    }
    line(&c->body, 1, "for %s in T.grid(%s):", counters, extents);
    line(&c->body, 2, "with T.block(\"b%d\"):", c->blocks++);
    for (int axis = 0; axis < c->axes; axis++)
        if (axes >> axis & 1)
            line(&c->body, 3, "v%d = T.axis.%s(%s, i%d)", axis, reduced >> axis & 1 ? "reduce" : "spatial",
                 c->extents[axis], axis);
}

static void write_map(Case *c, Tensor target, unsigned axes, const char *value)
{
    open_block(c, axes, 0);
    bool is_guarded = target.name[0] == 'P' && target.rank && one_in(c, 8);
    if (is_guarded)
        line(&c->body, 3, "if v%d %% 5 < 3:", target.order[0]);
    line(&c->body, 3 + is_guarded, "%s = %s", element(c, target), as(c, target.type, value));
}

static int first_reduced(const Case *c)
{
    return __builtin_ctz(c->reduced);
}

/* The terms are coarse, so that there are ties for the first or the last to win. */
static Tensor write_argmax(Case *c, const char *term)
{
    Tensor place = intermediate(c, "int32", c->all & ~c->reduced),
           peak = intermediate(c, "int32", c->all & ~c->reduced);
    write_map(c, place, c->all & ~c->reduced, "-1");
    write_map(c, peak, c->all & ~c->reduced, "0");
    open_block(c, c->all, c->reduced);
    const char *key = say(c, "%s %% 5", term);
    const char *stays = say(c, "%s %s %s", element(c, peak), PICK(&c->dice, const char *, ">", ">="), key);
    const char *index = "0";
    for (int axis = 0; axis < c->axes; axis++)
        index = c->reduced >> axis & 1 ? say(c, "%s + v%d", index, axis) : index;
    line(&c->body, 3, "place: T.int32 = T.Select(%s, %s, T.Cast(\"int32\", %s))", stays, element(c, place), index);
    line(&c->body, 3, "peak: T.int32 = T.Select(%s, %s, %s)", stays, element(c, peak), key);
    line(&c->body, 3, "%s = place", element(c, place));
    line(&c->body, 3, "%s = peak", element(c, peak));
    return place;
}

static Tensor write_reduction(Case *c, const char *term)
{
    int kind = roll(&c->dice, c->is_integer ? 7 : 4);
    if (kind == 6)
        return write_argmax(c, term);
    unsigned rows = c->all & ~c->reduced;
    Tensor total = intermediate(c, wide_type(c), rows);
    const char *own = element(c, total), *init = as(c, total.type, PICK(&c->dice, const char *, "0", "0", "3"));
    bool has_condition = one_in(c, 6), has_init_block = !has_condition && c->trial.settings[0].name == NULL;
    if (!has_init_block)
        write_map(c, total, rows, init);
    open_block(c, c->all, c->reduced);
    if (has_init_block) {
        line(&c->body, 3, "with T.init():");
        line(&c->body, 4, "%s = %s", own, init);
    }
    if (has_condition)
        line(&c->body, 3, "if v%d <= v%d + 2:", first_reduced(c), roll(&c->dice, c->axes));
    const char *next = kind <= 1   ? say(c, "%s + %s", own, term)
                       : kind <= 3 ? say(c, "T.%s(%s, %s)", kind == 2 ? "max" : "min", own, term)
                       : kind == 4 ? say(c, "%s ^ %s", own, term)
                                   : say(c, "T.Select(%s < %s, %s, %s)", own, term, term, own);
    line(&c->body, 3 + has_condition, "%s = %s", own, next);
    return total;
}

static void make_map(Case *c)
{
    Tensor input = parameter(c, any_type(c), c->all);
    if (one_in(c, 6)) {
        write_map(c, input, c->all,
                  say(c, "%s + %s", value_of(c, input), random_input(c, parameter(c, any_type(c), c->all))));
        return;
    }
    const char *value = random_input(c, input);
    write_map(c, parameter(c, any_type(c), c->all), c->all, value);
    if (one_in(c, 3))
        write_map(c, parameter(c, any_type(c), c->all), c->all, say(c, "%s * 2", value));
}

static void make_reduction(Case *c)
{
    c->reduced = 1 + (unsigned)roll(&c->dice, (int)c->all);
    unsigned rows = c->all & ~c->reduced;
    Tensor total = write_reduction(c, random_input(c, parameter(c, any_type(c), c->all)));
    const char *addend = one_in(c, 2) ? "1" : value_of(c, parameter(c, any_type(c), rows & some_axes(c)));
    write_map(c, parameter(c, any_type(c), rows), rows, say(c, "%s + %s", value_of(c, total), addend));
}

static void make_row_program(Case *c)
{
    c->reduced = 1 + (unsigned)roll(&c->dice, (int)c->all);
    Tensor input = parameter(c, any_type(c), c->all);
    bool is_in_place = one_in(c, 5);
    const char *value = is_in_place ? value_of(c, input) : random_input(c, input), *totals = "0";
    for (int passes = 1 + roll(&c->dice, 3); passes > 0; passes--) {
        if (one_in(c, 3)) {
            Tensor stored = intermediate(c, wide_type(c), c->all);
            write_map(c, stored, c->all, value);
            value = element(c, stored);
        }
        const char *total = value_of(c, write_reduction(c, value));
        if (passes == 1 && c->is_integer && !is_in_place && one_in(c, 4))
            value = say(c, "T.if_then_else(%s %% 2 == 0, %s, %s)", value, element_with(c, input, 0, "0"), total);
        if (one_in(c, 3))
            totals = say(c, "%s + %s", totals, total);
        else
            value =
                c->is_integer ? say(c, "(%s - %s * 3)", value, total) : say(c, "T.sigmoid(%s - %s / 64)", value, total);
    }
    write_map(c, is_in_place ? input : parameter(c, any_type(c), c->all), c->all, say(c, "%s + %s", value, totals));
}

/* With the model's choices, and then with a random one. */
static void try_case(Case *c)
{
    c->trial.source =
        say(c, "@T.prim_func\ndef random(\n%s):\n%s%s", c->signature.text, c->declarations.text, c->body.text);
    char *plan = explained(&c->trial);
    ck_assert_msg(occurrences(plan, "\"fallback\"") == 0, "the fallback took a part of\n%s", c->trial.source);
    tirc_free(plan);
    Choices choices = choices_of(&c->trial);
    if (one_in(c, 3) || choices.count == 0)
        expect_correct(&c->trial, NULL);
    if (choices.count) {
        c->trial.choices = choices.at[roll(&c->dice, choices.count)];
        expect_correct(&c->trial, NULL);
    }
    free_choices(&choices);
}

static void try_cases(void (*make)(Case *c), int test_case)
{
    Dice dice = dice_for(test_case);
    for (int left = episodes(DEFAULT_EPISODES); left > 0; left--) {
        Case *c = calloc(1, sizeof *c);
        c->dice.state = (uint64_t)roll(&dice, INT32_MAX) << 20;
        c->trial.target = test_case % 3 == 0 && one_in(c, 2) ? "sm_90a" : warp_kinds[test_case % 3];
        choose_space(c);
        make(c);
        try_case(c);
        free(c);
    }
}

TEST_EACH(random_maps_agree_with_the_evaluator, 3)
{
    try_cases(make_map, _i);
}

TEST_EACH(random_reductions_agree_with_the_evaluator, 3)
{
    try_cases(make_reduction, 3 + _i);
}

TEST_EACH(random_row_programs_agree_with_the_evaluator, 3)
{
    try_cases(make_row_program, 6 + _i);
}
