/* Functions in which a shortcut of the planner would show. The evaluator judges them, or else a value worked out here.
 */
#include "../lower/harness.h"

#include "base/ctx.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SIDE = 64 };

#define FUNCTION(PARAMS) "@T.prim_func\ndef f(" PARAMS "):\n"
/* The same with a last parameter that gives the size n. */
#define SIZED_FUNCTION(PARAMS) \
    FUNCTION(PARAMS ", sizer: T.handle") "    n = T.int32()\n    N = T.match_buffer(sizer, (n,), \"int8\")\n"
#define SQUARE(NAME) NAME ": T.Buffer((64, 64), \"float32\")"

TEST(a_padded_gather_gives_zeros_inside_a_factor)
{
    const char *source =
        FUNCTION("I: T.Buffer((64,), \"int32\"), X: T.Buffer((64, 64), \"float16\"), "
                 "W: T.Buffer((64, 64), \"float16\"), " SQUARE(
                     "Y")) "    for i, j, k in T.grid(64, 64, 64):\n"
                           "        x = T.if_then_else(I[i] >= 0, X[I[i], k], T.float16(0)) + T.float16(1)\n"
                           "        Y[i, j] += T.float32(x) * T.float32(W[k, j])\n";
    int32_t rows[SIDE];
    for (int i = 0; i < SIDE; i++)
        rows[i] = i % 3 ? SIDE - 1 - i : -1;
    expect_correct(&(Trial){source, "gfx90a", .inputs = {rows}}, NULL);
}

static const char *const scaled_terms[] = {
    "for k in range(n):\n            Y[i, j] += A[i, k] * B[k, j] * (1.0 / T.float32(n))",
    "for k in range(64):\n            if k < i:\n                Y[i, j] += A[i, k] * B[k, j] * (1.0 / T.float32(i))",
    "for k in range(64):\n            if i > 0:\n                Y[i, j] += A[i, k] * B[k, j] * (1.0 / T.float32(i))",
};

TEST_EACH(a_sum_without_terms_is_not_scaled, COUNT_OF(scaled_terms))
{
    Script script = {0};
    line(&script, 0, SIZED_FUNCTION(SQUARE("A") ", " SQUARE("B") ", " SQUARE("Y")) "    for i, j in T.grid(64, 64):");
    line(&script, 2, "Y[i, j] = 0.0");
    line(&script, 2, "%s", scaled_terms[_i]);
    Memory memory;
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(0)}}}, &memory);
    ck_assert_float_eq(((float *)memory.after[2])[0], 0);
    free_memory(&memory);
}

TEST(a_maximum_that_passes_over_nan_does_so_in_any_order)
{
    const char *source = FUNCTION(
        "A: T.Buffer((900,), \"float32\"), Y: T.Buffer((2,), \"float32\")") "    Y[0] = -1e9\n"
                                                                            "    Y[1] = 1e9\n"
                                                                            "    for k in range(900):\n"
                                                                            "        Y[0] = T.max(A[k], Y[0])\n"
                                                                            "        Y[1] = T.min(A[k], Y[1])\n";
    float terms[900];
    for (int k = 0; k < COUNT_OF(terms); k++)
        terms[k] = k % 2 ? NAN : (float)((k + 500) % 900);
    Memory memory;
    expect_correct(&(Trial){source, "sm_80", .inputs = {terms}}, &memory);
    ck_assert_float_eq(((float *)memory.after[1])[0], 898);
    ck_assert_float_eq(((float *)memory.after[1])[1], 0);
    free_memory(&memory);
}

TEST(a_sum_without_terms_leaves_a_target_alone_that_does_not_exist)
{
    const char *source = FUNCTION("a: T.handle, y: T.handle") "    m = T.int32()\n"
                                                              "    A = T.match_buffer(a, (4, m), \"int32\")\n"
                                                              "    Y = T.match_buffer(y, (4, m), \"int32\")\n"
                                                              "    for i, k in T.grid(4, m):\n"
                                                              "        Y[i, 0] += A[i, k]\n";
    for (int m = 0; m < 2; m++)
        expect_correct(&(Trial){source, "sm_80", .settings = {{"m", tirc_int(m)}}}, NULL);
}

static const struct {
    const char *store;
    int size;
    const char *kernel;
} scatters[] = {
    {"Y[A[i] % n] += A[i]", 11, "f_search"},       {"Y[A[i] % n] = T.max(Y[A[i] % n], i)", 11, "f_search"},
    {"Y[A[i] % n] += A[i]", 200000, "f_fallback"}, {"Y[i * n] += A[i]", 2, "f_map"},
    {"Y[i * n] += A[i]", 0, "f_fallback"},
};

