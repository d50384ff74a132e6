/* Random products and convolutions, on every chip and with any of the planner's candidates, against the evaluator. */
#include "../lower/harness.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_AXES = 12 };

typedef struct {
    Phrase extent, index;
    int size;
} Dimension;

typedef struct {
    Dimension at[MAX_AXES];
    int count;
} Dimensions;

typedef struct {
    const char *a, *b, *sum, *result;
} Types;

static const Types type_mixes[] = {
    {"float16", "float16", "float32", "float16"},
    {"float16", "float16", "float32", "float32"},
    {"float16", "float16", "float16", "float16"},
    {"bfloat16", "bfloat16", "float32", "bfloat16"},
    {"float32", "float32", "float32", "float32"},
    {"int8", "int8", "int32", "int32"},
    {"uint8", "int8", "int32", "int32"},
    {"int8", "uint8", "int32", "int8"},
    {"uint8", "uint8", "int32", "int32"},
    {"float8_e4m3fn", "float8_e4m3fn", "float32", "bfloat16"},
    {"float8_e4m3fn", "float8_e5m2", "float32", "float32"},
    {"float8_e5m2fnuz", "float8_e4m3fnuz", "float32", "float16"},
    {"float16", "int8", "float32", "float32"},
    {"float16", "bfloat16", "float32", "float32"},
    {"int16", "int32", "int32", "int32"},
    {"float64", "float64", "float64", "float64"},
    {"int8", "int32", "int64", "int64"},
};

/* out[spatial] = the sum over `reduced` of A[a] * B[b], where A is `padding` unless `is_inside` holds. */
typedef struct {
    Dice dice;
    Trial trial;
    int symbols;
    Types types;
    Dimensions spatial, reduced, a, b;
    Phrase is_inside;
    Script script;
    bool wants_wgmma;
} Drawing;

static void add(Dimensions *list, Dimension dimension)
{
    list->at[list->count++] = dimension;
}

static void shuffle(Dice *dice, Dimensions *list)
{
    for (int i = list->count - 1; i > 0; i--) {
        int other = roll(dice, i + 1);
        Dimension held = list->at[i];
        list->at[i] = list->at[other];
        list->at[other] = held;
    }
}

static Dimension constant_axis(const char *name, int size)
{
    return (Dimension){phrase("%d", size), phrase("%s", name), size};
}

/* The planner takes a symbolic extent for a large one, so these also reach its large tiles. */
static Dimension any_axis(Drawing *d, const char *name, int size)
{
    static const char *const symbols[] = {"s0", "s1", "s2", "s3"};
    Dimension axis = constant_axis(name, size);
    if (d->symbols == 4 || roll(&d->dice, 3))
        return axis;
    axis.size = roll(&d->dice, 16) ? size : roll(&d->dice, 2);
    axis.extent = phrase("%s", symbols[d->symbols]);
    d->trial.settings[d->symbols] = (tirc_setting){symbols[d->symbols], tirc_int(axis.size)};
    d->symbols++;
    return axis;
}

static Phrase joined(const Dimensions *list, bool wants_indices)
{
    Phrase all = {""};
    for (int i = 0; i < list->count; i++)
        all = phrase("%s%s, ", all.text, (wants_indices ? list->at[i].index : list->at[i].extent).text);
    return all;
}

/* Some parameters are views with gaps after their rows. */
static void declare(Drawing *d, const char *name, const Dimensions *shape, const char *type)
{
    Phrase strides = {""}, stride = phrase("1");
    int gap = PICK(&d->dice, int, 0, 0, 0, 0, 3, 16);
    for (int i = shape->count - 1; i >= 0; i--) {
        strides = phrase("%s, %s", stride.text, strides.text);
        stride = phrase("%s * (%s + %d)", stride.text, shape->at[i].extent.text, i == shape->count - 1 ? gap : 0);
    }
    line(&d->script, 1, "%s = T.match_buffer(%s_, (%s), \"%s\"%s)", name, name, joined(shape, false).text, type,
         gap ? phrase(", strides=(%s)", strides.text).text : "");
}

static void open_block(Drawing *d, const char *name, const Dimensions *spatial, const Dimensions *reduced)
{
    Phrase loops = {""}, kinds = {""};
    for (int i = 0; i < spatial->count + reduced->count; i++) {
        loops = phrase("%sl%d, ", loops.text, i);
        kinds = phrase("%s%c", kinds.text, i < spatial->count ? 'S' : 'R');
    }
    line(&d->script, 1, "for %s in T.grid(%s%s):", loops.text, joined(spatial, false).text,
         joined(reduced, false).text);
    line(&d->script, 2, "with T.block(\"%s\"):", name);
    line(&d->script, 3, "%s%s = T.axis.remap(\"%s\", [%s])", joined(spatial, true).text, joined(reduced, true).text,
         kinds.text, loops.text);
}

