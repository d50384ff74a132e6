#include "../lower/harness.h"

#include "base/ctx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static Trial trial_of(const char *function, int m, int n, int test_case)
{
    return (Trial){read_text(SOURCE_DIR "/tests/kernels/plan/stream.py"), warp_kinds[test_case % 3], function,
                   .settings = {{"m", tirc_int(m)}, {"n", tirc_int(n)}}};
}

static void finish(Trial *trial)
{
    free((void *)trial->source);
}

static int launches_of(const Trial *trial)
{
    char *text = explained(trial);
    int launches = occurrences(text, "\"grid\"");
    tirc_free(text);
    return launches;
}

/* What each function must read and write: so many bytes for each of m * n, and for each of m and of n. */
static const struct {
    const char *function;
    int m, n;
    int bytes, row_bytes, column_bytes;
} lean[] = {
    {"widen", 37, 301, 5, 0, 0},
    {"transpose_halves", 128, 192, 4, 0, 0},
    {"add_transposed", 96, 160, 12, 0, 0},
    {"transpose_flat_bytes", 256, 128, 2, 0, 0},
    {"transpose_pairs", 64, 96, 8, 0, 0},
    {"row_sums", 64, 1024, 2, 4, 0},
    {"column_sums", 96, 256, 4, 0, 8},
    {"first_maximum", 16, 2048, 1, 4, 0},
    {"softmax", 96, 128, 8, 0, 0},
    {"softmax", 3, 4099, 8, 0, 0},
    {"center_columns_in_place", 64, 256, 8, 0, 0},
    {"add_and_normalize", 12, 896, 8, 0, 0},
    {"group_norm", 3, 144, 64, 0, 0},
    {"quantize_rows", 8, 2048, 3, 4, 0},
};

TEST_EACH(one_kernel_touches_each_sector_once_without_bank_conflicts, COUNT_OF(lean))
{
    Trial trial = trial_of(lean[_i].function, lean[_i].m, lean[_i].n, _i);
    trial.settings_are_constants = true;
    ck_assert_int_eq(launches_of(&trial), 1);
    Counts counts = counts_of(&trial);
    int needed = lean[_i].m * (lean[_i].n * lean[_i].bytes + lean[_i].row_bytes) + lean[_i].n * lean[_i].column_bytes;
    ck_assert_int_ge(counts.global_sectors * 32, needed);
    ck_assert_int_le(counts.global_bytes_used, needed);
    ck_assert_int_le(counts.global_sectors * 32, needed * (lean[_i].n % 2 ? 1.1 : 1.05));
    ck_assert_int_eq(counts.bank_conflicts, 0);
    finish(&trial);
}

static const struct {
    const char *function;
    int m, n;
} wide[] = {
    {"add_bias", 4096, 4095},      {"transpose_halves", 4096, 1024},    {"row_sums", 1, 1 << 24},
    {"row_sums", 1 << 20, 32},     {"column_sums", 1 << 16, 256},       {"softmax", 512, 50257},
    {"matrix_vector", 4096, 4096}, {"packed_matrix_vector", 4096, 128}, {"max_pool", 4096, 1024},
    {"depthwise", 1 << 16, 256},
};

TEST_EACH(large_tensors_are_read_in_sixteen_bytes, COUNT_OF(wide))
{
    Trial trial = trial_of(wide[_i].function, wide[_i].m, wide[_i].n, 0);
    trial.settings_are_constants = true;
    char *code = emitted(&trial, TIRC_FORMAT_PTX);
    /* An input that the output may overwrite is not loaded as read-only. */
    int in_place = occurrences(code, "ld.global.v4.b32") + occurrences(code, "ld.global.v2.b64");
    ck_assert_int_gt(occurrences(code, "ld.global.nc.v4.b32") + occurrences(code, "ld.global.nc.v2.b64") + in_place, 0);
    ck_assert_int_eq(occurrences(code, ".local"), 0);
    tirc_free(code);
    finish(&trial);
}

static const struct {
    const char *function;
    int m, n;
} few[] = {
    {"row_sums", 1, 1 << 24}, {"column_sums", 1 << 18, 64}, {"softmax", 2, 1 << 22}, {"matrix_vector", 8, 1 << 22}};

