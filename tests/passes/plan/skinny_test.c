/* Products with one short side. */
#include "weights.h"

#include <string.h>

static Layer plain_layer(Scalar weights, Scalar activations, bool is_transposed)
{
    Scalar sum = is_float((DType){activations, 1}) ? SCALAR_F32 : SCALAR_I32;
    return (Layer){{weights, .is_transposed = is_transposed, .computed = sum, .result = sum},
                   .activation = activations};
}

/* NULL if there is none. */
static const char *any_skinny(const Choices *choices, Dice *dice)
{
    for (int i = 0, first = choices->count ? roll(dice, choices->count) : 0; i < choices->count; i++)
        if (strstr(choices->at[(first + i) % choices->count], "skinny"))
            return choices->at[(first + i) % choices->count];
    return NULL;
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
    size_t targets = 0;
    tirc_target_info info = {.struct_size = sizeof info};
    while (tirc_target_at(targets, &info))
        targets++;
    tirc_target_at((size_t)_i % targets, &info);

    Script script = {0};
    Trial trial = {.target = info.name};
    write_layer(&layer, &script, &trial);
    Choices choices = choices_of(&trial);
    trial.choices = any_skinny(&choices, &dice);
    expect_right_layer(&layer, trial, &dice);
    free_choices(&choices);
}
