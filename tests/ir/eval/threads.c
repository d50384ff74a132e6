/* Thread loops: what has a serial meaning, and what has none. */
#include "trial.h"

#define OF_ROWS HEADER("X: T.Buffer((3, 4), 'int8'), Y: T.Buffer((4,), 'int32')")
#define SHARED "    S = T.alloc_buffer((4,), 'int32', scope='shared')\n"
#define LOCAL "    L = T.alloc_buffer((1,), 'int32', scope='local')\n"

static int neighbors_column(const int8_t *x, int t)
{
    return x[(t + 1) % 4] + x[4 + (t + 1) % 4] + x[8 + (t + 1) % 4];
}

static int weighted_column(const int8_t *x, int t)
{
    return x[t] * neighbors_column(x, t);
}

static int even_threads_only(const int8_t *x, int t)
{
    return t % 2 ? -1 : x[2 - t];
}

static int first_row_sum(const int8_t *x, int t)
{
    return x[0] + x[1] + x[2] + x[3] + t;
}

static int own_element(const int8_t *x, int t)
{
    return x[t];
}

static int first_element(const int8_t *x, int t)
{
    return x[0] + t;
}

static const struct {
    const char *source;
    int (*expected)(const int8_t *x, int t);
} meaningful[] = {
    /* One tile is reused for each row, and every thread has its own L[0]. */
    {OF_ROWS SHARED LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                          "        L[0] = 0\n"
                          "        for k in range(3):\n"
                          "            for u in T.thread_binding(4, 'threadIdx.x'):\n"
                          "                S[u] = T.Cast('int32', X[k, u])\n"
                          "            L[0] = L[0] + S[(t + 1) % 4]\n"
                          "        Y[t] = L[0]\n",
     neighbors_column},
    /* The nested update happens once for each thread, and a binding outlives it. */
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        weight: T.int32 = T.Cast('int32', X[0, t])\n"
                    "        S[t] = 0\n"
                    "        for k in range(3):\n"
                    "            for u in T.thread_binding(4, 'threadIdx.x'):\n"
                    "                S[u] = S[u] + T.Cast('int32', X[k, t])\n"
                    "        Y[t] = weight * S[(t + 1) % 4]\n",
     weighted_column},
    /* A fetch that names no thread is done by them all. */
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        Y[t] = 0\n"
                    "        for k in range(3):\n"
                    "            for u in range(4):\n"
                    "                S[u] = T.Cast('int32', X[k, u])\n"
                    "            Y[t] = Y[t] + S[(t + 1) % 4]\n",
     neighbors_column},
    /* A condition that its own body changes. */
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        Y[t] = t % 2\n"
                    "        if Y[t] == 0:\n"
                    "            Y[t] = 5\n"
                    "            for u in T.thread_binding(4, 'threadIdx.x'):\n"
                    "                S[u] = T.Cast('int32', X[0, u])\n"
                    "            Y[t] = S[2 - t]\n"
                    "        else:\n"
                    "            Y[t] = -1\n",
     even_threads_only},
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        with T.block('sum'):\n"
                   "            k = T.axis.reduce(4, t)\n"
                   "            with T.init():\n"
                   "                L[0] = 0\n"
                   "            L[0] = L[0] + T.Cast('int32', X[0, k])\n"
                   "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        Y[t] = L[0] + t\n",
     first_row_sum},
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        with T.block('sum'):\n"
                   "            k = T.axis.reduce(4, t)\n"
                   "            with T.init():\n"
                   "                L[0] = 0\n"
                   "            L[0] = L[0] + T.Cast('int32', X[0, k])\n"
                   "        Y[t] = L[0] + t\n",
     first_row_sum},
    {OF_ROWS LOCAL "    for b in T.thread_binding(4, 'blockIdx.x'):\n"
                   "        for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "            with T.block('sum'):\n"
                   "                k = T.axis.reduce(4, t)\n"
                   "                with T.init():\n"
                   "                    L[0] = 0\n"
                   "                L[0] = L[0] + T.Cast('int32', X[0, k])\n"
                   "        Y[b] = L[0] + b\n",
     first_row_sum},
    /* A temporary in two loops. */
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        L[0] = T.Cast('int32', X[1, t])\n"
                   "        Y[t] = L[0]\n"
                   "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        L[0] = T.Cast('int32', X[0, t])\n"
                   "        Y[t] = L[0]\n",
     own_element},
    /* The threads agree on it. */
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        L[0] = 0\n"
                   "        L[0] = L[0] + T.Cast('int32', X[0, 0])\n"
                   "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        Y[t] = L[0] + t\n",
     first_element},
    /* The lanes update a fragment once between them. */
    {OF_ROWS "    F = T.alloc_buffer((4,), 'int32', scope='wmma.accumulator')\n"
             "    for u in range(4):\n"
             "        F[u] = 0\n"
             "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
             "        for k, u in T.grid(3, 4):\n"
             "            F[u] = F[u] + T.Cast('int32', X[k, u])\n"
             "    for u in range(4):\n"
             "        Y[u] = F[(u + 1) % 4]\n",
     neighbors_column},
};