TEST_EACH(few_long_rows_are_split_over_blocks, 2 * COUNT_OF(few))
{
    Trial trial = trial_of(few[_i / 2].function, few[_i / 2].m, few[_i / 2].n, _i / 2);
    trial.settings_are_constants = _i % 2;
    ck_assert_int_ge(launches_of(&trial), 2);
    finish(&trial);
}

/* Each kind of kernel, at sizes at which the model would not take it. */
static const struct {
    const char *function;
    int m, n;
    const char *setting;
    const char *target; /* may be NULL */
} forced[] = {
    {"softmax", 3, 2051, "row=shared", NULL},
    {"softmax", 3, 2051, "fill=", NULL},
    {"softmax", 5, 2048, "row=registers+results", NULL},
    {"softmax", 3, 9001, "shared cluster=4", "sm_90a"},
    {"quantize_rows", 2, 8200, "registers cluster=8", "sm_90a"},
    {"add_and_normalize", 3, 4096, "row=shared", NULL},
    {"add_and_normalize", 3, 4100, "fill=", NULL},
    {"center_gathered", 4, 700, "row=registers", NULL},
    {"center_gathered", 4, 700, "row=shared", NULL},
    {"center_columns_in_place", 300, 24, "fill=", NULL},
    {"quantize_rows", 2, 5000, "fill=", NULL},
    {"first_maximum", 3, 9001, "fill=", NULL},
    {"column_sums", 1001, 12, "fill=", NULL},
    {"matrix_vector", 12, 1040, "run=4x16", NULL},
    {"packed_matrix_vector", 32, 9, "x32", NULL},
    {"max_pool", 9, 20, "team=1 run=2x4", NULL},
    {"depthwise", 9, 24, "team=1 run=8x3", NULL},
};

TEST_EACH(forced_kernels_agree_with_the_evaluator, COUNT_OF(forced))
{
    Trial trial = trial_of(forced[_i].function, forced[_i].m, forced[_i].n, _i);
    trial.settings_are_constants = true;
    trial.target = forced[_i].target ? forced[_i].target : trial.target;
    Choices choices = choices_of(&trial);
    for (int i = 0; i < choices.count && !trial.choices; i++)
        trial.choices =
            strstr(choices.at[i], forced[_i].setting) && !strstr(choices.at[i], "general") ? choices.at[i] : NULL;
    ck_assert_ptr_nonnull(trial.choices);
    expect_correct(&trial, NULL);
    free_choices(&choices);
    finish(&trial);
}

static const struct {
    const char *function;
    int m, n;
    int offset; /* of the first buffer */
    int launches;
} calls[] = {
    {"add_bias", 0, 8, 0, 0},
    {"add_bias", 13, 1, 0, 1},
    {"add_bias", 70, 24, 1, 1},
    {"transpose_halves", 67, 131, 0, 1},
    {"row_sums", 5, 0, 0, 1},
    {"row_sums", 2, 70001, 0, 2},
    {"row_sums", 1, 70001, 1, 2},
    {"softmax", 67, 1, 0, 1},
    {"softmax", 9, 1200, 0, 1},
    {"softmax", 1, 20011, 0, 1},
    {"softmax", 1, 33000, 0, 3},
    {"quantize_rows", 3, 0, 0, 1},
    {"group_norm", 2, 13, 1, 1},
    {"center_channels", 5, 0, 0, 1},
    {"center_channels", 301, 7, 0, 1},
    {"tiny_shares", 3, 32, 0, 1},
    {"subtract_mirrored_sums", 9, 40, 0, 2},
    {"overwrite_mirrored_terms", 9, 40, 0, 2},
};

TEST_EACH(one_compilation_serves_every_size_and_pointer, COUNT_OF(calls))
{
    Trial trial = trial_of(calls[_i].function, calls[_i].m, calls[_i].n, _i);
    trial.offsets[0] = calls[_i].offset;
    ck_assert_int_eq(launches_of(&trial), calls[_i].launches);
    expect_correct(&trial, NULL);
    finish(&trial);
}
