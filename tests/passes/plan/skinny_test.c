/* Products with one short side. */
#include "weights.h"

#include <stdlib.h>
#include <string.h>

static Layer plain_layer(Scalar weights, Scalar activations, bool is_transposed)
{
    Scalar sum = is_float((DType){activations, 1}) ? SCALAR_F32 : SCALAR_I32;
    return (Layer){{weights, .is_transposed = is_transposed, .computed = sum, .result = sum},
                   .activation = activations};
}

TEST_EACH(random_skinny_kernels_are_right, episodes(17))
{
    static const Scalar mixes[][2] = {
        {SCALAR_F16, SCALAR_F16},   {SCALAR_BF16, SCALAR_BF16}, {SCALAR_F32, SCALAR_F32},
        {SCALAR_I8, SCALAR_I8},     {SCALAR_U8, SCALAR_I8},     {SCALAR_U8, SCALAR_U8},
        {SCALAR_E4M3, SCALAR_E4M3}, {SCALAR_E4M3, SCALAR_F16},  {SCALAR_E5M2_FNUZ, SCALAR_E4M3_FNUZ}};
    Dice dice = dice_for(_i + 3000017);
    const Scalar *mix = mixes[roll(&dice, 3) ? roll(&dice, sizeof mixes / sizeof *mixes) : 0];
    Layer layer = plain_layer(mix[0], mix[1], roll(&dice, 2));
    layer.m = PICK(&dice, int, 2, 5, 8, 9, 16, 23, 32);
    layer.n = PICK(&dice, int, 33, 48, 64, 100, 128, 200);
    layer.k = PICK(&dice, int, 16, 63, 128, 200, 512, 1040);
    layer.is_symbolic[0] = layer.m <= 16 && roll(&dice, 4) == 0;
    layer.m = layer.is_symbolic[0] && roll(&dice, 2) ? 1 : layer.m;

    Script script = {0};
    Trial trial = {.target = target_in_turn(_i)};
    write_layer(&layer, &script, &trial);
    Choices choices = choices_of(&trial);
    trial.choices = any_choice_with(&choices, "skinny", &dice);
    expect_right_layer(&layer, trial, &dice);
    free_choices(&choices);
}

/* The first that is one kernel, and whose tiles fill the banks. Gives the rows that one of its warps takes. */
static int choose_wide_skinny(Trial *trial, const Choices *choices)
{
    for (int i = 0; i < choices->count; i++) {
        const char *settings = choices->at[i];
        if (!strstr(settings, "skinny") || strstr(settings, "split") || strstr(settings, "packed"))
            continue;
        long rows = strtol(strstr(settings, "tile=") + strlen("tile="), NULL, 10);
        trial->choices = settings;
        if (rows >= 32)
            return (int)(rows / strtol(strstr(settings, "warps=") + strlen("warps="), NULL, 10));
    }
    ck_abort_msg("no skinny kernel is offered on %s", trial->target);
}

TEST_EACH(each_weight_is_read_once_in_whole_sectors, 6)
{
    enum { M = 4, N = 2048, K = 512, SECTOR = 32, GROUP = 32 };
    bool is_packed = _i / 2 == 2;
    Layer layer = plain_layer(SCALAR_F16, SCALAR_F16, _i / 2 == 1);
    if (is_packed)
        layer.format =
            (Format){SCALAR_U32, 4, .zero = FLOAT_ZERO, .group = GROUP, .computed = SCALAR_F16, SCALAR_F16, SCALAR_F16};
    layer.m = M;
    layer.n = N;
    layer.k = K;
    Script script = {0};
    Trial trial = {.target = warp_kinds[_i % 2]};
    write_layer(&layer, &script, &trial);
    Choices choices = choices_of(&trial);
    int64_t activations = (int64_t)N / choose_wide_skinny(&trial, &choices) * M * K * 2;
    int64_t weights = is_packed ? N * K / 2 : N * K * 2, scales = is_packed ? N * K / GROUP * 2 : 0,
            results = (int64_t)M * N * 4;
    Counts counts = counts_of(&trial);
    ck_assert_int_eq(counts.global_bytes_used, weights + scales + activations + results);
    /* A lane's 32 int4 weights meet four vectors of activations, and one scale. */
    ck_assert_int_eq(counts.global_sectors * SECTOR, weights + 4 * scales + (1 + is_packed) * activations + results);
    if (_i / 2 != 1)
        ck_assert_int_eq(counts.bank_conflicts, 0);
    free_choices(&choices);
}