TEST_EACH(threads_that_have_a_serial_meaning, COUNT_OF(meaningful))
{
    Trial *t = start_trial(meaningful[_i].source, 0);
    evaluate_trial(t);
    for (int thread = 0; thread < 4; thread++)
        ck_assert_double_eq(result_at(t, 1, thread), meaningful[_i].expected(t->before.buffers[0], thread));
    assert_passes(t);
}

static const struct {
    const char *source, *reason;
    bool is_seen_without_running;
} meaningless[] = {
    {OF_ROWS "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
             "        T.tvm_storage_sync('shared')\n"
             "        Y[t] = 0\n",
     "explicit barrier", true},
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        L[0] = t\n"
                   "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        Y[t] = L[0]\n",
     "different values in one element of 'L'", true},
    {OF_ROWS LOCAL "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        L[0] = 0\n"
                   "        L[0] = L[0] + t // 3\n"
                   "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                   "        Y[t] = L[0]\n",
     "different values in one element of 'L'", false},
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        S[t] = t\n"
                    "        Y[t] = S[3 - t]\n",
     "pass values through 'S'", false},
    {OF_ROWS "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
             "        S = T.alloc_buffer((4,), 'int32', scope='shared')\n"
             "        S[t] = t\n"
             "        Y[t] = S[3 - t]\n",
     "pass values through 'S'", false},
    /* Each thread reads ahead of the one that writes. */
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        S[t] = -1\n"
                    "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        S[t] = t\n"
                    "        Y[t] = S[T.min(t + 1, 3)]\n",
     "pass values through 'S'", false},
    {OF_ROWS "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
             "        Y[0] = Y[0] + t\n",
     "pass values through 'Y'", false},
    {OF_ROWS SHARED "    for t in T.thread_binding(4, 'threadIdx.x'):\n"
                    "        for k in range(t):\n"
                    "            for u in T.thread_binding(4, 'threadIdx.x'):\n"
                    "                S[u] = k\n"
                    "            Y[t] = S[0]\n",
     "length differs", false},
};

TEST_EACH(threads_that_have_no_serial_meaning, COUNT_OF(meaningless))
{
    Trial *t = start_trial(meaningless[_i].source, 0);
    Loc loc = NO_LOC;
    ck_assert_int_eq(why_no_serial_meaning(&t->cx, t->func, &loc) != NULL, meaningless[_i].is_seen_without_running);
    ck_assert_int_eq(loc.line > 0, meaningless[_i].is_seen_without_running);
    assert_mentions(try_evaluating(t), meaningless[_i].reason);
    assert_mentions(try_checking(t), meaningless[_i].reason);
    ck_assert(declined_to_judge(&t->cx));
}