TEST_EACH(a_scatter_is_parallel_in_the_calls_that_allow_it, COUNT_OF(scatters))
{
    Script script = {0};
    line(&script, 0,
         SIZED_FUNCTION("A: T.Buffer((300,), \"int32\"), y: T.handle") "    Y = T.match_buffer(y, (n + 600,), "
                                                                       "\"int32\")");
    line(&script, 1, "for i in range(300):");
    line(&script, 2, "%s", scatters[_i].store);
    Trial trial = {script.text, warp_kinds[_i % 3], .settings = {{"n", tirc_int(scatters[_i].size)}}};
    char *plan = explained(&trial);
    ck_assert_msg(strstr(plan, scatters[_i].kernel), "%.1000s", plan);
    tirc_free(plan);
    expect_correct(&trial, NULL);
}

static const char *const bodies[] = {
    /* The guard is read before the first store. */
    "    if I[0] > -2000000000:\n"
    "        old = J[0]\n"
    "        I[0] = -2100000000\n"
    "        A[0] = T.float32(old)\n"
    "        J[0] = 0\n",
    /* The condition keeps the extent from dividing by 0. */
    "    if n > 0:\n"
    "        for i in range(400 // n):\n"
    "            I[i] = J[i * n]\n",
    /* Whole numbers do not show that these depend on the order. */
    "    for i in range(400):\n"
    "        B[0] = T.floor(B[0] + A[i])\n",
    "    B[0] = 1.0\n"
    "    for i in range(400):\n"
    "        if T.float32(i + 4096) > B[0] * 1.125:\n"
    "            B[0] = T.float32(i + 4096)\n"
    "            I[0] = i\n",
};

TEST_EACH(guards_and_orders_are_kept, COUNT_OF(bodies))
{
    Script script = {0};
    line(&script, 0,
         SIZED_FUNCTION(
             "A: T.Buffer((400,), \"float32\"), B: T.Buffer((1,), \"float32\"), I: T.Buffer((400,), \"int32\"), "
             "J: T.Buffer((400,), \"int32\")") "%s",
         bodies[_i]);
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(0)}}}, NULL);
}

TEST(distances_may_need_more_threads_than_one_launch_has)
{
    const char *source = FUNCTION("a: T.handle, y: T.handle") "    n, d = T.int64(), T.int64()\n"
                                                              "    A = T.match_buffer(a, (n, d), \"float32\")\n"
                                                              "    Y = T.match_buffer(y, (n, n), \"float32\")\n"
                                                              "    for i, j, k in T.grid(n, n, d):\n"
                                                              "        Y[i, j] += T.abs(A[i, k] - A[j, k])\n";
    char *plan = explained(&(Trial){source, "gfx942", .settings = {{"n", tirc_int(8192)}, {"d", tirc_int(2048)}}});
    ck_assert_msg(strstr(plan, "f_reduce"), "%.1000s", plan);
    tirc_free(plan);
    expect_correct(&(Trial){source, "gfx942", .settings = {{"n", tirc_int(9)}, {"d", tirc_int(64)}}}, NULL);
}

static const char *const partial_factors[] = {"T.if_then_else(I[k] % 50 < 17, B[I[k] % 50, j], 0)",
                                              "1000 // (B[k, j] | 1)"};

TEST_EACH(no_tile_past_the_last_is_computed, 2 * COUNT_OF(partial_factors))
{
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0,
         "def f(A: T.Buffer((17, 17), \"int32\"), B: T.Buffer((17, 17), \"int32\"), I: T.Buffer((17,), \"int32\"),");
    line(&script, 1, "Y: T.Buffer((17, 17), \"int32\")):");
    line(&script, 1, "for i, j, k in T.grid(17, 17, 17):");
    line(&script, 2, "Y[i, j] += A[i, k] * (%s)", partial_factors[_i / 2]);
    Trial trial = {script.text, .target = _i % 2 ? "gfx1100" : "sm_70"};
    Choices choices = choices_of(&trial);
    for (int i = 0, tried = 0; i < choices.count && tried < 2; i++) {
        if (strstr(choices.at[i], "packed") || strstr(choices.at[i], "skinny") || !strstr(choices.at[i], "tile="))
            continue;
        trial.choices = choices.at[i];
        expect_correct(&trial, NULL);
        tried++;
    }
    ck_assert_ptr_nonnull(trial.choices);
    free_choices(&choices);
}

