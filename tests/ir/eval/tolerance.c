/* The checker accepts what a correct device may compute, and nothing much else. */
#include "trial.h"

#include <float.h>
#include <math.h>

enum { SIDE = 12, DEPTH = 4096 };

#define MATMUL(input, sum)                                                                                           \
    HEADER("A: T.Buffer((12, 4096), '" input "'), B: T.Buffer((12, 4096), '" input "'), C: T.Buffer((12, 12), '" sum \
           "')")                                                                                                     \
    "    for i, j, k in T.grid(12, 12, 4096):\n"                                                                     \
    "        with T.block('C'):\n"                                                                                   \
    "            vi, vj, vk = T.axis.remap('SSR', [i, j, k])\n"                                                      \
    "            with T.init():\n"                                                                                   \
    "                C[vi, vj] = T." sum "(0)\n"                                                                     \
    "            C[vi, vj] = C[vi, vj] + T.Cast('" sum "', A[vi, vk]) * T.Cast('" sum "', B[vj, vk])\n"

static double serial_sum(DType type, const double *terms, int count, int step)
{
    double sum = 0;
    for (int k = 0; k < count; k++, terms += step)
        sum = round_float(type, sum + round_float(type, *terms));
    return sum;
}

static double forward(DType type, const double *terms)
{
    return serial_sum(type, terms, DEPTH, 1);
}

static double backward(DType type, const double *terms)
{
    return serial_sum(type, terms + DEPTH - 1, DEPTH - 1, -1) + terms[0];
}

static double across_lanes(DType type, const double *terms)
{
    double partials[32];
    for (int lane = 0; lane < 32; lane++)
        partials[lane] = serial_sum(type, terms + lane, DEPTH / 32, 32);
    return serial_sum(type, partials, 32, 1);
}

static double in_float64(DType type, const double *terms)
{
    (void)type;
    return serial_sum(TYPE(F64), terms, DEPTH, 1);
}

/* As tensor cores do: a few exact products at a time, cut to float32. */
static double truncating(DType type, const double *terms)
{
    double sum = 0;
    for (int k = 0; k < DEPTH; k += 4) {
        double exact = sum + serial_sum(TYPE(F64), terms + k, 4, 1);
        float cut = (float)exact;
        sum =
            type.scalar == SCALAR_F64 ? exact : round_float(type, fabsf(cut) > fabs(exact) ? nextafterf(cut, 0) : cut);
    }
    return sum;
}

static double without_a_tile(DType type, const double *terms)
{
    return serial_sum(type, terms + 32, DEPTH - 32, 1);
}

static double without_a_term(DType type, const double *terms)
{
    return serial_sum(type, terms, DEPTH - 1, 1);
}

static double in_float16(DType type, const double *terms)
{
    (void)type;
    return forward(TYPE(F16), terms);
}

typedef double Summation(DType type, const double *terms);

static void multiply(Trial *t, Summation *summation, bool swaps_operands)
{
    static double a[SIDE * DEPTH], b[SIDE * DEPTH], terms[DEPTH];
    for (int at = 0; at < SIDE * DEPTH; at++) {
        a[at] = input_at(t, swaps_operands, at);
        b[at] = input_at(t, !swaps_operands, at);
    }
    for (int at = 0; at < SIDE * SIDE; at++) {
        for (int k = 0; k < DEPTH; k++)
            terms[k] = a[at / SIDE * DEPTH + k] * b[at % SIDE * DEPTH + k];
        set_result(t, 2, at, summation(t->func->params.at[2].buffer->type, terms));
    }
}

static const char *const matmuls[] = {MATMUL("float16", "float16"), MATMUL("float16", "float32"),
                                      MATMUL("float32", "float32"), MATMUL("float64", "float64"),
                                      MATMUL("bfloat16", "bfloat16")};

/* Terms of one sign make roundings agree. */
TEST_EACH(any_order_of_a_long_sum_is_accepted, 2 * COUNT_OF(matmuls))
{
    Trial *t = start_trial(matmuls[_i / 2], 0);
    for (int at = 0; _i % 2 && at < 2 * SIDE * DEPTH; at++)
        set_input(t, at % 2, at / 2, fabs(input_at(t, at % 2, at / 2)));
    Summation *const orders[] = {forward, backward, across_lanes, in_float64, truncating};
    for (int i = 0; i < COUNT_OF(orders); i++) {
        multiply(t, orders[i], false);
        assert_passes(t);
    }
}