/* Some of these make something other than 0 of a padding 0. */
static Phrase factor(Drawing *d, const char *name, const Dimensions *list, const char *type)
{
    Phrase element = phrase("%s[%s]", name, joined(list, true).text);
    int prologue = strstr(type, "float8") ? 9 : roll(&d->dice, 10);
    if (prologue == 0)
        return phrase("(%s + T.%s(1))", element.text, type);
    return prologue == 1 ? phrase("T.max(%s, T.%s(0))", element.text, type) : element;
}

static void write_epilogue(Drawing *d, const Dimensions *out, const Dimension *biased)
{
    const char *sum = d->types.sum, *result = d->types.result;
    Phrase value = phrase("Sum[%s]", joined(&d->spatial, true).text), at = joined(out, true);
    open_block(d, "epilogue", &d->spatial, &(Dimensions){0});
    if (roll(&d->dice, 3) == 0)
        value = phrase("T.max(%s + Bias[%s], T.%s(0))", value.text, biased->index.text, sum);
    if (roll(&d->dice, 4) == 0)
        line(&d->script, 3, "Also[%s] = %s", joined(&d->spatial, true).text, value.text);
    if (roll(&d->dice, 4) == 0)
        value = phrase("%s + T.Cast(\"%s\", Out[%s])", value.text, sum, at.text);
    line(&d->script, 3, "Out[%s] = T.Cast(\"%s\", %s)", at.text, result, value.text);
}

static void write_function(Drawing *d, const Dimensions *out)
{
    Script *script = &d->script;
    const char *sum = d->types.sum;
    const Dimension *biased = &d->spatial.at[roll(&d->dice, d->spatial.count)];
    line(script, 0, "@T.prim_func");
    line(script, 0, "def f(A_: T.handle, B_: T.handle, Bias_: T.handle, Out_: T.handle, Also_: T.handle):");
    for (int i = 0; i < d->symbols; i++)
        line(script, 1, "s%d = T.%s()", i, d->dice.state % 2 ? "int64" : "int32");
    declare(d, "A", &d->a, d->types.a);
    declare(d, "B", &d->b, d->types.b);
    declare(d, "Bias", &(Dimensions){{*biased}, 1}, sum);
    declare(d, "Out", out, d->types.result);
    declare(d, "Also", &d->spatial, sum);
    Phrase extents = joined(&d->spatial, false), at = joined(&d->spatial, true);
    line(script, 1, "Sum = T.alloc_buffer((%s), \"%s\")", extents.text, sum);
    open_block(d, "start", &d->spatial, &(Dimensions){0});
    line(script, 3, "Sum[%s] = T.%s(%d)", at.text, sum, roll(&d->dice, 5) ? 0 : 3);

    Phrase a = factor(d, "A", &d->a, d->types.a), b = factor(d, "B", &d->b, d->types.b);
    bool skips = d->is_inside.text[0] && roll(&d->dice, 4) == 0;
    if (d->is_inside.text[0] && !skips)
        a = phrase("T.if_then_else(%s, %s, T.%s(%d))", d->is_inside.text, a.text, d->types.a, !roll(&d->dice, 8));
    open_block(d, "product", &d->spatial, &d->reduced);
    if (skips)
        line(script, 3, "if %s:", d->is_inside.text);
    line(script, 3 + skips, "Sum[%s] = Sum[%s] + T.Cast(\"%s\", %s) * T.Cast(\"%s\", %s)%s", at.text, at.text, sum,
         a.text, sum, b.text, roll(&d->dice, 8) ? "" : phrase(" * T.%s(2)", sum).text);
    write_epilogue(d, out, biased);
}

static void start_drawing(Drawing *d, int number)
{
    *d = (Drawing){.dice = dice_for(number)};
    size_t targets = 0;
    tirc_target_info info = {.struct_size = sizeof info};
    while (tirc_target_at(targets, &info))
        targets++;
    /* sm_90a has a second engine, and so a second turn. */
    d->wants_wgmma = !tirc_target_at((size_t)number % (targets + 1), &info);
    d->trial.target = d->wants_wgmma ? "sm_90a" : info.name;
    d->types =
        type_mixes[roll(&d->dice, 2) ? roll(&d->dice, 4) : roll(&d->dice, sizeof type_mixes / sizeof *type_mixes)];
}

static void run_drawing(Drawing *d, const Dimensions *out)
{
    write_function(d, out);
    d->trial.source = d->script.text;
    for (int i = 0; i < 5; i++)
        d->trial.offsets[i] = roll(&d->dice, 12) == 0;
    Choices choices = choices_of(&d->trial);
    d->trial.choices = choices.count && roll(&d->dice, 4) ? choices.at[roll(&d->dice, choices.count)] : NULL;
    for (int tries = 0; d->wants_wgmma && choices.count && tries < 50; tries++)
        if (!d->trial.choices || !strstr(d->trial.choices, "wgmma"))
            d->trial.choices = choices.at[roll(&d->dice, choices.count)];
    expect_correct(&d->trial, NULL);
    free_choices(&choices);
}