TEST_EACH(a_row_of_nan_has_no_maximum, 3)
{
    const char *source = SIZED_FUNCTION(
        "a: T.handle, Y: T.Buffer((2, 2), \"float32\")") "    A = T.match_buffer(a, (2, n), \"float32\")\n"
                                                         "    for i, k in T.grid(2, n):\n"
                                                         "        Y[i, 0] = T.max(Y[i, 0], A[i, k])\n"
                                                         "        if k % 3 == 1:\n"
                                                         "            Y[i, 1] = T.min(Y[i, 1], A[i, k])\n";
    float terms[2 * 133];
    for (int k = 0; k < COUNT_OF(terms); k++)
        terms[k] = NAN;
    Memory memory =
        run_unchecked(&(Trial){source, warp_kinds[_i], .settings = {{"n", tirc_int(33 + 50 * _i)}}, .inputs = {terms}});
    for (int i = 0; i < 4; i++)
        ck_assert_float_nan(((float *)memory.after[1])[i]);
    free_memory(&memory);
}

static const char *const extents[] = {"1 << n",
                                      "(n * 9) & ~7",
                                      "T.truncdiv(n - 40, -3)",
                                      "T.truncmod(n - 40, 9) + 20",
                                      "T.int32(T.sqrt(T.float32(n * 45 + 1)))",
                                      "50 >> step"};

TEST_EACH(any_extent_is_valid, COUNT_OF(extents))
{
    Script script = {0};
    line(&script, 0, SIZED_FUNCTION("X: T.Buffer((128,), \"int32\")") "    for step in range(3):");
    line(&script, 2, "for i in range(%s):", extents[_i]);
    line(&script, 3, "X[i] += X[i + 64] * step");
    line(&script, 2, "for i in range(128):");
    line(&script, 3, "if i < (%s):", extents[_i]);
    line(&script, 4, "X[127 - i] += i");
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(5)}}}, NULL);
}

/* With n = 0, each of these leaves X as it is. */
static const char *const idle_nests[] = {
    "for i in range(n):\n        for j in range(64 // n):\n            X[i * (64 // n) + j] = j",
    "for i in range(n):\n        X[i] = 0\n        for k in range(64 // n):\n            X[i] += k",
    "for i in range(n):\n        for j in range(64 // n):\n            X[j] = X[j + 1]",
    "with T.sblock(\"some\"):\n        T.where(n > 0)\n        for j in range(64 // n):\n            X[j] = j",
    "if X[0] < 0:\n        for j in range(63 // n):\n            X[j + 1] = j",
    "for j in range(64):\n        if n > 0 and j < 64 // n:\n            X[j] = j",
    "if n % 2 == 1:\n        for a, b, c in T.grid(n + 9000, n + 9000, n + 9000):\n            X[a] += b * c",
    "if n % 2 == 1:\n        for a, b, c in T.grid(n + 9000, n + 9000, n + 9000):\n            X[a] = X[b] * c",
    "for i, k in T.grid(8, n):\n        Y[i, N[0] & 3] += k",
};

TEST_EACH(a_nest_that_is_not_reached_asks_nothing_of_the_sizes, COUNT_OF(idle_nests))
{
    Script script = {0};
    line(&script, 0, SIZED_FUNCTION("X: T.Buffer((64,), \"int32\"), Y: T.Buffer((8, 4), \"int32\")") "    %s",
         idle_nests[_i]);
    int32_t sevens[SIDE];
    for (int i = 0; i < SIDE; i++)
        sevens[i] = 7;
    Memory memory;
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(0)}}, .inputs = {sevens}}, &memory);
    ck_assert_mem_eq(memory.after[0], sevens, sizeof sevens);
    free_memory(&memory);
}

/* I is 1, 2, -1 and then far out of bounds, where the source does not use it. Y starts as zeros. */
static const struct {
    const char *nest;
    int32_t result; /* in Y[1, 1] */
} untaken_loads[] = {
    {"for k in range(8):\n        F[0] = F[0] or I[k] < 0 or I[I[k]] > 5000\n    Y[1, 1] = T.int32(F[0])", 1},
    {"for k in range(8):\n        F[1] = F[1] and I[k] > 0 and I[I[k]] < 5\n    Y[1, 1] = 5 + T.int32(F[1])", 5},
    {"for k in range(8):\n        if -I[k] > Z[0]:\n            Z[0] = -I[k]\n            Y[1, 1] = I[k * k - 3]", 2},
    {"for i, k in T.grid(64, 64):\n        if i + k < 2:\n            Y[i, I[i] - 1] += 3", 3},
    {"for k in range(8):\n        if I[k] == 1:\n            Z[I[I[k]] // 9 + 1] += 4\n"
     "        elif I[k] == 2:\n            Z[I[I[k]] // 9 + 1] += 3\n    Y[1, 1] = Z[0] * 10 + Z[1]",
     34},
};