static const struct {
    Summation *summation;
    int matmul;
    bool swaps_operands;
} wrong_sums[] = {
    {without_a_tile, 0, false}, {forward, 0, true},         {without_a_term, 1, false}, {in_float16, 1, false},
    {without_a_term, 2, false}, {without_a_term, 3, false}, {forward, 4, true},
};

TEST_EACH(a_wrong_long_sum_is_rejected, COUNT_OF(wrong_sums))
{
    Trial *t = start_trial(matmuls[wrong_sums[_i].matmul], 0);
    multiply(t, wrong_sums[_i].summation, wrong_sums[_i].swaps_operands);
    Verdict verdict = check_trial(t);
    ck_assert_int_gt(verdict.wrong, 0);
    ck_assert_double_gt(verdict.worst_ratio, 1);
    assert_mentions(verdict.first_wrong, "C[");
}

static double without_a_few_terms(DType type, const double *terms)
{
    return serial_sum(type, terms + 8, DEPTH - 8, 1);
}

TEST(a_sum_of_short_sums_is_held_closer_than_a_long_one)
{
    Trial *t = start_trial(
        KERNEL(
            "A: T.Buffer((12, 4096), 'float16'), B: T.Buffer((12, 4096), 'float16'), C: T.Buffer((12, 12), 'float16')",
            "    Part = T.alloc_buffer((), 'float16')\n"
            "    for i, j in T.grid(12, 12):\n"
            "        C[i, j] = T.float16(0)\n"
            "        for lane in range(32):\n"
            "            Part[()] = T.float16(0)\n"
            "            for k in range(128):\n"
            "                Part[()] = Part[()] + A[i, k * 32 + lane] * B[j, k * 32 + lane]\n"
            "            C[i, j] = C[i, j] + Part[()]\n"),
        0);
    multiply(t, across_lanes, false);
    assert_passes(t);
    multiply(t, without_a_few_terms, false);
    ck_assert_int_gt(check_trial(t).wrong, 10);
}

#define MAP(input, output, expression)                                        \
    HEADER("X: T.Buffer((1,), '" input "'), Y: T.Buffer((1,), '" output "')") \
    "    x: T." input " = X[0]\n"                                             \
    "    Y[0] = " expression "\n"
#define MAP_FLOAT(expression) MAP("float32", "float32", expression)
#define TENTH "x * T.float32(0.1)"

static const struct {
    const char *source;
    double x, right[2], wrong;
} maps[] = {
    {MAP_FLOAT("x"), 0.5, {0.5, 0.5}, 0.5 + FLT_EPSILON / 2},
    {MAP_FLOAT("x * x - T.float32(1)"), 1 + 0x1p-13, {0x1p-12, 0x1p-12 + 0x1p-26}, 0x1p-12 + 0x1p-20},
    {MAP_FLOAT("T.exp(x)"), 1, {M_E * (1 + 3 * FLT_EPSILON), M_E * (1 - 3 * FLT_EPSILON)}, 2.7183},
    {MAP_FLOAT("T.sin(" TENTH ")"), 10 * M_PI_2, {1, 1 - FLT_EPSILON}, 0.9999},
    {MAP_FLOAT("T.floor(" TENTH ")"), 30, {2, 3}, 5},
    {MAP_FLOAT("T.floor(" TENTH ")"), 35, {3, 3}, 4},
    {MAP_FLOAT("T.floor(x * T.float32(0.5))"), 6, {3, 3}, 2},
    {MAP_FLOAT("T.Select(" TENTH " < T.float32(3), T.float32(7), T.float32(8))"), 30, {7, 8}, 10},
    {MAP_FLOAT("T.Select(" TENTH " == T.float32(3), T.float32(7), T.float32(8))"), 31, {8, 8}, 7},
    {MAP_FLOAT("T.max(" TENTH ", T.float32(0))"), -1, {0, -0.0}, 1e-30},
    {MAP_FLOAT("T.sqrt(x)"), -1, {NAN, -NAN}, 0},
    {MAP_FLOAT("T.sqrt(x)"), 4, {2, 2}, NAN},
    {MAP_FLOAT("x + T.float32(1)"), INFINITY, {INFINITY, INFINITY}, FLT_MAX},
    {MAP_FLOAT("T.float32(1) / (T.float32(1) + T.exp(x))"), 100, {0, 0}, 1e-20},
    {MAP_FLOAT("T.exp(T.min_value('float32') - x)"), 2, {0, 0}, 1e-20},
    {MAP("float32", "int32", "T.Cast('int32', " TENTH ") + 1"), 30, {3, 4}, 6},
    {MAP("float32", "int32", "T.Cast('int32', " TENTH ") + 1"), 35, {4, 4}, 3},
    {MAP("float32", "float16", "T.Cast('float16', x)"), 1 + 0x1.8p-11, {1 + 0x1p-10, 1 + 0x1p-10}, 1},
    {MAP("float32", "float16", "T.Cast('float16', " TENTH ")"), 1e6, {INFINITY, INFINITY}, 65504},
    {MAP("float32", "float16", "T.Cast('float16', " TENTH ")"), 655200, {65504, INFINITY}, -INFINITY},
    {MAP("float32", "float8_e4m3fn", "T.Cast('float8_e4m3fn', " TENTH ")"), 1e6, {448, 448}, 384},
    {MAP("float16", "float16", "T.exp(T.min_value('float16') - x)"), 30, {0, 0}, 0.01},
    {MAP("int64", "int64", "x * x"), 3e9, {9e18, 9e18}, 9e18 + 1024},
};

