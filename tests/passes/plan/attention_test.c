/* What attention promises beyond right sums: its kernels and workspace, what it reads, and the corners of its masks. */
#include "attention_case.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const chips[] = {"sm_80", "sm_90a", "gfx942", "gfx1100"};
static Script script;

static AttentionCase plain_case(int queries, int keys)
{
    return (AttentionCase){1, 1, 1, queries, keys, 32, 32, .type = "float16"};
}

static void expect_reference(const AttentionCase *c, const char *target)
{
    Trial trial = attention_trial(c, target, &script);
    Memory memory = run_unchecked(&trial);
    ck_assert_double_le(attention_error(c, &memory), 1);
    free_memory(&memory);
    free_inputs(&trial);
}

static void replace_in_script(const char *part, const char *replacement)
{
    char *at = strstr(script.text, part);
    ck_assert_msg(at, "the script lacks %s", part);
    memmove(at + strlen(replacement), at + strlen(part), strlen(at + strlen(part)) + 1);
    memcpy(at, replacement, strlen(replacement)); // NOLINT(bugprone-not-null-terminated-result): within the text
}

typedef struct {
    int kernels, of_attention;
    int64_t workspace_bytes;
} Outline;

/* Unless `part` is NULL, the plan must mention it. */
static Outline outline_of(const Trial *trial, const char *part)
{
    char *text = explained(trial);
    ck_assert_msg(!part || strstr(text, part), "the plan does not say '%s'", part);
    json_t *plan = json_loads(text, 0, NULL), *kernels = json_object_get(plan, "kernels");
    Outline outline = {(int)json_array_size(kernels), 0, json_integer_value(json_object_get(plan, "workspace_bytes"))};
    for (size_t i = 0; i < json_array_size(kernels); i++) {
        const char *name = json_string_value(json_object_get(json_array_get(kernels, i), "name"));
        outline.of_attention += strstr(name, "_attention") || strstr(name, "_decode") || strstr(name, "_merge");
    }
    json_decref(plan);
    tirc_free(text);
    return outline;
}

TEST_EACH(one_source_prefills_in_one_kernel_and_decodes_in_two, 4)
{
    static const char *const instructions[] = {"nvvm.mma.m16n8k16", "wgmma.mma_async", "amdgcn.mfma", "amdgcn.wmma"};
    AttentionCase c = {1, 8, 4, 1, 1, 128, 128, "float16", .is_causal = true, .is_symbolic = true};
    Trial trial = attention_trial(&c, chips[_i], &script);
    trial.settings[0].value = trial.settings[1].value = tirc_int(16384);
    Outline prefill = outline_of(&trial, instructions[_i]);
    ck_assert(prefill.kernels == 1 && prefill.of_attention == 1);
    ck_assert_int_eq(prefill.workspace_bytes, 0);

    trial.settings[0].value = tirc_int(1);
    trial.settings[1].value = tirc_int(1 << 20);
    Outline decode = outline_of(&trial, NULL);
    ck_assert(decode.kernels == 2 && decode.of_attention == 2);
    ck_assert_int_le(decode.workspace_bytes, 4 << 20);
    free_inputs(&trial);
}

static Counts counts_for(const AttentionCase *c, const char *target)
{
    Trial trial = attention_trial(c, target, &script);
    Counts counts = counts_of(&trial);
    free_inputs(&trial);
    return counts;
}

TEST_EACH(ragged_paged_decode_reads_each_cached_key_once, 3)
{
    int lengths[] = {130, 3};
    AttentionCase c = {
        2, 1, 4, 1, 768, 64, 64, "float16", .lengths = MASKED_LENGTHS, .page = 16, .given_lengths = lengths};
    c.hiding = _i % 2 ? BY_INFINITY : BY_MIN_VALUE;
    const char *chip = chips[_i + 1];
    Counts before = counts_for(&c, chip);
    lengths[0] += 512;
    Counts after = counts_for(&c, chip);
    ck_assert_int_eq(after.bank_conflicts, before.bank_conflicts);
    int64_t bytes = (after.global_sectors - before.global_sectors) * 32, needed = INT64_C(512) * 2 * 64 * 2;
    ck_assert_int_ge(bytes, needed);
    ck_assert_int_le(bytes, needed * 11 / 10); /* with the page table */
}