TEST_EACH(what_the_source_passes_over_is_not_loaded, COUNT_OF(untaken_loads))
{
    Script script = {0};
    line(&script, 0,
         FUNCTION("I: T.Buffer((8,), \"int32\"), Y: T.Buffer((64, 4), \"int32\"), Z: T.Buffer((4,), \"int32\"), "
                  "F: T.Buffer((2,), \"bool\")") "    %s",
         untaken_loads[_i].nest);
    const int32_t indices[8] = {1, 2, -1, 900, 900, 900, 900, 900}, zeros[SIDE * 4] = {0};
    const bool flags[2] = {false, true};
    Memory memory;
    expect_correct(&(Trial){script.text, "sm_80", .inputs = {indices, zeros, zeros, flags}}, &memory);
    ck_assert_int_eq(((int32_t *)memory.after[1])[4 + 1], untaken_loads[_i].result);
    free_memory(&memory);
}

TEST(the_largest_number_is_no_limit)
{
    const char *source = FUNCTION("X: T.Buffer((64,), \"int64\"), sizer: T.handle") "    last = T.int64()\n"
                                                                                    "    N = T.match_buffer(sizer, "
                                                                                    "(1,), \"int8\", strides=(last,))\n"
                                                                                    "    for i in range(T.int64(64)):\n"
                                                                                    "        if i <= last:\n"
                                                                                    "            X[i] = i\n";
    Memory memory;
    expect_correct(&(Trial){source, "sm_80", .settings = {{"last", tirc_int(INT64_MAX)}}}, &memory);
    ck_assert_int_eq(((int64_t *)memory.after[0])[SIDE - 1], SIDE - 1);
    free_memory(&memory);
}

/* Each would take n * n elements or steps if its condition were not heeded first. X[1] starts as 7. */
static const struct {
    const char *nest;
    int32_t when_small, when_large; /* in X[1] */
} small_cases[] = {
    {"if n <= 64:\n        S = T.alloc_buffer((n, n), \"int32\")\n"
     "        for i, j in T.grid(n, n):\n            S[i, j] = i + j\n"
     "        for i, j in T.grid(n - 1, n):\n            S[i + 1, j] += S[i, n - 1 - j]\n"
     "        for i in range(n):\n            X[i] = S[i, i]",
     5, 7},
    {"for i in range(64):\n        X[i] = 1\n        if n <= 64:\n"
     "            for j, k in T.grid(n, n):\n                X[i] += i + j\n        X[i] = X[i] * 2",
     152, 2},
};

TEST_EACH(a_case_for_small_sizes_costs_large_ones_nothing, 2 * COUNT_OF(small_cases))
{
    Script script = {0};
    line(&script, 0, SIZED_FUNCTION("X: T.Buffer((64,), \"int32\")") "    %s", small_cases[_i / 2].nest);
    const int32_t start[SIDE] = {7, 7};
    bool is_large = _i % 2;
    Memory memory;
    expect_correct(
        &(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(is_large ? 600000 : 5)}}, .inputs = {start}},
        &memory);
    ck_assert_int_eq(((int32_t *)memory.after[0])[1],
                     is_large ? small_cases[_i / 2].when_large : small_cases[_i / 2].when_small);
    free_memory(&memory);
}

/* All hold for n = 40 and i = 1, but none would without wrapping. */
static const char *const wrapping_tests[] = {
    "T.uint32(n - 50) > T.uint32(7)",
    "T.uint64(n - 50) > T.uint64(7)",
    "T.uint32(n) - T.uint32(50) > T.uint32(7)",
    "T.int32(T.uint32(n) * T.uint32(100000000)) < 0",
    "T.int64(i) < T.int64(T.uint32(n) - T.uint32(50))",
};

TEST_EACH(a_condition_on_sizes_wraps_as_in_the_source, COUNT_OF(wrapping_tests))
{
    Script script = {0};
    line(&script, 0, SIZED_FUNCTION("X: T.Buffer((64,), \"int32\")") "    for i in range(64):");
    line(&script, 2, "if %s:", wrapping_tests[_i]);
    line(&script, 3, "X[i] = 5");
    Memory memory;
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(40)}}}, &memory);
    ck_assert_int_eq(((int32_t *)memory.after[0])[1], 5);
    free_memory(&memory);
}

