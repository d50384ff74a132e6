#include "plans.h"
#include "runtime/bind_overlap.h"

#include <math.h>
#include <string.h>

enum { A = 0x10000, B = 0x20000, C = 0x30000 };

/* A[m, n] is compact, B[n, 2 * m] too, and C[m, n] is written and has the strides (pitch, 1). */
static const Plan *three_matrices(void)
{
    Plan *plan = new_plan("sm_80");
    const Formula *m = new_symbol(plan, "m", TYPE(I32));
    const Formula *n = new_symbol(plan, "n", TYPE(I64));
    const Formula *pitch = new_symbol(plan, "pitch", TYPE(I32));
    add_buffer(plan, "A", LIST(m, n), NULL);
    add_buffer(plan, "B", LIST(n, formula(FORMULA_MUL, number(2), m)), NULL);
    add_buffer(plan, "C", LIST(m, n), LIST(pitch, number(1)))->is_written = true;
    return plan;
}

#define GOOD_A MATRIX(A, 3, 4, NULL)
#define GOOD_B MATRIX(B, 4, 6, NULL)
#define GOOD_C MATRIX(C, 3, 4, NULL)

static const struct {
    Argument args[3];
    const char *error;
} calls[] = {
    {{GOOD_A, GOOD_B, GOOD_C}, ""},
    {{MATRIX(A, 3, 4, INTS(4, 1)), POINTER(B), MATRIX(C, 3, 4, INTS(100, 1))}, ""},
    {{MATRIX(A, 1, 4, INTS(77, 1)), MATRIX(B, 4, 2, NULL), MATRIX(C, 1, 4, INTS(-5, 1))}, ""},
    {{MATRIX(0, 0, 4, INTS(9, 9)), MATRIX(0, 4, 0, NULL), MATRIX(0, 0, 4, INTS(0, 0))}, ""},
    {{GOOD_A, MATRIX(A, 4, 6, NULL), GOOD_C}, ""},
    {{GOOD_A, GOOD_B, MATRIX(A + 48, 3, 4, NULL)}, ""},
    {{{GIVEN_TENSOR, 2, {SCALAR_F16, 1}, INTS(3, 4), .address = A}, GOOD_B, GOOD_C},
     "A must be float32, but is float16"},
    {{{GIVEN_TENSOR, 1, {SCALAR_F32, 1}, INTS(12), .address = A}, GOOD_B, GOOD_C},
     "A must have rank 2, but has rank 1"},
    {{GOOD_A, MATRIX(B, 5, 6, NULL), GOOD_C}, "B must have extent 4 (n, from A) on axis 0, but has 5"},
    {{GOOD_A, MATRIX(B, 4, 7, NULL), GOOD_C}, "B must have extent 6 (2 * m) on axis 1, but has 7"},
    {{MATRIX(A, -3, 4, NULL), GOOD_B, GOOD_C}, "A has the negative extent -3 on axis 0"},
    {{MATRIX(A, 1LL << 31, 4, NULL), GOOD_B, GOOD_C}, "A makes m 2147483648, which is too large for int32"},
    {{MATRIX(A, 3, 1LL << 61, NULL), POINTER(B), MATRIX(C, 3, 1LL << 61, INTS(1, 1))},
     "A is too large: its size does not fit in 64 bits"},
    {{MATRIX(A, 3, 4, INTS(1, 3)), GOOD_B, GOOD_C},
     "A must be compact and row-major, as it declares no strides, but has stride 1 on axis 0, not 4"},
    {{GOOD_A, GOOD_B, MATRIX(C, 3, 4, INTS(8, 2))}, "C must have stride 1 on axis 1, but has 2"},
    {{GOOD_A, GOOD_B, MATRIX(C, 3, 4, INTS(-4, 1))}, "C has the negative stride -4 on axis 0"},
    {{GOOD_A, GOOD_B, MATRIX(C, 3, 4, INTS(3, 1))},
     "C is written, but its strides make its elements overlap one another"},
    {{GOOD_A, MATRIX(B + 2, 4, 6, NULL), GOOD_C}, "B must be aligned to 4 bytes, but is at 0x20002"},
    {{GOOD_A, POINTER(0), GOOD_C}, "B is not empty, but its data is NULL"},
    {{GOOD_A, GOOD_B, GOOD_A}, "C is written, so it must not overlap A"},
    {{GOOD_A, GOOD_B, MATRIX(B - 32, 3, 4, NULL)}, "C is written, so it must not overlap B"},
    {{GOOD_A, GOOD_B, POINTER(C)}, "pitch has no value: it is not set, and no tensor's shape gives it"},
    {{GOOD_A, INTEGER(1), GOOD_C}, "B is a buffer, but was given a number"},
    {{GOOD_A, {.kind = GIVEN_NOTHING}, GOOD_C}, "the parameter B was given no value"},
};

