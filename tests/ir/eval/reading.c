/* What scripts mean, against the values that Python and TVM give them. The compiler shares the parser with the
 * evaluator, so comparing those two would show nothing. */
#include "trial.h"

#include "base/containers.h"

static const struct {
    const char *body;
    int64_t result;
} scripts[] = {
    /* Literals in bitwise operations. */
    {"R[0] = (Q[1] << 4) >> 4", 4},
    {"R[0] = T.shift_left(B[0], 1)", 144},
    {"R[0] = ~(B[0] & 15)", 247},
    {"R[0] = B[0] << 8 | B[1]", 51300},
    {"R[0] = Q[0] & 255", 156},
    {"R[0] = T.clz(U[0]) - 40", -10},
    /* Literals beside floats. */
    {"R[0] = T.fma(Q[1], T.float32(2), 0.5) * 2", 401},
    {"R[0] = T.fma(T.float16(Q[1]), T.float32(0), 2049)", 2049},
    {"R[0] = T.float16(U[1] * 100000) <= 70000", 0},
    {"R[0] = T.float8_e4m3fn(B[0] * 3) < 1000.0", 1},
    {"R[0] = T.float32(U[1]) * T.max_value('float32') > 1e39", 1},
    {"R[0] = 1.0 // 0.1", 9},
    {"R[0] = 1.0 % 0.1 * 1000", 99},
    {"R[0] = -7.5 // 2 * 10 + -7.5 % 2 * 2 + 7.5 % -2 * 200", -139},
    /* Bounds of other types than int32. */
    {"for i in range(B[0]): R[0] = i * i", 39601},
    {"for i in T.grid(B[0]): R[0] = i * i", 39601},
    {"for i in range(Q[0], Q[1]): R[0] += 1", 200},
    {"for i in range(Q[0], B[0]): R[0] += 1", 300},
    {"for i in range(B[0], B[1]): R[0] += 1", 0},
    {"for i in range(0, Q[1], 30): R[0] += i", 180},
    {"for i in range(U[1], U[0]): R[0] += 1", 0},
    {"for i in range(U[1], U[1] - 1): R[0] += 1", 0},
    {"for i in range(U[1], U[0], 2): R[0] += 1", 0},
    {"for i in range(U[0], U[1], 2): R[0] += i", 12},
    {"for i in range(Q[0], U[1]): R[0] += 1", 107},
    {"for i in range(T.uint64(U[1]), 0, -2): R[0] += i", 16},
    {"with T.sblock():\n  v = T.axis.S(201, B[0])\n  R[0] = v + v", 400},
    /* When values are read. */
    {"for i in range(U[0], 9, 2):\n  U[0] = 100\n  R[0] += i", 20},
    {"s = 1\n for i in range(0, 4, s):\n  s += 1\n  R[0] += i", 6},
    {"a = 1\n b = 2\n c = 3\n c, (a, b) = 7, (c, a)\n R[0] = c * 100 + a * 10 + b", 731},
    {"U[0], U[1] = B[0], B[1] = U[1], U[0]\n R[0] = B[0] * 10 + B[1]", 72},
    /* Narrow indices into views. */
    {"V = T.decl_buffer(256, 'int32', data=S.data)\n S[800] = 5\n R[0] = V[B[0]]", 5},
    {"V = T.match_buffer(S[B[0]:B[0] + T.uint8(120)], 120)\n S[300] = 5\n R[0] = V[B[1]]", 5},
};

TEST_EACH(scripts_give_what_python_and_tvm_do, COUNT_OF(scripts))
{
    static const char start[] =
        KERNEL("R: T.Buffer(1, 'int64')", " Q = T.alloc_buffer(2, 'int8'); Q[0] = -100; Q[1] = 100\n"
                                          " B = T.alloc_buffer(2, 'uint8'); B[0] = 200; B[1] = 100\n"
                                          " U = T.alloc_buffer(2, 'uint32'); U[0] = 2; U[1] = 7\n"
                                          " S = T.alloc_buffer(1024, 'int8')\n"
                                          " for i in range(1024): S[i] = 0\n"
                                          " R[0] = 0\n");
    Ctx cx = {0};
    Trial *t = start_trial(format_text(&cx, "%s %s\n", start, scripts[_i].body), 0);
    evaluate_trial(t);
    ck_assert_int_eq((int64_t)result_at(t, 0, 0), scripts[_i].result);
    ctx_release(&cx);
}