/* With symbolic lengths the tiles are those of large calls. More keys add main loop and nothing else. */
TEST_EACH(main_loops_have_no_bank_conflicts, 4)
{
    AttentionCase c = plain_case(24, 128);
    c.depth = c.width = _i % 2 ? 64 : 128;
    c.is_symbolic = true;
    Counts once = counts_for(&c, chips[_i]);
    c.keys *= 2;
    if (once.bank_conflicts)
        ck_assert_int_eq(counts_for(&c, chips[_i]).bank_conflicts, once.bank_conflicts);
}

TEST_EACH(hidden_tiles_are_not_read, 4)
{
    AttentionCase c = plain_case(70, 768);
    c.is_causal = true;
    c.window = 250;
    c.hiding = (Hiding[]){BY_MIN_VALUE, ADDING_INFINITY, ADDING_MIN_VALUE, ADDING_A_BILLION}[_i];
    Trial trial = attention_trial(&c, chips[_i], &script);
    /* Those that no row sees lie far before the windows. */
    for (int i = 0; i < 384 * c.width; i++)
        set_float(c.type, (void *)trial.inputs[VALUES], i, NAN);
    Memory memory = run_unchecked(&trial);
    memset(memory.before[VALUES], 0, (size_t)384 * (size_t)c.width * 2);
    ck_assert_double_le(attention_error(&c, &memory), 1);
    free_memory(&memory);
    free_inputs(&trial);
}

/* A billion is not much beside these products. */
TEST_EACH(a_key_that_outgrows_an_added_mask_counts, 2)
{
    AttentionCase c = plain_case(_i % 2 ? 70 : 2, 768);
    c.is_causal = true;
    c.window = 60;
    c.hiding = ADDING_A_BILLION;
    Trial trial = attention_trial(&c, chips[_i], &script);
    for (int d = 0; d < c.depth; d++) {
        set_float(c.type, (void *)trial.inputs[QUERIES], (c.queries - 1) * c.depth + d, d < 28 ? 0 : 60000);
        set_float(c.type, (void *)trial.inputs[KEYS], 5 * c.depth + d, 60000);
    }
    Memory memory = run_unchecked(&trial);
    ck_assert_double_eq(float_at(c.type, memory.after[RESULT], (int64_t)(c.queries - 1) * c.width),
                        float_at(c.type, memory.before[VALUES], INT64_C(5) * c.width));
    free_memory(&memory);
    free_inputs(&trial);
}

/* With more queries than keys, the first rows see nothing, and nor does a sequence of no length. */
TEST_EACH(a_wholly_hidden_row_gives_what_the_source_gives, 8)
{
    static const int lengths[] = {0, 20};
    AttentionCase c = plain_case(_i < 4 ? 70 : 2, 300);
    c.batches = 2;
    c.is_causal = true;
    c.lengths = MASKED_LENGTHS;
    c.given_lengths = lengths;
    c.hiding = (Hiding[]){BY_INFINITY, BY_MIN_VALUE, ADDING_A_BILLION, BY_MIN_VALUE}[(_i + _i / 4) % 4];
    Trial trial = attention_trial(&c, chips[_i % 4], &script);
    Memory memory = run_unchecked(&trial);
    double mean = 0, first = float_at(c.type, memory.after[RESULT], 0);
    for (int j = 0; j < c.keys; j++)
        mean += float_at(c.type, memory.before[VALUES], (int64_t)j * c.width) / c.keys;
    ck_assert(c.hiding == BY_INFINITY ? isnan(first) : fabs(first - mean) < 1e-3);
    ck_assert_double_le(attention_error(&c, &memory), 1);
    free_memory(&memory);
    free_inputs(&trial);
}

