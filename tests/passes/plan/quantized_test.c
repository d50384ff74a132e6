/* Quantized weights: their exact values, their products, and the instructions that these take. */
#include "weights.h"

#include <stdlib.h>
#include <string.h>

static Format integer_format(Dice *dice)
{
    Format f = {
        PICK(dice, Scalar, SCALAR_U32, SCALAR_U32, SCALAR_I32, SCALAR_U8, SCALAR_U8, SCALAR_I8, SCALAR_U16, SCALAR_U64),
        .bits = 4};
    f.bits = element_bytes((DType){f.stored, 1}) == 1 ? PICK(dice, int, 0, 4) : PICK(dice, int, 4, 4, 4, 8, 2, 3);
    f.spelling = roll(dice, FIELD_SPELLINGS);
    f.is_transposed = roll(dice, 3) == 0;
    f.packs_rows = f.is_transposed && roll(dice, 2);
    f.group = PICK(dice, int, 32, 32, 64, 128, 16, 96, 0);
    f.zero = roll(dice, f.group ? ZERO_KINDS : LOADED_ZERO);
    f.result = f.computed = f.scale = PICK(dice, Scalar, SCALAR_F16, SCALAR_F16, SCALAR_BF16);
    f.computed = roll(dice, 3) ? f.computed : SCALAR_F32;
    f.scale = f.computed == SCALAR_F32 && roll(dice, 2) ? SCALAR_F32 : f.scale;
    return f;
}

TEST_EACH(integer_weights_have_the_bits_of_the_source, episodes(26))
{
    Dice dice = dice_for(_i);
    Format f = integer_format(&dice);
    f.result = f.computed == SCALAR_F32 && roll(&dice, 2) ? SCALAR_F32 : f.result;
    if (f.bits && roll(&dice, 6) == 0) {
        f.computed = f.result = PICK(&dice, Scalar, SCALAR_I8, SCALAR_U8);
        f.group = 0;
        f.zero = roll(&dice, FLOAT_ZERO);
    }
    expect_exact_weights(&f, target_in_turn(_i), &dice);
}

TEST_EACH(every_float8_code_is_widened_exactly, 6)
{
    Dice dice = dice_for(_i);
    static const Scalar results[] = {SCALAR_F16, SCALAR_BF16, SCALAR_F32};
    Format f = {_i % 2 ? SCALAR_E5M2 : SCALAR_E4M3, .computed = results[_i / 2], .result = results[_i / 2]};
    expect_exact_weights(&f, warp_kinds[(_i + _i / 3) % 3], &dice);
}

static void draw_format(Dice *dice, Layer *layer)
{
    Format *f = &layer->format;
    *f = integer_format(dice);
    layer->activation = f->result;
    int kind = roll(dice, 8);
    if (kind < 4)
        f->computed = f->result = SCALAR_F32;
    if (kind < 2) {
        f->group = PICK(dice, int, 32, 64, 128, 256);
        f->scale = SCALAR_F32;
        layer->scales_activations = roll(dice, 4);
    }
    if (kind == 0) {
        *f = (Format){PICK(dice, Scalar, SCALAR_E4M3, SCALAR_E4M3, SCALAR_E5M2, SCALAR_E4M3_FNUZ),
                      .is_transposed = f->is_transposed,
                      .group = f->group,
                      .scaled_rows = PICK(dice, int, 1, 32, 128),
                      SCALAR_F32,
                      SCALAR_F32,
                      SCALAR_F32};
        layer->activation = roll(dice, 4) ? f->stored : layer->activation;
    }
    if (kind == 1)
        layer->activation = SCALAR_I8;
}

TEST_EACH(random_quantized_layers_are_right, episodes(18))
{
    Dice dice = dice_for(_i + 2000003);
    Layer layer = {.m = PICK(&dice, int, 1, 1, 2, 3, 8, 13, 16, 27, 70)};
    draw_format(&dice, &layer);
    layer.n = PICK(&dice, int, 32, 40, 64, 77, 136);
    layer.k = PICK(&dice, int, 64, 128, 200, 256, 288, 640);
    layer.is_symbolic[0] = roll(&dice, 3) == 0;
    layer.is_symbolic[1] = roll(&dice, 8) == 0;
    layer.is_symbolic[2] = roll(&dice, 8) == 0;
    layer.m = layer.is_symbolic[0] && roll(&dice, 3) == 0 ? PICK(&dice, int, 1, 260) : layer.m;
    Script script = {0};
    Trial trial = {.target = target_in_turn(_i)};
    write_layer(&layer, &script, &trial);
    Choices choices = choices_of(&trial);
    trial.choices = any_choice_with(&choices, "", &dice);
    expect_right_layer(&layer, trial, &dice);
    free_choices(&choices);
}