TEST_EACH(single_operations_are_judged_closely, COUNT_OF(maps))
{
    Trial *t = start_trial(maps[_i].source, 0);
    set_input(t, 0, 0, maps[_i].x);
    evaluate_trial(t);
    assert_passes(t);
    for (int i = 0; i < 2; i++) {
        set_result(t, 1, 0, maps[_i].right[i]);
        assert_passes(t);
    }
    set_result(t, 1, 0, maps[_i].wrong);
    ck_assert_int_eq(check_trial(t).wrong, 1);
}

TEST(what_could_be_anything_is_not_counted_as_checked)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((2,), 'float32'), Y: T.Buffer((2,), 'float32')",
                                  "    for i in range(2):\n"
                                  "        if X[i] * T.float32(0.1) < T.float32(3):\n"
                                  "            Y[i] = T.float32(1)\n"),
                           0);
    set_input(t, 0, 0, 30);
    evaluate_trial(t);
    Verdict verdict = check_trial(t);
    ck_assert(verdict.wrong == 0 && verdict.checked == 1 && verdict.total == 2);
    set_input(t, 0, 1, 30);
    assert_mentions(try_checking(t), "could give the elements of 'Y' any value");
    ck_assert(declined_to_judge(&t->cx));
}

TEST(an_element_that_is_not_written_must_not_change)
{
    Trial *t = start_trial(KERNEL("Y: T.Buffer((2, 3), 'float32')", "    Y[0, 0] = Y[1, 2]\n"), 0);
    evaluate_trial(t);
    assert_passes(t);
    set_result(t, 0, 5, 9);
    Verdict verdict = check_trial(t);
    ck_assert_int_eq(verdict.wrong, 1);
    assert_mentions(verdict.first_wrong, "Y[1, 2] is 9, but should be");
    assert_mentions(verdict.first_wrong, "does not write it");
}

TEST(a_sum_through_a_binding_may_be_reordered)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((4,), 'float32'), S: T.Buffer((1,), 'float32')",
                                  "    for i in range(4):\n"
                                  "        with T.block('sum'):\n"
                                  "            k = T.axis.reduce(4, i)\n"
                                  "            with T.init():\n"
                                  "                S[0] = T.float32(0)\n"
                                  "            next: T.float32 = S[0] + X[k]\n"
                                  "            S[0] = next\n"),
                           0);
    const float x[] = {0x1p24F, -0x1p24F, 1, 0.5F};
    for (int i = 0; i < 4; i++)
        set_input(t, 0, i, x[i]);
    set_result(t, 1, 0, (x[0] + x[2]) + (x[1] + x[3]));
    assert_passes(t);
    set_result(t, 1, 0, 100);
    ck_assert_int_eq(check_trial(t).wrong, 1);
}