/* Peaks keep growing by more than the slack, and pass the size at which the exponent is rounded in one step. */
TEST_EACH(huge_scores_stay_finite, 2)
{
    AttentionCase c = plain_case(40, 400);
    c.loudness = _i % 2 ? 30000 : 40;
    c.extra = LOG_SUM_OUTPUT;
    expect_reference(&c, chips[_i]);
}

/* Several of its candidates, on enough tiles to go round their rings, and with a second pass for some rows. */
TEST_EACH(warpgroups_match_the_reference, 2)
{
    AttentionCase c = plain_case(100, 530);
    c.group = 2;
    c.width = 48;
    c.is_causal = c.is_symbolic = true;
    c.lengths = MASKED_LENGTHS;
    c.given_lengths = (int[]){_i ? 90 : 500};
    c.page = _i == 1 ? 16 : 0;
    Trial trial = attention_trial(&c, "sm_90a", &script);
    Choices choices = choices_of(&trial);
    for (int i = 0, seen = 0; i < choices.count && seen <= 3 * _i; i++)
        if (strstr(choices.at[i], "wgmma") && ++seen)
            trial.choices = choices.at[i];
    ck_assert_ptr_nonnull(trial.choices);
    Memory memory = run_unchecked(&trial);
    ck_assert_double_le(attention_error(&c, &memory), 1);
    free_memory(&memory);
    free_inputs(&trial);
    free_choices(&choices);
}

/* The last rows see nothing, so their block visits the tiles on both sides of the others' windows too. */
TEST(warpgroups_keep_their_turns_through_all_passes)
{
    AttentionCase c = plain_case(128, 400);
    c.is_causal = true;
    c.window = 20;
    Trial trial = attention_trial(&c, "sm_90a", &script);
    replace_in_script("j <= i + 400 - 128 and i + 400 - 128 - j < 20", "j < 200 and i + 130 <= j");
    Choices choices = choices_of(&trial);
    for (int i = 0; i < choices.count; i++)
        if (strstr(choices.at[i], "ping-pong") && !strstr(choices.at[i], "split"))
            trial.choices = choices.at[i];
    ck_assert_ptr_nonnull(trial.choices);
    expect_correct(&trial, NULL);
    free_inputs(&trial);
    free_choices(&choices);
}

TEST_EACH(no_keys_give_what_the_source_gives, 2)
{
    AttentionCase c = plain_case(_i ? 40 : 1, 64);
    c.lengths = SKIPPED_LENGTHS;
    c.given_lengths = (int[]){0};
    c.divides_first = _i;
    expect_reference(&c, "sm_80");
}

/* A select around a whole term keeps its value from being read, as an `if` does. */
TEST_EACH(values_that_the_source_skips_do_not_count, 4)
{
    AttentionCase c = plain_case(_i % 2 ? 70 : 2, 200);
    c.lengths = _i < 2 ? SKIPPED_LENGTHS : MASKED_LENGTHS;
    c.given_lengths = (int[]){131};
    Trial trial = attention_trial(&c, chips[_i], &script);
    if (c.lengths == MASKED_LENGTHS) {
        replace_in_script("+ Weight[b, h, i, j]", "+ T.if_then_else(j < Len[b], Weight[b, h, i, j], T.float32(0))");
        replace_in_script(
            "+ Share[b, h, i, j] * T.Cast(\"float32\", V[b, j, h // 1, d])",
            "+ T.if_then_else(j < Len[b], Share[b, h, i, j] * T.Cast(\"float32\", V[b, j, h, d]), T.float32(0))");
    }
    for (int i = 131 * c.width; i < c.keys * c.width; i++)
        for (AttentionParam param = KEYS; param <= VALUES; param++)
            set_float(c.type, (void *)trial.inputs[param], i, NAN);
    Outline outline = outline_of(&trial, NULL);
    ck_assert_int_eq(outline.of_attention, outline.kernels);
    Memory memory = run_unchecked(&trial);
    c.lengths = SKIPPED_LENGTHS;
    ck_assert_double_le(attention_error(&c, &memory), 1);
    free_memory(&memory);
    free_inputs(&trial);
}

