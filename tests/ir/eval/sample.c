/* Functions that are too large to run whole. Their work is quadratic, but C has a short cut to their results. */
#include "trial.h"

enum { N = 9000 };

#define VECTORS HEADER("X: T.Buffer((9000,), 'int8'), Y: T.Buffer((9000,), 'int32')")

static int32_t sum_of_x(const Trial *t)
{
    int32_t sum = 0;
    for (int k = 0; k < N; k++)
        sum += ((const int8_t *)t->before.buffers[0])[k];
    return sum;
}

static int32_t scaled(const int8_t *x, int32_t sum, int32_t old, int i)
{
    (void)old;
    return x[i] * sum;
}

static int32_t reversed_in_place(const int8_t *x, int32_t sum, int32_t old, int i)
{
    return i % 3 ? old : x[N - 1 - i] * sum + (old & 7);
}

static const struct {
    const char *source;
    int32_t (*expected)(const int8_t *x, int32_t sum, int32_t old, int i);
} large[] = {
    /* The reduction is the outer loop. */
    {VECTORS "    for k, i in T.grid(9000, 9000):\n"
             "        with T.block('Y'):\n"
             "            vk, vi = T.axis.remap('RS', [k, i])\n"
             "            with T.init():\n"
             "                Y[vi] = 0\n"
             "            Y[vi] = Y[vi] + T.Cast('int32', X[vi]) * T.Cast('int32', X[vk])\n",
     scaled},
    /* Two launches with a tail and a workspace, after which only some elements are updated, twice. */
    {VECTORS "    W = T.alloc_buffer((9000,), 'int32')\n"
             "    S = T.alloc_buffer((9,), 'int32', scope='shared')\n"
             "    for b in T.thread_binding(563, thread='blockIdx.x'):\n"
             "        for t in T.thread_binding(16, thread='threadIdx.x'):\n"
             "            if t * 563 + b < 9000:\n"
             "                W[t * 563 + b] = 0\n"
             "            for k in range(1000):\n"
             "                for u in T.thread_binding(9, thread='threadIdx.x'):\n"
             "                    S[u] = T.Cast('int32', X[k * 9 + u])\n"
             "                for u in range(9):\n"
             "                    if t * 563 + b < 9000:\n"
             "                        W[t * 563 + b] = W[t * 563 + b] + T.Cast('int32', X[t * 563 + b]) * S[u]\n"
             "    for b in T.thread_binding(3000, thread='blockIdx.x'):\n"
             "        Y[b * 3] = T.bitwise_and(Y[b * 3], 7)\n"
             "    for b in T.thread_binding(3000, thread='blockIdx.x'):\n"
             "        Y[b * 3] = Y[b * 3] + W[8999 - b * 3]\n",
     reversed_in_place},
};

TEST_EACH(a_sample_is_right_and_includes_both_ends, COUNT_OF(large))
{
    Trial *t = start_trial(large[_i].source, 0);
    int32_t *y = t->after.buffers[1], sum = sum_of_x(t);
    for (int i = 0; i < N; i++)
        y[i] = large[_i].expected(t->before.buffers[0], sum, y[i], i);
    y[0] ^= 1;
    y[N - 1] ^= 1;
    Verdict verdict = check_trial(t);
    ck_assert_int_eq(verdict.wrong, 2);
    ck_assert_int_eq(verdict.total, N);
    ck_assert_int_gt(verdict.checked, 100);
    ck_assert_int_lt(verdict.checked, N);
}

TEST(a_sample_finds_the_few_elements_that_are_written)
{
    Trial *t =
        start_trial(KERNEL("Y: T.Buffer((2000000,), 'int8')", "    W = T.alloc_buffer((100000, 100000), 'int8')\n"
                                                              "    for i, j in T.grid(100000, 100000):\n"
                                                              "        W[i, j] = T.Cast('int8', (i + j) % 100)\n"
                                                              "    Y[1234567] = W[98765, 43210]\n"),
                    0);
    set_input(t, 0, 1234567, 0);
    assert_mentions(check_trial(t).first_wrong, "Y[1234567] is 0, but should be 75 exactly");
}

TEST(iterations_that_depend_on_one_another_are_not_sampled)
{
    Trial *t = start_trial(KERNEL("Y: T.Buffer((500,), 'int32')",
                                  "    W = T.alloc_buffer((100000, 100000), 'int32')\n"
                                  "    for i, j in T.grid(100000, 100000):\n"
                                  "        W[i, j] = i + j\n"
                                  "    for i in range(500):\n"
                                  "        Y[i] = T.if_then_else(i > 0, Y[i - 1], 0) + W[i, i]\n"),
                           0);
    for (int i = 0; i < 500; i++)
        set_result(t, 0, i, i * (i + 1));
    assert_passes(t);
}

TEST(what_a_sample_leaves_out_is_held_to_accepted_results)
{
    Trial *t = start_trial(KERNEL("X: T.Buffer((9000,), 'float32'), Y: T.Buffer((9000,), 'float32')",
                                  "    for i in range(9000):\n"
                                  "        Y[i] = 0\n"
                                  "        for k in range(9000):\n"
                                  "            Y[i] = Y[i] + X[i] * X[k]\n"),
                           0);
    static float accepted[N];
    float *y = t->after.buffers[1];
    double sum = 0;
    for (int k = 0; k < N; k++)
        sum += input_at(t, 0, k);
    for (int i = 0; i < N; i++) {
        accepted[i] = (float)(input_at(t, 0, i) * sum);
        y[i] = accepted[i] * (1 + 0x1p-22F);
    }
    const Reference *reference = make_reference(&t->cx, t->func, t->before);
    void *const earlier[] = {NULL, accepted};
    ck_assert_int_eq(judge_results(reference, t->after.buffers, earlier).wrong, 0);
    int missed_by_the_sample = 0;
    for (int i = 50; i < N; i += 400) {
        y[i] += 1;
        missed_by_the_sample += !judge_results(reference, t->after.buffers, NULL).wrong;
        ck_assert_int_eq(judge_results(reference, t->after.buffers, earlier).wrong, 1);
        y[i] = accepted[i];
    }
    ck_assert_int_gt(missed_by_the_sample, 0);
}
