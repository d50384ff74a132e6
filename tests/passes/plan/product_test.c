/* What the contraction family promises beyond a right result, and results that a reference in C gives. */
#include "../lower/harness.h"

#include "base/ctx.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *a, *b, *sum;
    bool is_a_transposed, is_b_transposed;
} Matmul;

/* C[m, n] = A[m, k] * B[k, n] */
static void write_matmul(Script *script, Matmul matmul)
{
    line(script, 0, "@T.prim_func");
    line(script, 0, "def f(a: T.handle, b: T.handle, c: T.handle):");
    line(script, 1, "m, n, k = T.int64(), T.int64(), T.int64()");
    line(script, 1, "A = T.match_buffer(a, (%s), \"%s\")", matmul.is_a_transposed ? "k, m" : "m, k", matmul.a);
    line(script, 1, "B = T.match_buffer(b, (%s), \"%s\")", matmul.is_b_transposed ? "n, k" : "k, n", matmul.b);
    line(script, 1, "C = T.match_buffer(c, (m, n), \"%s\")", matmul.sum);
    line(script, 1, "for i, j in T.grid(m, n):");
    line(script, 2, "C[i, j] = T.%s(0)", matmul.sum);
    line(script, 2, "for r in range(k):");
    line(script, 3, "C[i, j] += T.Cast(\"%s\", A[%s]) * T.Cast(\"%s\", B[%s])", matmul.sum,
         matmul.is_a_transposed ? "r, i" : "i, r", matmul.sum, matmul.is_b_transposed ? "j, r" : "r, j");
}

static Trial sized(const Script *script, const char *target, int m, int n, int k)
{
    return (Trial){script->text, target, .settings = {{"m", tirc_int(m)}, {"n", tirc_int(n)}, {"k", tirc_int(k)}},
                   .settings_are_constants = true};
}

static void expect_explained(const Trial *trial, const char *part)
{
    char *text = explained(trial);
    ck_assert_msg(strstr(text, part), "%s lacks %s:\n%.2000s", trial->target, part, text);
    tirc_free(text);
}

static const struct {
    const char *target;
    Matmul matmul;
    const char *instruction;
} instructions[] = {
    {"sm_61", {"int8", "uint8", .sum = "int32"}, "idp4a"},
    {"sm_70", {"float16", "float16", .sum = "float32"}, "wmma.m16n16k16.mma"},
    {"sm_75", {"float16", "float16", .sum = "float32"}, "mma.m16n8k8"},
    {"sm_75", {"uint8", "int8", .sum = "int32"}, "wmma.m16n16k16.mma"},
    {"sm_80", {"float16", "float16", .sum = "float32"}, "mma.m16n8k16"},
    {"sm_80", {"bfloat16", "bfloat16", .sum = "float32"}, "m16n8k16.row.col.bf16"},
    {"sm_80", {"float8_e5m2", "float8_e4m3fn", .sum = "float32"}, "mma.m16n8k16"},
    {"sm_89", {"float8_e4m3fn", "float8_e4m3fn", .sum = "float32"}, "e4m3.e4m3"},
    {"sm_120", {"uint8", "uint8", .sum = "int32"}, "m16n8k32.row.col.u8"},
    {"gfx906", {"int8", "int8", .sum = "int32"}, "sdot4"},
    {"gfx90a", {"float16", "float16", .sum = "float32"}, "mfma.f32"},
    {"gfx90a", {"uint8", "uint8", .sum = "int32"}, "mfma.i32"},
    {"gfx942", {"float16", "float16", .sum = "float32"}, "mfma.f32"},
    {"gfx942", {"float8_e4m3fnuz", "float8_e4m3fnuz", .sum = "float32"}, "fp8.fp8"},
    {"gfx950", {"float16", "float16", .sum = "float32"}, ".f16\""},
    {"gfx1100", {"float16", "float16", .sum = "float32"}, "wmma.f32"},
    {"gfx1201", {"float8_e5m2", "float8_e5m2", .sum = "float32"}, "bf8.bf8"},
};

TEST_EACH(ragged_products_use_the_chips_instruction, COUNT_OF(instructions))
{
    Script script = {0};
    write_matmul(&script, instructions[_i].matmul);
    Trial trial = sized(&script, instructions[_i].target, 1023, 1031, 4095);
    expect_explained(&trial, instructions[_i].instruction);
}

TEST(float32_is_never_narrowed)
{
    Script script = {0};
    write_matmul(&script, (Matmul){"float32", "float16", .sum = "float32"});
    Trial trial = sized(&script, "sm_80", 512, 512, 512);
    expect_explained(&trial, "fma tile=");
}

/* These chips have only signed instructions, or only one sign for both factors. */
TEST_EACH(bytes_of_any_sign_match_a_reference, 12)
{
    enum { M = 37, N = 70, K = 150 };
    const char *types[] = {"int8", "uint8"}, *targets[] = {"sm_75", "gfx908", "gfx942"};
    bool a_unsigned = _i % 2, b_unsigned = _i / 2 % 2;
    Script script = {0};
    write_matmul(&script, (Matmul){types[a_unsigned], types[b_unsigned], .sum = "int32"});
    Trial trial = sized(&script, targets[_i / 4], M, N, K);
    Memory memory = run_unchecked(&trial);
    const uint8_t *a = memory.before[0], *b = memory.before[1];
    for (int i = 0; i < M * N; i++) {
        int sum = 0;
        for (int r = 0; r < K; r++) {
            int x = a[i / N * K + r], y = b[r * N + i % N];
            sum += (a_unsigned || x < 128 ? x : x - 256) * (b_unsigned || y < 128 ? y : y - 256);
        }
        ck_assert_int_eq(((const int32_t *)memory.after[2])[i], sum);
    }
    free_memory(&memory);
}