static const struct {
    const char *keys, *test, *target;
    int queries;
    const char *part, *replacement; /* may be NULL */
} skippers[] = {
    {"i + 1", "True", "sm_80", .queries = 40},
    {"m", "j <= i", "sm_90a", .queries = 40},
    {"m", "j <= i and i - j < 9", "gfx942", .queries = 40},
    {"i + 1 + Len[0] - n", "True", "gfx1100", .queries = 40},
    {"m", "j <= i + Len[0] - n", "sm_80", .queries = 3},
    {"Len[0]", "True", "sm_61", .queries = 3},
    /* What the source skips may lie outside its buffer. */
    {"m", "j <= i and i < Len[0] - 250", "sm_80", 40, "K[j, d]", "K[j + Len[0] - 10, d]"},
    {"Len[0] - 280", "True", "sm_80", 3, "Q[i, d]", "Q[i + Len[0], d]"},
};

/* Each row reuses the scores' buffer. Values that are not finite lie among those that only some rows count. */
TEST_EACH(plain_loops_that_skip_keys_are_fused_exactly, sizeof skippers / sizeof *skippers)
{
    enum { KEYS_HELD = 300, LENGTH = 280, HEAD = 24 };
    Phrase loop = phrase("for j in range(%s):", skippers[_i].keys), test = phrase("if %s:", skippers[_i].test);
    script.length = 0;
    line(&script, 0,
         "@T.prim_func\n"
         "def attend(q: T.handle, k: T.handle, v: T.handle, out: T.handle, Len: T.Buffer((1,), 'int32')):\n"
         "    n, m = T.int32(), T.int32()\n"
         "    Q = T.match_buffer(q, (n, 24), 'float16')\n"
         "    K = T.match_buffer(k, (m, 24), 'float16')\n"
         "    V = T.match_buffer(v, (m, 24), 'float16')\n"
         "    Out = T.match_buffer(out, (n, 24), 'float16')\n"
         "    S = T.alloc_buffer((m,), 'float32')\n"
         "    peak = T.alloc_buffer((1,), 'float32')\n"
         "    mass = T.alloc_buffer((1,), 'float32')\n"
         "    mix = T.alloc_buffer((1,), 'float32')");
    line(&script, 0,
         "    for i in range(n):\n"
         "        peak[0] = T.min_value('float32')\n"
         "        mass[0] = T.float32(0)\n"
         "        %s\n"
         "            %s\n"
         "                S[j] = T.float32(0)\n"
         "                for d in range(24):\n"
         "                    S[j] += T.Cast('float32', Q[i, d]) * T.Cast('float32', K[j, d])\n"
         "                peak[0] = T.max(peak[0], S[j])\n"
         "        %s\n"
         "            %s\n"
         "                mass[0] += T.exp(S[j] - peak[0])\n"
         "        for d in range(24):\n"
         "            mix[0] = T.float32(0)\n"
         "            %s\n"
         "                %s\n"
         "                    mix[0] += T.exp(S[j] - peak[0]) * T.Cast('float32', V[j, d])\n"
         "            Out[i, d] = T.Cast('float16', mix[0] / mass[0])",
         loop.text, test.text, loop.text, test.text, loop.text, test.text);
    if (skippers[_i].part)
        replace_in_script(skippers[_i].part, skippers[_i].replacement);
    static _Float16 values[KEYS_HELD][HEAD];
    for (int i = 0; i < KEYS_HELD * HEAD; i++)
        values[i / HEAD][i % HEAD] = (_Float16)(i < LENGTH * HEAD ? sin(i) : NAN);
    values[30][3] = values[LENGTH - 2][9] = (_Float16)INFINITY;
    values[35][HEAD - 1] = values[LENGTH - 1][0] = (_Float16)NAN;
    Trial trial = {script.text, skippers[_i].target,
                   .settings = {{"n", tirc_int(skippers[_i].queries)}, {"m", tirc_int(KEYS_HELD)}},
                   .inputs = {[VALUES] = values, [LENGTHS] = (int[]){LENGTH}}, .settings_are_constants = true};
    Outline outline = outline_of(&trial, NULL);
    ck_assert_int_eq(outline.of_attention, outline.kernels);
    expect_correct(&trial, NULL);
}