static const Format int4_in_halves = {SCALAR_U32, 4,         .zero = FLOAT_ZERO, .group = 32, .computed = SCALAR_F16,
                                      SCALAR_F16, SCALAR_F16};
static const Format int4_in_floats = {SCALAR_U32, 4,         .zero = FLOAT_ZERO, .group = 128, .computed = SCALAR_F32,
                                      SCALAR_F16, SCALAR_F32};
static const Format float8_blocks = {SCALAR_E4M3, .group = 128, 128, SCALAR_F32, SCALAR_F32, SCALAR_F32};
static const Format int8_groups = {SCALAR_I8, .group = 128, .computed = SCALAR_F32, SCALAR_F32, SCALAR_F32};

TEST_EACH(scaled_weights_feed_the_matrix_units_at_any_batch, 4)
{
    static const struct {
        const Format *format;
        Scalar activation;
        const char *target, *instruction;
    } cases[] = {
        {&int4_in_halves, SCALAR_F16, "sm_80", "mma16x8x16"},
        {&int4_in_floats, SCALAR_BF16, "gfx1100", "wmma16x16x16"},
        {&float8_blocks, SCALAR_E4M3, "sm_89", "mma16x8x32"},
        {&int8_groups, SCALAR_I8, "gfx942", "mfma"},
    };
    Layer layer = {*cases[_i].format, cases[_i].activation, _i >= 2, 1, 4096, 4096, {true}};
    Script script = {0};
    Trial trial = {.target = cases[_i].target};
    write_layer(&layer, &script, &trial);
    static const int batches[] = {1, 16, 100, 5000};
    for (size_t i = 0; i < sizeof batches / sizeof *batches; i++) {
        trial.settings[0].value = tirc_int(batches[i]);
        Choices choices = choices_of(&trial);
        ck_assert_msg(strstr(choices.at[0], cases[_i].instruction), "a batch of %d takes %s", batches[i],
                      choices.at[0]);
        free_choices(&choices);
    }
}

TEST_EACH(every_engine_takes_the_common_formats, 12)
{
    static const struct {
        const Format *format;
        Scalar activation;
        int rows;
        const char *target, *engine;
    } cases[] = {
        {&int4_in_halves, SCALAR_F16, 7, "sm_90a", "skinny"},   {&int4_in_halves, SCALAR_F16, 16, "gfx942", "skinny"},
        {&int4_in_floats, SCALAR_F16, 1, "sm_80", "skinny"},    {&float8_blocks, SCALAR_E4M3, 11, "gfx1100", "skinny"},
        {&int8_groups, SCALAR_I8, 3, "gfx942", "skinny"},       {&int4_in_halves, SCALAR_F16, 75, "gfx1100", ": wmma"},
        {&int4_in_floats, SCALAR_BF16, 75, "gfx942", ": mfma"}, {&float8_blocks, SCALAR_E4M3, 75, "sm_89", ": mma"},
        {&int8_groups, SCALAR_I8, 75, "sm_80", ": mma"},        {&float8_blocks, SCALAR_E4M3, 260, "sm_90a", "wgmma"},
        {&int8_groups, SCALAR_I8, 260, "sm_90a", "wgmma"},      {&int4_in_floats, SCALAR_F16, 260, "sm_90a", "wgmma"},
    };
    Dice dice = dice_for(_i);
    bool is_large = cases[_i].rows > 256, has_bytes = element_bytes((DType){cases[_i].activation, 1}) == 1;
    Layer layer = {*cases[_i].format,   cases[_i].activation, has_bytes, cases[_i].rows, is_large ? 24 : 140, 288,
                   {is_large, is_large}};
    Script script = {0};
    Trial trial = {.target = cases[_i].target};
    write_layer(&layer, &script, &trial);
    Choices choices = choices_of(&trial);
    trial.choices = any_choice_with(&choices, cases[_i].engine, &dice);
    ck_assert_ptr_nonnull(trial.choices);
    expect_right_layer(&layer, trial, &dice);
    free_choices(&choices);
}

/* As a reduction, in a skinny kernel, and in a tile's feed. */
TEST_EACH(no_weight_is_converted_on_its_own, 3)
{
    Layer layer = {int4_in_halves, _i ? SCALAR_F16 : SCALAR_F32, .m = _i < 2 ? 1 : 128, 256, 256};
    Script script = {0};
    Trial trial = {.target = "sm_80"};
    write_layer(&layer, &script, &trial);
    char *text = emitted(&trial, TIRC_FORMAT_PTX);
    char *general = strstr(text, "_general("); /* the kernel for misaligned pointers */
    if (general)
        *general = 0;
    ck_assert_int_gt(occurrences(text, "lop3.b32"), 0);
    ck_assert_int_eq(occurrences(text, "cvt.rn."), 0);
    tirc_free(text);
}