TEST(few_tiles_share_the_depth_and_sum_in_a_fixed_order)
{
    enum { M = 40, N = 48, K = 6001 };
    Script script = {0};
    write_matmul(&script, (Matmul){"float32", "float32", .sum = "float32"});
    Trial trial = sized(&script, "sm_80", M, N, K);
    expect_explained(&trial, "partial_sums");
    Memory memory = run_unchecked(&trial), again = run_unchecked(&trial);
    ck_assert_mem_eq(memory.after[2], again.after[2], sizeof(float) * M * N);
    const float *a = memory.before[0], *b = memory.before[1];
    for (int i = 0; i < M * N; i++) {
        double sum = 0;
        for (int r = 0; r < K; r++)
            sum += (double)a[i / N * K + r] * b[r * N + i % N];
        ck_assert_double_eq_tol(((const float *)memory.after[2])[i], sum, 1e-3);
    }
    free_memory(&memory);
    free_memory(&again);
}

static const struct {
    const char *target;
    Matmul matmul;
} rings[] = {{"sm_80", {"float16", "float16", "float32", true, false}},
             {"sm_80", {"int8", "int8", "int32", false, false}},
             {"gfx942", {"float16", "float16", "float32", false, false}},
             {"gfx1100", {"float16", "float16", "float32", true, true}}};

/* One kernel serves both depths, so what the longer adds is the main loop's. */
TEST_EACH(main_loops_meet_no_conflict_and_read_whole_sectors, COUNT_OF(rings))
{
    Script script = {0};
    write_matmul(&script, rings[_i].matmul);
    Trial trial = sized(&script, rings[_i].target, 272, 64, 128);
    trial.settings_are_constants = false;
    Counts shorter = counts_of(&trial);
    trial.settings[2].value = tirc_int(256);
    Counts longer = counts_of(&trial);
    ck_assert_int_gt(longer.global_sectors, shorter.global_sectors);
    ck_assert_int_eq(longer.bank_conflicts, shorter.bank_conflicts);
    ck_assert_int_le(32 * (longer.global_sectors - shorter.global_sectors) * 95 / 100,
                     longer.global_bytes_used - shorter.global_bytes_used);
}

/* The last row of B may be infinite, and counts only for the last row of C. A tile multiplies it by zeros for the
 * others. */
TEST_EACH(terms_that_the_source_skips_never_count, 2)
{
    enum { SIDE = 32 };
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0,
         "def f(A: T.Buffer((32, 32), \"float16\"), B: T.Buffer((32, 32), \"float16\"), C: T.Buffer((32, 32), "
         "\"float32\")):");
    line(&script, 1, "for i, j, r in T.grid(32, 32, 32):");
    line(&script, 2, "if r <= i:");
    line(&script, 3,
         "C[i, j] += T.Cast(\"float32\", A[i, r]) * T.Cast(\"float32\", T.Select(r == 31, T.float16(%s), B[r, j]))",
         _i ? "\"inf\"" : "2");
    Trial trial = {script.text, .target = "sm_80"};
    expect_explained(&trial, "mma.m16n8k16");
    Memory memory;
    expect_correct(&trial, &memory);
    for (int i = 0; i < SIDE * SIDE; i++)
        ck_assert_int_eq(isfinite(((const float *)memory.after[2])[i]) != 0, _i == 0 || i / SIDE < SIDE - 1);
    free_memory(&memory);
}

/* A long loop loads its last tiles again, and an odd count of them ends a ping-pong halfway. Many small products fill
 * the chip, so none is split. */
TEST_EACH(long_ping_pongs_of_any_length_are_right, 2)
{
    Script script = {0};
    int depth = _i ? 2168 : 2232;
    line(&script, 0, "@T.prim_func");
    line(&script, 0, "def f(a: T.handle, b: T.handle, c: T.handle):");
    line(&script, 1, "m = T.int32()");
    line(&script, 1, "A = T.match_buffer(a, (m, 128, %d), \"float16\")", depth);
    line(&script, 1, "B = T.match_buffer(b, (m, %d, 128), \"float16\")", depth);
    line(&script, 1, "C = T.match_buffer(c, (m, 128, 128), \"float32\")");
    line(&script, 1, "for g, i, j, r in T.grid(m, 128, 128, %d):", depth);
    line(&script, 2, "C[g, i, j] += T.Cast(\"float32\", A[g, i, r]) * T.Cast(\"float32\", B[g, r, j])");
    Trial trial = {script.text, "gfx942", .settings = {{"m", tirc_int(1)}}};
    Choices choices = choices_of(&trial);
    for (int i = 0; i < choices.count && !trial.choices; i++)
        if (strstr(choices.at[i], "128x128x64") && strstr(choices.at[i], "ping-pong") &&
            !strstr(choices.at[i], "split"))
            trial.choices = choices.at[i];
    ck_assert_ptr_nonnull(trial.choices);
    expect_correct(&trial, NULL);
    free_choices(&choices);
}
