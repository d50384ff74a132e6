/* Random attentions, in random spellings and with any of the planner's candidates, against a reference in float64. */
#include "attention_case.h"

#include <stdio.h>
#include <string.h>

static bool one_in(Dice *dice, int sides)
{
    return roll(dice, sides) == 0;
}

static AttentionCase draw_case(Dice *dice)
{
    AttentionCase c = {.seed = dice->state};
    c.batches = 1 + roll(dice, 2);
    c.key_heads = 1 + one_in(dice, 3);
    c.group = PICK(dice, int, 1, 1, 2, 3, 4);
    c.queries = one_in(dice, 2) ? 1 + roll(dice, 3) : 1 + roll(dice, 140 / c.group / c.key_heads);
    c.keys = one_in(dice, 4) ? 64 << roll(dice, 3) : 2 + roll(dice, c.queries < 4 ? 600 : 200);
    c.depth = PICK(dice, int, 32, 32, 40, 64, 64, 80, 96, 128, 256);
    c.width = one_in(dice, 3) ? PICK(dice, int, 20, 32, 64, 80, 128) : c.depth;
    c.type = PICK(dice, const char *, "float16", "float16", "float16", "bfloat16", "bfloat16", "float32");
    c.result_type = one_in(dice, 12) ? "float32" : c.type;
    if (strcmp(c.result_type, "float32") == 0)
        c.depth = c.width = PICK(dice, int, 24, 32, 64);
    c.is_causal = one_in(dice, 2);
    c.window = one_in(dice, 4) ? 1 + roll(dice, 150) : 0;
    c.hiding = roll(dice, HIDING_COUNT);
    c.lengths = PICK(dice, Lengths, ALL_KEYS, ALL_KEYS, MASKED_LENGTHS, SKIPPED_LENGTHS);
    c.page = one_in(dice, 4) ? PICK(dice, int, 16, 24, 64) : 0;
    c.has_bias = one_in(dice, 5);
    c.has_cap = one_in(dice, 5);
    c.extra = one_in(dice, 2) ? roll(dice, EXTRA_COUNT) : NO_EXTRA;
    c.is_symbolic = one_in(dice, 3);
    c.has_heads_first = one_in(dice, 2);
    c.has_keys_last = one_in(dice, 8);
    c.scaling = roll(dice, SCALING_COUNT);
    c.uses_exp2 = one_in(dice, 3);
    c.divides_first = one_in(dice, 2);
    c.takes_reciprocal = one_in(dice, 3);
    c.sums_mass_last = one_in(dice, 2);
    c.copies_values_late = one_in(dice, 8);
    /* Scores that are still unscaled are too large to round, and would move a billion. */
    c.rounds_scores = one_in(dice, 6) && c.scaling != SCALED_EXPONENTS;
    c.hiding = c.hiding == ADDING_A_BILLION && c.scaling == SCALED_EXPONENTS ? BY_MIN_VALUE : c.hiding;
    c.loudness = one_in(dice, 4) && !c.rounds_scores ? 3 : 1;
    return c;
}

TEST_EACH(random_attentions_match_the_reference, episodes(5))
{
    static const char *const others[] = {"sm_61", "sm_75", "sm_89", "gfx908", "gfx950", "gfx1030", "gfx1201"};
    static const char *const usual[] = {"sm_80", "sm_90a", "gfx942", "gfx1100"};
    Dice dice = dice_for(_i);
    AttentionCase c = draw_case(&dice);
    const char *target = _i % 5 < 4 ? usual[_i % 5] : others[roll(&dice, sizeof others / sizeof *others)];
    if (!strcmp(target, "sm_61") || !strcmp(target, "gfx1030") || (!strcmp(target, "sm_75") && *c.type == 'b'))
        c.depth = c.width = 32;
    static Script script;
    Trial trial = attention_trial(&c, target, &script);
    Choices choices = {0};
    if (one_in(&dice, 2)) {
        choices = choices_of(&trial);
        trial.choices = choices.at[roll(&dice, choices.count)];
    }
    char *plan = explained(&trial);
    bool is_fused = occurrences(plan, "\"Dot\"") + occurrences(plan, "\"Score\"") == 0;
    if (!is_fused)
        fprintf(stderr, "%s%s\n", script.text, plan);
    ck_assert_msg(is_fused, "the scores are stored on %s", target);
    tirc_free(plan);

    Memory memory = run_unchecked(&trial);
    double error = attention_error(&c, &memory);
    if (error > 1)
        fputs(script.text, stderr);
    ck_assert_msg(error <= 1, "%g times the error allowed on %s, with %d queries, %d keys and %s", error, target,
                  c.queries, c.keys, trial.choices ? trial.choices : "no choice");
    free_memory(&memory);
    free_inputs(&trial);
    free_choices(&choices);
}