static const struct {
    const char *part, *replacement, *reason;
} lookalikes[] = {
    {"T.max(Peak[b, h, i], Score[b, h, i, j])", "T.max(Peak[b, h, i], Dot[b, h, i, j])",
     "the maximum is not of the scores"},
    {"+ Weight[b, h, i, j]", "+ T.exp(Dot[b, h, i, j] - Peak[b, h, i])", "does not sum the weights"},
    {"Share[b, h, i, j] = Weight[b, h, i, j]", "Share[b, h, i, j] = T.sqrt(Weight[b, h, i, j])",
     "not exponentials times values"},
    {"= Weight[b, h, i, j]", "= T.Cast(\"float32\", T.Cast(\"float8_e4m3fn\", Weight[b, h, i, j]))",
     "not exponentials times values"},
    {"Share[b, h, i, j] = ", "Bias[i, j] = T.Cast(\"float16\", Score[b, h, i, j])\n            Share[b, h, i, j] = ",
     "is needed elsewhere"},
    {"Share[b, h, i, j] = ", "Share[b, h, i, j] = T.Cast(\"float32\", Bias[i, j]) * ", "values of its own"},
    {"Mix[b, h, i, d] = Mix", "if j <= i:\n                Mix[b, h, i, d] = Mix", "not over the keys that the values"},
    {"- Peak[b, h, i]", "- Peak[b, h, 0]", "the maximum is not of the scores"},
};

TEST_EACH(lookalikes_are_declined_with_the_reason, sizeof lookalikes / sizeof *lookalikes)
{
    AttentionCase c = plain_case(20, 40);
    Trial trial = attention_trial(&c, "sm_80", &script);
    replace_in_script(lookalikes[_i].part, lookalikes[_i].replacement);
    ck_assert_int_eq(outline_of(&trial, lookalikes[_i].reason).of_attention, 0);
    expect_correct(&trial, NULL);
    free_inputs(&trial);
}

static const struct {
    const char *part, *replacement;
} variations[] = {
    {"j <= i + 90 - 70", "T.abs(i - j) < 9"},
    {"j <= i + 90 - 70", "j // 16 <= i // 16"},
    {"j <= i + 90 - 70", "j < 4 or i - 3 <= j and j <= i"},
    {"j <= i + 90 - 70", "j <= i and Bias[0, j] > T.float16(0)"},
    {"j <= i + 90 - 70", "j <= Table[0, 0] + 2 * i"},
    {"Weight[b, h, i, j] = T.exp(", "Weight[b, h, i, j] = T.Cast(\"float32\", 1) * T.exp("},
    {"T.exp((Score[b, h, i, j] - Peak[b, h, i]))",
     "T.exp2(Score[b, h, i, j] * T.float32(0.5) - Peak[b, h, i] * T.float32(0.5))"},
    {"T.exp((Score[b, h, i, j] - Peak[b, h, i]))",
     "T.if_then_else(j <= i + 20, T.exp(Score[b, h, i, j] - Peak[b, h, i]), T.float32(0))"},
    {"T.min_value(\"float32\"))\n", "T.min_value(\"float32\"))\n    for i, j in T.grid(70, 90):\n        if j < i - "
                                    "9:\n            Score[0, 0, i, j] = T.float32(-1e30)\n"},
    {"Peak[b, h, i] = T.max(Peak[b, h, i], Score[b, h, i, j])",
     "if Score[b, h, i, j] > Peak[b, h, i]:\n                Peak[b, h, i] = Score[b, h, i, j]"},
    {"/ Mass[b, h, i]", "/ T.max(Mass[b, h, i], T.float32(3))"},
    {"Dot[b, h, i, j] * ", "T.Cast(\"float32\", j - i) * T.float32(0.25) + Dot[b, h, i, j] * "},
};