TEST(an_inclusive_limit_shortens_the_loop)
{
    const char *source = FUNCTION("x: T.handle") "    n = T.int64()\n"
                                                 "    X = T.match_buffer(x, (n, 512), \"float32\")\n"
                                                 "    for i, k in T.grid(n, 512):\n"
                                                 "        if k <= n:\n"
                                                 "            X[i, k] = 1.0\n";
    Trial trial = {source, "sm_80", .settings = {{"n", tirc_int(7)}}};
    expect_correct(&trial, NULL);
    char *lowered = emitted(&trial, TIRC_FORMAT_LOWERED);
    ck_assert_int_gt(occurrences(lowered, "T.min(n, 512)"), 0);
    ck_assert_int_gt(occurrences(lowered, "T.Ramp"), 0);
    tirc_free(lowered);
}

/* Regrouped, the additions of a tile wait for all its products, which takes thousands of registers. */
TEST(an_integer_product_keeps_its_tile_in_registers)
{
    const char *source =
        "@T.prim_func\ndef f(A: T.Buffer((4096, 4096), 'int32'), C: T.Buffer((4096, 4096), 'int32')):\n"
        "    for i, j, k in T.grid(4096, 4096, 4096):\n"
        "        C[i, j] += A[i, k] * A[j, k]\n";
    const char *key = ".vgpr_spill_count:";
    char *code = emitted(&(Trial){source, .target = "gfx942"}, TIRC_FORMAT_ASM);
    ck_assert_ptr_nonnull(strstr(code, key));
    for (const char *at = strstr(code, key); at; at = strstr(at + 1, key))
        ck_assert_int_lt(strtol(at + strlen(key), NULL, 10), 64);
    tirc_free(code);
}

/* Where `i % 2` is 0, the load is of `Y[i // 2, 0, j]`. Elsewhere, that is another thread's target. */
TEST(a_load_that_only_its_branch_makes_the_points_own_is_not_made_early)
{
    const char *source = FUNCTION("X: T.Buffer((8, 32), \"int32\"), Y: T.Buffer((4, 2, 32), \"int32\")") //
        "    for i, j in T.grid(8, 32):\n"
        "        if i % 2 != 0:\n"
        "            Y[i // 2, i % 2, j] = X[i, j]\n"
        "        else:\n"
        "            Y[i // 2, i % 2, j] = Y[i // 2, i % 2, j] + 1\n";
    expect_correct(&(Trial){source, .target = "sm_80"}, NULL);
}

static const char *const turned_indices[] = {
    "Y[i, j] = T.if_then_else(i < j, X[j, i], L[X[j, i] & 7])",
    "Y[i, j] = L[X[j, i] & 7] + T.if_then_else(i < j, X[j, i], 0)",
    "Y[i, j] = L[X[j, i] & 7]\n        if i < j:\n            Z[i, j] = X[j, i]",
};

TEST_EACH(a_turned_load_serves_an_index_outside_its_own_branch, COUNT_OF(turned_indices))
{
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0, "def f(X: T.Buffer((64, 64), 'int32'), L: T.Buffer((8,), 'int32'),");
    line(&script, 1, "Y: T.Buffer((64, 64), 'int32'), Z: T.Buffer((64, 64), 'int32')):");
    line(&script, 1, "for i, j in T.grid(64, 64):");
    line(&script, 2, "%s", turned_indices[_i]);
    const int32_t table[8] = {10, 11, 12, 13, 14, 15, 16, 17};
    const int32_t codes[SIDE * SIDE] = {[1] = 5};
    Memory memory;
    expect_correct(&(Trial){script.text, warp_kinds[_i], .inputs = {codes, table}}, &memory);
    ck_assert_int_eq(((int32_t *)memory.after[2])[SIDE], 15);
    free_memory(&memory);
}

/* Nothing bounds the second before the launch. */
static const char *const row_loops[] = {"for i in range(n)", "for i in range(X[0] * n)"};
static const char *const huge_windows[] = {"T.min(i + 1, 1 << 30)", "i % (1 << 30) + 1", "(i & 0x3fffffff) + 1"};

TEST_EACH(a_huge_window_is_no_longer_than_the_row, 2 * COUNT_OF(huge_windows))
{
    Script script = {0};
    line(&script, 0,
         FUNCTION("X: T.Buffer(('n',), 'int32'), Y: T.Buffer(('n',), 'int32')") "    %s:", row_loops[_i % 2]);
    line(&script, 2, "Y[n - 1 - i] = 0");
    line(&script, 2, "for k in range(%s):", huge_windows[_i / 2]);
    line(&script, 3, "Y[n - 1 - i] += X[i - k]");
    const int32_t terms[5] = {1, 2, 3, 4, 5};
    Memory memory;
    expect_correct(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(5)}}, .inputs = {terms}}, &memory);
    ck_assert_int_eq(((int32_t *)memory.after[1])[0], 15);
    free_memory(&memory);
}