static void add_axes(Drawing *d, const char *names, int size, Dimensions *users[3])
{
    int parts = roll(&d->dice, 4) ? 1 : 2, first = PICK(&d->dice, int, 2, 3, 5);
    for (int i = 0; i < parts; i++) {
        Dimension axis = any_axis(d, phrase("%c", names[i]).text,
                                  parts == 1 ? size
                                  : i        ? (size + first - 1) / first
                                             : first);
        for (int j = 0; j < 3; j++)
            if (users[j])
                add(users[j], axis);
    }
}

TEST_EACH(random_products_are_right, episodes(34))
{
    Drawing *d = malloc(sizeof *d);
    start_drawing(d, _i);
    Dice *dice = &d->dice;
    for (int i = roll(dice, 6) - 3; i > 0; i--) {
        Dimension axis = any_axis(d, i == 1 ? "g" : "h", 2 + roll(dice, 2));
        int shared_by = roll(dice, 4);
        add(&d->spatial, axis);
        if (shared_by != 0)
            add(&d->a, axis);
        if (shared_by != 1)
            add(&d->b, axis);
    }
    bool is_tall = d->spatial.count == 0 && roll(dice, 2);
    add_axes(d, "ij", is_tall ? PICK(dice, int, 257, 264, 300) : PICK(dice, int, 2, 7, 16, 17, 32, 40, 65),
             (Dimensions *[]){&d->spatial, &d->a, NULL});
    add_axes(d, "uv", PICK(dice, int, 8, 24, 31, 32, 48, 66, 136), (Dimensions *[]){&d->spatial, &d->b, NULL});
    add_axes(d, "pq", is_tall ? PICK(dice, int, 9, 32, 80) : PICK(dice, int, 5, 16, 48, 63, 128, 200, 528),
             (Dimensions *[]){&d->reduced, &d->a, &d->b});
    Dimensions out = d->spatial;
    Dimensions *lists[] = {&d->a, &d->b, &out};
    for (int i = 0; i < 3; i++)
        if (roll(dice, i == 2 ? 4 : 2) == 0)
            shuffle(dice, lists[i]);
    run_drawing(d, &out);
    free(d);
}

static void add_window(Drawing *d, int number, int size)
{
    int taps = PICK(&d->dice, int, 1, 2, 3, 3), stride = PICK(&d->dice, int, 1, 1, 2);
    int dilation = PICK(&d->dice, int, 1, 1, 2), padding = roll(&d->dice, taps);
    int span = (size - 1) * stride + (taps - 1) * dilation + 1, input = span > 2 * padding ? span - 2 * padding : 1;
    Dimension position = constant_axis(phrase("x%d", number).text, size),
              tap = constant_axis(phrase("t%d", number).text, taps);
    Phrase index = phrase("x%d * %d + t%d * %d - %d", number, stride, number, dilation, padding);
    add(&d->spatial, position);
    add(&d->reduced, tap);
    add(&d->b, tap);
    add(&d->a, constant_axis(index.text, input));
    if (padding)
        d->is_inside = phrase("%s%s0 <= %s and %s < %d", d->is_inside.text, d->is_inside.text[0] ? " and " : "",
                              index.text, index.text, input);
}

TEST_EACH(random_convolutions_are_right, episodes(17))
{
    Drawing *d = malloc(sizeof *d);
    start_drawing(d, _i + 1000003);
    Dice *dice = &d->dice;
    int rank = 1 + roll(dice, 3), groups = PICK(dice, int, 1, 1, 2, 3), filters = PICK(dice, int, 8, 13, 32);
    int depth = rank == 3 ? PICK(dice, int, 3, 8) : PICK(dice, int, 3, 8, 16, 20, 32);
    Dimension image = any_axis(d, "n", 1 + roll(dice, 2)), filter = constant_axis("f", groups * filters);
    Dimension channel = groups == 1 ? any_axis(d, "c", depth) : constant_axis("c", depth), input = channel;
    if (groups > 1)
        input = constant_axis(phrase("f // %d * %d + c", filters, depth).text, groups * depth);
    bool has_channels_last = roll(dice, 2), has_filters_last = has_channels_last && roll(dice, 2);
    add(&d->spatial, image);
    add(&d->a, image);
    if (!has_filters_last)
        add(&d->b, filter);
    for (int turn = 0; turn < 2; turn++) {
        for (int i = 0; turn != has_channels_last && i < rank; i++)
            add_window(d, i, rank == 1 ? PICK(dice, int, 24, 77) : rank == 2 ? PICK(dice, int, 5, 8, 12) : 4);
        if (turn != has_channels_last)
            continue;
        add(&d->spatial, filter);
        add(&d->reduced, channel);
        add(&d->a, input);
        add(&d->b, channel);
    }
    if (has_filters_last)
        add(&d->b, filter);
    run_drawing(d, &d->spatial);
    free(d);
}