TEST_EACH(other_masks_and_spellings_are_fused, sizeof variations / sizeof *variations)
{
    AttentionCase c = plain_case(70, 90);
    c.is_causal = true;
    Trial trial = attention_trial(&c, chips[_i % 4], &script);
    replace_in_script(variations[_i].part, variations[_i].replacement);
    Outline outline = outline_of(&trial, NULL);
    ck_assert_int_eq(outline.of_attention, outline.kernels);
    expect_correct(&trial, NULL);
    free_inputs(&trial);
}

/* The checker ------------------------------------------------------------------------------------------------------ */

/* Judges a run by the script as it now stands. */
static bool passes_check(const Memory *memory)
{
    tirc_module *module = NULL;
    tirc_error error;
    tirc_compile_options options = {sizeof options, .target = "sm_80", .lazy = true};
    ck_assert_int_eq(tirc_compile(script.text, strlen(script.text), &options, &module, &error), TIRC_OK);
    tirc_arg before[MAX_TEST_PARAMS], after[MAX_TEST_PARAMS];
    for (int i = 0; i < MAX_TEST_PARAMS; i++) {
        before[i] = tirc_pointer(memory->before[i]);
        after[i] = tirc_pointer(memory->after[i]);
    }
    tirc_call call = {sizeof call, .args = before, .arg_count = MAX_TEST_PARAMS}, finished = call;
    finished.args = after;
    tirc_verdict verdict = {.struct_size = sizeof verdict};
    ck_assert_int_eq(tirc_check(module, &call, &finished, &verdict, &error), TIRC_OK);
    tirc_module_free(module);
    return verdict.wrong == 0;
}

static const struct {
    const char *part, *replacement;
} mistakes[] = {
    {"(j <= i", "(j != 123 and j <= i"}, /* a dropped key */
    {"(j <= i", "(j < i"},
    {"Dot[b, h, i, j] * ", "Dot[b, h, i, j] * T.float32(1.05) * "},
    {"/ Mass[b, h, i]", "/ Mass[b, h, i] * T.float32(1.05)"},
};

TEST_EACH(the_checker_allows_rounded_weights_and_catches_mistakes, 2)
{
    AttentionCase c = plain_case(8, _i ? 200 : 1000);
    c.is_causal = true;
    c.type = _i ? "bfloat16" : "float16";
    Trial trial = attention_trial(&c, "sm_80", &script);
    Memory memory = run_unchecked(&trial);
    ck_assert(passes_check(&memory));
    for (size_t i = 0; i < sizeof mistakes / sizeof *mistakes; i++) {
        replace_in_script(mistakes[i].part, mistakes[i].replacement);
        ck_assert_msg(!passes_check(&memory), "%s passes", mistakes[i].replacement);
        replace_in_script(mistakes[i].replacement, mistakes[i].part);
    }
    free_memory(&memory);
    free_inputs(&trial);
}

TEST(the_checker_allows_no_rounded_weights_in_a_float32_result)
{
    AttentionCase c = plain_case(8, 100);
    c.result_type = "float32";
    Trial trial = attention_trial(&c, "sm_80", &script);
    const char *exact = "= Weight[b, h, i, j]\n",
               *narrow = "= T.Cast(\"float32\", T.Cast(\"float16\", Weight[b, h, i, j]))\n";
    for (int rounds = 0; rounds < 2; rounds++) {
        replace_in_script(exact, rounds ? narrow : exact);
        Memory memory = run_unchecked(&trial);
        replace_in_script(rounds ? narrow : exact, exact);
        ck_assert(passes_check(&memory) != rounds);
        free_memory(&memory);
    }
    free_inputs(&trial);
}
