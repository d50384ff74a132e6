/* Functions at and beyond the limits, on a thread with a small stack. */
#include "../../passes/lower/harness.h"

#include "base/containers.h"

#include <string.h>

#define SIGNATURE "@T.prim_func\ndef f(A: T.Buffer((32,), 'int32'), B: T.Buffer((32,), 'int32')):\n"
#define PLANNED SIGNATURE " for i in range(32):\n"
#define SCHEDULED SIGNATURE " for i in T.thread_binding(32, thread='threadIdx.x'):\n"

/* A source: its start, then parts of which every second one is repeated. A # in it stands for the repeat's number. */
typedef struct {
    const char *start, *parts[5];
    int repeats;
    const char *refusal; /* NULL if it must compile, and give the evaluator's result */
} Shape;

static const Shape shapes[] = {
    {SCHEDULED,
     {"  x = A[i]\n", "  S# = T.alloc_buffer((32,), 'int32', scope='shared')\n  S#[i] = #\n", "  B[i] = x + S7[i]"},
     .repeats = 400},
    {SCHEDULED, {"", "  x#: T.int32 = A[i] + #\n", "  B[i] = x900", " + A[i]"}, .repeats = 950},
    {PLANNED, {"  for ", "j#, ", "j in T.grid(", "1, ", "1): B[i] = A[i]"}, .repeats = 950},
    {PLANNED, {"  B[i] = A[i]", " ^ A[i] + #"}, .repeats = 950},
    {PLANNED, {"  B[i] = T.if_then_else(", "i * 7 % (# + 2) != 1 and ", "i > 0, A[i], 1)"}, .repeats = 150},
    {PLANNED, {"  x = A[i]\n", "  x = x * x + #\n", "  B[i] = x"}, .repeats = 200},
    {SCHEDULED, {"", "  B[i] = B[i] * 3 + A[(i + #) % 32]\n"}, .repeats = 320},
    {PLANNED, {"  for ", "j#, ", "j in T.grid(", "2, ", "2): B[i] += 1"}, 47, "loops are nested more than 48 deep"},
    {PLANNED, {"  for ", "j#, ", "j in T.grid(", "1, ", "1): B[i] += 1"}, 5000, "nested more than 1000 deep"},
    {SIGNATURE, {"", " X# = T.alloc_buffer((32,), 'int32')\n", " B[0] = 1"}, 5000, "nested more than 1000 deep"},
};

static const char *source_of(Ctx *cx, const Shape *shape)
{
    Text text = {0};
    text_printf(cx, &text, "%s", shape->start);
    for (int part = 0; part < COUNT_OF(shape->parts) && shape->parts[part]; part++)
        for (int repeat = 0; repeat < (part % 2 ? shape->repeats : 1); repeat++)
            for (const char *c = shape->parts[part]; *c; c++)
                text_printf(cx, &text, *c == '#' ? "%d" : "%c", *c == '#' ? repeat : *c);
    return text.at;
}

static void expect_refusal(const char *source, const char *refusal)
{
    tirc_error error;
    tirc_module *module = NULL;
    tirc_compile_options options = {sizeof options, .target = "sm_80"};
    ck_assert_int_eq(tirc_compile(source, strlen(source), &options, &module, &error), TIRC_ERROR_SOURCE);
    ck_assert_msg(strstr(error.cause, refusal), "%s", error.cause);
}

static void *try_shape(void *data)
{
    const Shape *shape = data;
    Ctx cx = {0};
    Trial trial = {.source = source_of(&cx, shape), .target = "sm_80"};
    if (shape->refusal)
        expect_refusal(trial.source, shape->refusal);
    else
        expect_correct(&trial, NULL);
    ctx_release(&cx);
    return NULL;
}

TEST_EACH(large_functions_work_or_are_refused_on_a_small_stack, COUNT_OF(shapes))
{
    run_confined(try_shape, &shapes[_i]);
}

TEST_CONFINED(a_loop_that_would_be_too_large_stays_a_loop)
{
    Ctx cx = {0};
    Shape shape = {SCHEDULED, {"  for k in T.unroll(8000):\n   B[i] = B[i]", " + A[(k + #) % 32]"}, .repeats = 30};
    char *lowered = emitted(&(Trial){.source = source_of(&cx, &shape), .target = "sm_80"}, TIRC_FORMAT_LOWERED);
    ck_assert_ptr_nonnull(strstr(lowered, "8000"));
    ck_assert_int_lt(occurrences(lowered, "\n"), 200);
    tirc_free(lowered);
    ctx_release(&cx);
}

/* With its functions inlined, the loop's body is one block of some hundred thousand instructions. */
TEST(a_long_run_of_math_functions_is_simulated)
{
    const char *source = "@T.prim_func\n"
                         "def f(A: T.Buffer((1024,), 'float32'), B: T.Buffer((2, 1024), 'float32')):\n"
                         " for t in T.thread_binding(1, thread='threadIdx.x'):\n"
                         "  for i in range(2):\n"
                         "   for k in T.unroll(1024): B[i, k] = T.asinh(T.acos(A[k] / 8) * -2)\n";
    expect_correct(&(Trial){.source = source, .target = "sm_90a"}, NULL);
}

TEST_CONFINED(simulated_memory_is_bounded)
{
    tirc_error error;
    tirc_device *device = NULL;
    void *memory = NULL;
    tirc_device_options options = {sizeof options, .kind = TIRC_DEVICE_SIM};
    ck_assert_int_eq(tirc_device_open(&options, &device, &error), TIRC_OK);
    ck_assert_int_eq(tirc_allocate(device, TIRC_MAX_SIMULATED_BYTES + 1, &memory, &error), TIRC_ERROR_DEVICE);
    ck_assert_msg(strstr(error.cause, "at most 8 GiB"), "%s", error.cause);
    tirc_device_close(device);
}