static const struct {
    const char *source;
    double terms[4], in_another_order;
} overflowing_sums[] = {
#define TWO_SUMS(type)                                                              \
    KERNEL("X: T.Buffer((2, 4), '" type "'), S: T.Buffer((2,), '" type "')",        \
           "    for i in range(2):\n        S[i] = 0\n        for k in range(4):\n" \
           "            S[i] = S[i] + X[i, k]\n")
    {TWO_SUMS("float16"), {60000, -60000, 60000, -60000}, INFINITY},
    {TWO_SUMS("float32"), {3e38, -3e38, -3e38, 3e38}, -INFINITY},
    {TWO_SUMS("float32"), {-INFINITY, 3e38, 3e38, 0}, NAN},
    {TWO_SUMS("float8_e4m3fn"), {448, 448, -448, 0}, 448},
};

TEST_EACH(a_sum_that_overflows_in_some_order_is_not_judged, COUNT_OF(overflowing_sums))
{
    Trial *t = start_trial(overflowing_sums[_i].source, 0);
    for (int k = 0; k < 4; k++) {
        set_input(t, 0, k, overflowing_sums[_i].terms[k]);
        set_input(t, 0, 4 + k, 1);
    }
    set_result(t, 1, 0, overflowing_sums[_i].in_another_order);
    set_result(t, 1, 1, 4);
    Verdict verdict = check_trial(t);
    ck_assert_int_eq(verdict.wrong, 0);
    ck_assert_int_eq(verdict.checked, 1);
}

TEST(a_maximum_that_a_nan_resets_is_not_judged)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((3,), 'float32'), M: T.Buffer((2,), 'float32')",
                                  "    M[0] = 0\n    M[1] = 0\n    for k in range(3):\n"
                                  "        M[0] = T.max(M[0], X[k])\n        M[1] = T.max(X[k], M[1])\n"),
                           0);
    set_input(t, 0, 0, 5);
    set_input(t, 0, 1, NAN);
    set_input(t, 0, 2, 2);
    set_result(t, 1, 0, 5);
    set_result(t, 1, 1, 5);
    ck_assert_int_eq(check_trial(t).wrong, 0);
    set_result(t, 1, 1, 2);
    ck_assert_int_eq(check_trial(t).wrong, 1);
}

TEST(a_large_integer_may_differ_by_its_rounded_part)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((1,), 'float16'), R: T.Buffer((1,), 'int64')",
                                  "    R[0] = T.int64(0x4000000000000200 - 333) + T.int64(X[0] / T.float16(3))\n"),
                           0);
    set_input(t, 0, 0, 999);
    evaluate_trial(t);
    int64_t *result = t->after.buffers[1];
    --*result;
    assert_passes(t);
    *result += 1;
    assert_passes(t);
    *result += 100;
    ck_assert_int_eq(check_trial(t).wrong, 1);
}

static void softmax(Trial *t, int rows, int columns, int summed_columns)
{
    for (int row = 0; row < rows; row++) {
        const float *x = (const float *)t->before.buffers[0] + (ptrdiff_t)row * columns;
        float sum = 0;
        for (int c = summed_columns - 1; c >= 0; c--)
            sum += expf(x[c]);
        for (int c = 0; c < columns; c++)
            set_result(t, 1, row * columns + c, expf(x[c]) * (1 / sum));
    }
}

TEST(errors_carry_through_a_softmax)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((5, 300), 'float32'), Y: T.Buffer((5, 300), 'float32')",
                                  "    Top = T.alloc_buffer((5,))\n"
                                  "    Sum = T.alloc_buffer((5,))\n"
                                  "    for i in range(5):\n"
                                  "        Top[i] = T.min_value('float32')\n"
                                  "        Sum[i] = T.float32(0)\n"
                                  "        for j in range(300):\n"
                                  "            Top[i] = T.max(Top[i], X[i, j])\n"
                                  "        for j in range(300):\n"
                                  "            Sum[i] = Sum[i] + T.exp(X[i, j] - Top[i])\n"
                                  "        for j in range(300):\n"
                                  "            Y[i, j] = T.exp(X[i, j] - Top[i]) / Sum[i]\n"),
                           0);
    softmax(t, 5, 300, 300);
    assert_passes(t);
    softmax(t, 5, 300, 299);
    ck_assert_int_eq(check_trial(t).wrong, 1500);
}