TEST_EACH(calls_are_checked_by_parameter_name, COUNT_OF(calls))
{
    Attempt call = {.plan = three_matrices(), .args = calls[_i].args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), calls[_i].error);
}

static void expect_symbols(const Attempt *call, const int64_t *values)
{
    ck_assert_int_eq(memcmp(call->binding.symbols, values, (size_t)call->plan->symbols.count * sizeof *values), 0);
}

TEST(symbols_and_spans_follow_from_tensors)
{
    Attempt call = {.plan = three_matrices(), .args = calls[1].args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    expect_symbols(&call, INTS(3, 4, 100));
    ck_assert_int_eq(call.binding.args[1].use.bytes, 96);
    ck_assert_int_eq(call.binding.args[2].use.bytes, 816);
}

TEST(settings_complete_a_call_and_must_agree_with_it)
{
    Argument args[] = {GOOD_A, GOOD_B, POINTER(C)};
    Attempt call = {three_matrices(), args, "pitch", INTEGER(8), .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    args[2] = calls[0].args[2];
    ck_assert_str_eq(attempt(&call), "C must have stride 8 (pitch, from its setting) on axis 0, but has 4");
    call.setting = "k";
    ck_assert_str_eq(attempt(&call), "f has no symbolic size or scalar parameter named k");
}

TEST(a_stride_is_not_taken_from_an_axis_of_one_element)
{
    Plan *plan = new_plan("sm_80");
    const Formula *pitch = new_symbol(plan, "pitch", TYPE(I32));
    add_buffer(plan, "A", LIST(number(1), number(4)), LIST(pitch, number(1)));
    add_buffer(plan, "B", LIST(number(2), number(4)), LIST(pitch, number(1)));
    Argument args[] = {MATRIX(A, 1, 4, INTS(1, 1)), MATRIX(B, 2, 4, INTS(32, 1))};
    Attempt call = {plan, args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    ck_assert_int_eq(call.binding.symbols[0], 32);
}

TEST(a_scalar_that_is_an_extent_is_derived_or_checked)
{
    Plan *plan = new_plan("sm_80");
    const Formula *n = add_scalar(plan, "n", TYPE(I32));
    add_buffer(plan, "A", LIST(n, n), NULL);
    Argument args[] = {{.kind = GIVEN_NOTHING}, MATRIX(A, 5, 5, NULL)};
    Attempt call = {plan, args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    ck_assert_int_eq(call.binding.symbols[0], 5);
    args[0] = (Argument)INTEGER(6);
    ck_assert_str_eq(attempt(&call), "A must have extent 6 (n, from its argument) on axis 0, but has 5");
}

static const struct {
    Scalar type;
    Argument given;
    int64_t bits;
    const char *error;
} scalars[] = {
    {SCALAR_I8, INTEGER(-128), -128, ""},
    {SCALAR_I8, INTEGER(128), 0, "x is int8, which cannot hold 128"},
    {SCALAR_BOOL, INTEGER(2), 0, "x is bool, which cannot hold 2"},
    {SCALAR_U64, INTEGER(-1), 0, "x is uint64, which cannot hold -1"},
    {SCALAR_U64, {GIVEN_UNSIGNED, .integer = -1}, -1, ""},
    {SCALAR_I64, {GIVEN_UNSIGNED, .integer = -1}, 0, "x is int64, which cannot hold 18446744073709551615"},
    {SCALAR_I32, {GIVEN_REAL, .real = 1.5}, 0, "x is int32, but was given the float 1.5"},
    {SCALAR_F32, {GIVEN_REAL, .real = 1.5}, 0x3FC00000, ""},
    {SCALAR_F16, INTEGER(-2), 0xC000, ""},
    {SCALAR_F16, {GIVEN_REAL, .real = INFINITY}, 0x7C00, ""},
    {SCALAR_F16, {GIVEN_REAL, .real = 1e5}, 0, "x is float16, which cannot hold 100000"},
    {SCALAR_E4M3, INTEGER(500), 0, "x is float8_e4m3fn, which cannot hold 500"},
    {SCALAR_F32, POINTER(A), 0, "x is a scalar, and must be given a number"},
};

TEST_EACH(scalars_must_fit_their_types, COUNT_OF(scalars))
{
    Plan *plan = new_plan("sm_80");
    add_scalar(plan, "x", (DType){scalars[_i].type, 1});
    Attempt call = {plan, &scalars[_i].given, .then = bind_call};
    ck_assert_str_eq(attempt(&call), scalars[_i].error);
    ck_assert_int_eq(call.binding.symbols[0], scalars[_i].bits);
}

TEST(open_strides_are_made_compact)
{
    Plan *plan = new_plan("sm_80");
    const Formula *shared = new_symbol(plan, "shared", TYPE(I32));
    const Formula *column = new_symbol(plan, "column", TYPE(I32));
    const Formula *outer = new_symbol(plan, "outer", TYPE(I32));
    const Formula *inner = new_symbol(plan, "inner", TYPE(I32));
    add_buffer(plan, "narrow", LIST(number(2), number(3)), LIST(shared, number(1)));
    add_buffer(plan, "wide", LIST(number(2), number(9)), LIST(shared, number(1)));
    add_buffer(plan, "by_columns", LIST(number(5), number(3)), LIST(number(1), column));
    add_buffer(plan, "any", LIST(number(5), number(3)), LIST(outer, inner));
    Attempt call = {plan, .then = bind_sizes};
    ck_assert_str_eq(attempt(&call), "");
    expect_symbols(&call, INTS(9, 5, 3, 1));
    call.setting = "inner";
    call.setting_value = (Argument)INTEGER(2);
    ck_assert_str_eq(attempt(&call), "");
    expect_symbols(&call, INTS(9, 5, 6, 2));
}

TEST(a_question_takes_the_stride_of_one_row_as_a_launch_does)
{
    Plan *plan = new_plan("sm_80");
    const Formula *pitch = new_symbol(plan, "pitch", TYPE(I32));
    add_buffer(plan, "row", LIST(number(1), number(4)), LIST(pitch, number(1)));
    const Argument args[] = {MATRIX(A, 1, 4, INTS(1, 1)), {.kind = GIVEN_NOTHING}};
    for (int is_launch = 0; is_launch < 2; is_launch++) {
        Attempt call = {plan, args, .then = is_launch ? bind_call : bind_sizes};
        ck_assert_str_eq(attempt(&call), "");
        expect_symbols(&call, INTS(1));
    }
    add_buffer(plan, "rows", LIST(number(3), number(4)), LIST(pitch, number(1)));
    Attempt call = {plan, args, .then = bind_sizes};
    ck_assert_str_eq(attempt(&call), "");
    expect_symbols(&call, INTS(4));
}

TEST(a_call_with_very_many_arguments_binds)
{
    enum { COUNT = 500 };
    Plan *plan = new_plan("sm_80");
    Argument *args = NEW_ARRAY(plan_memory(), Argument, COUNT);
    for (int i = 0; i < COUNT; i++) {
        add_buffer(plan, i == COUNT - 1 ? "last" : "A", LIST(number(4)), NULL)->is_written = true;
        args[i] = (Argument)POINTER(A + 16 * (uint64_t)i);
    }
    Attempt call = {plan, args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    args[COUNT - 1] = args[7];
    ck_assert_str_eq(attempt(&call), "A is written, so it must not overlap last");
}

/* Overlap, against marking every byte ------------------------------------------------------------------------------ */

enum { ARENA_BYTES = 1024 };

static int64_t random_below(uint32_t *state, int64_t bound)
{
    *state = *state * 1664525 + 1013904223;
    return (*state >> 16) % bound;
}

static BufferLayout random_layout(uint32_t *state, int64_t pitch_bytes)
{
    BufferLayout layout = {.rank = 2, .element_bytes = 1 << random_below(state, 3)};
    for (int axis = 0; axis < 2; axis++) {
        layout.shape[axis] = 1 + random_below(state, 4);
        layout.strides[axis] = random_below(state, 2) ? pitch_bytes / layout.element_bytes : random_below(state, 4);
    }
    return layout;
}

/* Whether any of its bytes was marked already. */
static bool mark(bool *arena, int64_t start, const BufferLayout *layout)
{
    bool collides = false;
    for (int64_t i = 0; i < layout->shape[0] * layout->shape[1]; i++) {
        int64_t offset = i / layout->shape[1] * layout->strides[0] + i % layout->shape[1] * layout->strides[1];
        bool *element = arena + start + offset * layout->element_bytes;
        collides |= memchr(element, true, (size_t)layout->element_bytes) != NULL;
        memset(element, true, (size_t)layout->element_bytes);
    }
    return collides;
}

TEST(overlap_is_never_missed_and_interleaving_is_seen)
{
    uint32_t state = 1;
    int found_apart = 0, missed = 0;
    for (int round = 0; round < 20000; round++) {
        int64_t pitch_bytes = 4 * (1 + random_below(&state, 16));
        BufferLayout a = random_layout(&state, pitch_bytes);
        BufferLayout b = random_layout(&state, pitch_bytes);
        int64_t a_start = random_below(&state, 64);
        int64_t b_start = random_below(&state, 64);
        bool arena[ARENA_BYTES] = {0};
        missed += mark(arena, a_start, &a) && !may_repeat_elements(&a);
        bool apart = !may_share_bytes((uint64_t)a_start, &a, (uint64_t)b_start, &b);
        missed += apart && !may_repeat_elements(&b) && mark(arena, b_start, &b);
        found_apart += apart;
    }
    ck_assert_int_eq(missed, 0);
    ck_assert_int_gt(found_apart, 1000);
}

TEST(column_slices_of_one_matrix_do_not_overlap)
{
    Plan *plan = new_plan("sm_80");
    add_buffer(plan, "Q", LIST(number(8), number(4)), LIST(number(12), number(1)));
    add_buffer(plan, "K", LIST(number(8), number(8)), LIST(number(12), number(1)))->is_written = true;
    Argument args[] = {POINTER(A), POINTER(A + 16)};
    Attempt call = {plan, args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "");
    args[1].address += 16;
    ck_assert_str_eq(attempt(&call), "K is written, so it must not overlap Q");
}

TEST(an_output_may_be_exactly_an_input_that_the_plan_names)
{
    Plan *plan = new_plan("sm_80");
    const Formula *const *shape = LIST(number(4), number(4));
    add_buffer(plan, "X", shape, LIST(new_symbol(plan, "row", TYPE(I64)), new_symbol(plan, "column", TYPE(I64))));
    PlanParam *output = add_buffer(plan, "Y", shape, NULL);
    output->is_written = true;
    Argument args[] = {MATRIX(A, 4, 4, NULL), MATRIX(A, 4, 4, NULL)};
    Attempt call = {plan, args, .then = bind_call};
    ck_assert_str_eq(attempt(&call), "Y is written, so it must not overlap X");
    PUSH(plan_memory(), &output->may_equal, 0);
    ck_assert_str_eq(attempt(&call), "");
    const Argument others[] = {MATRIX(A + 16, 4, 4, NULL), MATRIX(A, 4, 4, INTS(1, 4))};
    for (int i = 0; i < COUNT_OF(others); i++) {
        args[0] = others[i];
        ck_assert_str_eq(attempt(&call),
                         "Y is written, so it must not overlap X, unless it is exactly the same tensor");
    }
}
