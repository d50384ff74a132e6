/* What each spelling is read as, what is fused, and what must not be. The evaluator judges every case. */
#include "meaning.h"

#include <string.h>

typedef struct {
    const char *stages;
    const char *body; /* lines, indented by one space a level */
} Case;

/* The parameters are A, B, X and Y (n by 6), W (6 by 6) and R (n). S and P are like A, U and V like R. */
static Script script_of(const char *body)
{
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0,
         "def f(a: T.handle, b: T.handle, x: T.handle, y: T.handle, W: T.Buffer((6, 6), \"int32\"), r: T.handle):");
    line(&script, 1, "n = T.int32()");
    for (int i = 0; i < 4; i++)
        line(&script, 1, "%c = T.match_buffer(%c, (n, 6), \"int32\")", "ABXY"[i], "abxy"[i]);
    line(&script, 1, "R = T.match_buffer(r, (n,), \"int32\")");
    for (int i = 0; i < 4; i++)
        line(&script, 1, "%c = T.alloc_buffer((n, %s), \"int32\")", "SPUV"[i], i < 2 ? "6" : "");
    line(&script, 1, "t = T.alloc_buffer((1,), \"int32\", scope=\"local\")");
    while (*body) {
        int depth = (int)strspn(body, " "), length = (int)strcspn(body + depth, "\n");
        line(&script, 1 + depth, "%.*s", length, body + depth);
        body += depth + length + (body[depth + length] == '\n');
    }
    return script;
}

static void expect_case(const Case *c, int number)
{
    Script script = script_of(c->body), found = describe_stages(script.text);
    ck_assert_msg(strcmp(found.text, c->stages) == 0, "%s instead of %s:\n%s", found.text, c->stages, c->body);
    Trial trial = {script.text, warp_kinds[number % 3], .settings = {{"n", tirc_int(7)}}};
    expect_same_meaning(&trial);
    if (strstr(c->stages, "opaque"))
        expect_correct(&trial, NULL);
    trial.settings[0].value = tirc_int(0);
    expect_same_meaning(&trial);
}

#define EACH_ELEMENT "for i, j in T.grid(n, 6):\n "
#define EACH_TERM "for i, k in T.grid(n, 6):\n "
#define EACH_ROW "for i in range(n):\n "
#define PRODUCT(C) \
    EACH_ELEMENT   \
    C "[i, j] = 0\n for k in range(6):\n  " C "[i, j] += A[i, k] * W[k, j]\n"
#define ROW_SUM(U, S) EACH_ROW U "[i] = 0\n for k in range(6):\n  " U "[i] += " S "[i, k]\n"

static const Case spellings[] = {
    {"", "for i in range(0):\n R[i] = 1"},
    {"", EACH_ELEMENT "S[i, j] = A[i, j]"},
    {"reduction(X)", PRODUCT("X") " X[i, j] = T.max(X[i, j], 0)"},
    {"reduction(X)", EACH_ELEMENT "t[0] = 0\n for k in range(6):\n  t[0] += A[i, k] * W[k, j]\n X[i, j] = t[0]"},
    {"reduction(X)", EACH_ELEMENT "X[i, j] = B[i, j]\nfor k, i, j in T.grid(6, n, 6):\n X[i, j] -= A[i, k] * W[k, j]"},
    {"reduction(X)", EACH_ELEMENT "X[i, j] = X[i, j] * 3\n for k in range(6):\n  X[i, j] += A[i, k] * W[k, j]"},
    {"reduction(X)",
     EACH_ROW "c = T.alloc_buffer((6,), \"int32\", scope=\"shared\")\n for j in range(6):\n  c[j] = 0\n"
              " for k, j in T.grid(6, 6):\n  c[j] += A[i, k] * W[k, j]\n for j in range(6):\n  X[i, j] = c[j]"},
    {"reduction(R)", EACH_TERM "R[i] += A[i, k]"},
    {"reduction(R)", EACH_TERM "if k == 0:\n  R[i] = 1\n R[i] *= A[i, k]"},
    {"reduction(R)", EACH_TERM "if k == 0:\n  t[0] = 0\n t[0] += A[i, k]\n if k == 5:\n  R[i] = t[0] // 6"},
    {"reduction(R)", EACH_TERM "v = A[i, k] * 2\n if v > R[i]:\n  R[i] = v"},
    {"reduction(R)", EACH_ROW "R[i] = 0\n for k in range(i):\n  R[i] += A[k, 0]"},
    {"reduction(R)", "for o, i, e in T.grid(2, n, 4):\n with T.block(\"sum\"):\n  T.where(o * 4 + e < 6)\n"
                     "  v = T.axis.spatial(n, i)\n  k = T.axis.reduce(6, o * 4 + e)\n  with T.init():\n   R[v] = 0\n"
                     "  R[v] += A[v, k]"},
    {"reduction(R)", "for f in range(n * 6):\n with T.block(\"sum\"):\n  i = T.axis.spatial(n, f // 6)\n"
                     "  k = T.axis.reduce(6, f % 6)\n  with T.init():\n   R[i] = 0\n  R[i] += A[i, k]"},
    {"reduction(R)",
     EACH_ROW "with T.block(\"row\"):\n  v = T.axis.spatial(n, i)\n  for k in range(6):\n"
              "   with T.block(\"sum\"):\n    c = T.axis.reduce(6, k)\n    with T.init():\n     R[v] = 0\n"
              "    R[v] += A[v, c]"},
    {"reduction(R)", EACH_ROW "U[i] = -9\n R[i] = -1\n for k in range(6):\n  if A[i, k] % 3 > U[i]:\n"
                              "   U[i] = A[i, k] % 3\n   R[i] = k"},
    /* With no rows, T.init() writes nothing, and a separate init does. */
    {"reduction(W)", "for j, i in T.grid(6, n):\n with T.block(\"sum\"):\n  c, k = T.axis.remap(\"SR\", [j, i])\n"
                     "  with T.init():\n   W[0, c] = 5\n  W[0, c] += A[k, c]"},
    {"reduction(W)", "for j in range(6):\n W[0, j] = 5\n for i in range(n):\n  W[0, j] += A[i, j]"},
    {"reduction(R)", EACH_ROW "R[i] = 0\n for k in range(B[i, 0] % 7):\n  R[i] += A[i, k]"},
    {"map(X)", "for f in range(n * 6):\n X[f // 6, f % 6] = A[f // 6, f % 6] + 1"},
    {"map(X)", EACH_ELEMENT "if A[i, j] > 0:\n  t[0] = B[i, j]\n  X[i, j] = t[0] * t[0]\n else:\n  X[i, j] = 1"},
    {"map(X, Y)", EACH_ELEMENT "v = X[i, j]\n X[i, j] = Y[i, j]\n Y[i, j] = v"},
    {"map(X)", "for i, j, again in T.grid(n, 6, 3):\n X[i, j] = A[i, j]"},
};

TEST_EACH(spellings_are_recognized, COUNT_OF(spellings))
{
    expect_case(&spellings[_i], _i);
}

/* Several iterations write one element. */
static const Case collisions[] = {
    {"reduction(R)", EACH_TERM "R[i] = A[i, k]"},
    {"reduction(R)", EACH_TERM "if A[i, k] % 3 == 0:\n  R[i] = k"},
    {"reduction(W)", "for o, i, e in T.grid(2, n, 3):\n if A[i, o * 3 + e] % 5 == 0:\n  W[0, 0] = B[i, o * 3 + e]"},
    {"reduction(R)", EACH_TERM "if A[i, k] % 3 == 0 and R[i] < 0:\n  R[i] = k"},
    {"reduction(R)", EACH_TERM "if R[i] < 0 and A[i, k] % 3 == 0:\n  R[i] = k"},
    {"reduction(R)", EACH_TERM "if A[i, k] > 0:\n  R[i] += A[i, k]\n else:\n  R[i] -= B[i, k]"},
    {"reduction(R)", EACH_ROW "U[i] = 0\n for k in range(6):\n  if A[i, k] > U[i]:\n   U[i] = A[i, k]\n   R[i] = 1"},
    {"reduction(R)", EACH_ROW "if i % 4 == 0:\n  R[i // 4] = 0\n R[i // 4] += A[i, 0]"},
    {"reduction(X)", "for i, j, k in T.grid(n, 2, 3):\n X[i, 2 * j + k + 1] += A[i, j] * B[i, k]"},
    {"reduction(R)", "for i, k in T.grid(n - 2, 3):\n R[n - 3 - i + k] = T.max(R[n - 3 - i + k], A[i, k])"},
    {"reduction(U) opaque(R)", EACH_ROW "U[i] = 0\n for k in range(6):\n  U[i] += A[i, k]\n R[U[i] % n] = i"},
    /* The store may leave the test true; the test keeps a load in bounds; the order matters. */
    {"opaque(R)", EACH_TERM "if A[i, k] % 3 == 0 and R[i] < 0:\n  R[i] = B[i, k]"},
    {"map(R) opaque(R)",
     EACH_ROW "R[i] = -1\n for k in range(9):\n  if R[i] < 0 and A[i, k] % 2 + k > 2:\n   R[i] = k"},
    {"opaque(X)", "for i, j, k in T.grid(n, 4, 3):\n X[i, j + k] = X[i, j + k] * 2 + A[i, j]"},
    {"opaque(X)", "for i, j, k in T.grid(n, 4, 3):\n X[i, j + k] = A[i, j]"},
};

TEST_EACH(colliding_stores_are_reductions_where_that_is_the_same, COUNT_OF(collisions))
{
    expect_case(&collisions[_i], _i);
    Script script = script_of(collisions[_i].body);
    expect_correct(&(Trial){script.text, warp_kinds[_i % 3], .settings = {{"n", tirc_int(37)}}}, NULL);
}

static const Case dependences[] = {
    {"opaque(X)", "for i, j in T.grid(n, 5):\n X[i, j + 1] = X[i, j] + A[i, j]"},
    {"opaque(X)", EACH_ELEMENT "X[i, B[i, j] % 6] += A[i, j]"},
    {"opaque(R)", EACH_TERM "R[i] = R[i] * 2 + A[i, k]"},
    {"opaque(R)", EACH_TERM "R[i] = (R[i] + A[i, k]) % 65521"},
    /* The iterators' kinds are false. */
    {"opaque(X)",
     EACH_ELEMENT "with T.block(\"b\"):\n  p, q = T.axis.remap(\"SS\", [i, j])\n  X[p, q] = X[p, 5 - q] + 1"},
    /* A later statement feeds an earlier one in the next round, and the other way round. */
    {"opaque(X, Y)", "for i, j in T.grid(n, 5):\n X[i, j] = Y[i, j]\n Y[i, j + 1] = A[i, j]"},
    {"map(Y) map(X)", "for i, j in T.grid(n, 5):\n Y[i, j + 1] = A[i, j]\n X[i, j] = Y[i, j]"},
    {"opaque(X)", EACH_ROW "t[0] = 0\n for j in range(6):\n  t[0] += A[i, j]\n  X[i, j] = t[0]"},
    {"map(t) opaque(t, R)", "t[0] = 0\n" EACH_ROW "if A[i, 0] > 0:\n  t[0] = i\n R[i] = t[0]"},
    {"opaque(R)", EACH_ROW "for k in range(B[i, 0] % 6):\n  R[i] += A[i, 5 - k]"},
    {"map(R) opaque(R) opaque(R)", EACH_ROW "R[i] = R[i] % 9\n while R[i] < 20:\n  R[i] += 7\n R[i] = R[i] + R[0]"},
    {"opaque(X)", EACH_ROW "if X[i, 0] > 0:\n  for j in range(6):\n   X[i, j] = -1"},
    {"map(Y) opaque(X)", EACH_ELEMENT "Y[i, j] = A[i, j] * 2\n X[0, j] = X[0, 5 - j] + Y[i, j]"},
    {"opaque(X)", "for step in range(3):\n for i, j in T.grid(n, 6):\n  S[i, j] = X[n - 1 - i, 5 - j] + step\n"
                  " for i, j in T.grid(n, 6):\n  X[i, j] += S[i, j]"},
    {"opaque(X)", EACH_ROW "X[i, 0:4] = A[i, 1:5]"},
};

TEST_EACH(dependences_keep_their_order, COUNT_OF(dependences))
{
    expect_case(&dependences[_i], _i);
}

static const Case fusions[] = {
    {"map(X)", EACH_ELEMENT "S[i, 5 - j] = A[i, j] + 1\n" EACH_ELEMENT "X[i, j] = S[i, B[i, j] % 6] * S[n - 1 - i, j]"},
    {"map(X)", "F = T.alloc_buffer((n * 6,), \"int32\")\n" EACH_ELEMENT "F[j * n + i] = A[i, j]\n" EACH_ELEMENT
               "X[i, j] = F[i * 6 + j]"},
    {"map(X)", "N = T.alloc_buffer((n, 6), \"int8\")\n" EACH_ELEMENT "N[i, j] = T.int8(A[i, j])\n" EACH_ELEMENT
               "X[i, j] = T.int32(N[i, j])"},
    {"map(X)", "for i, j in T.grid(n, 3):\n S[i, 2 * j] = A[i, j]\n S[i, 2 * j + 1] = B[i, j]\n" EACH_ELEMENT
               "X[i, j] = S[i, j]"},
    {"reduction(X)", EACH_ELEMENT "S[i, j] = 0\nfor i, j in T.grid(n, 4):\n S[i, j + 1] = A[i, j]\n" EACH_ELEMENT
                                  "for k in range(6):\n  X[i, j] += S[i, k] * W[k, j]"},
    {"map(X, Y)", EACH_ELEMENT "X[i, j] = A[i, j] + 1\n" EACH_ELEMENT "Y[i, j] = X[i, j] * B[i, j]"},
    {"map(X)", "for i, j in T.grid(n, 3):\n X[i, 2 * j] = A[i, j]\n X[i, 2 * j + 1] = B[i, j]"},
    {"map(X)", "for i, j in T.grid(n, 2):\n X[i, j] = A[i, j]\n X[i, j + 2] = B[i, j]\n X[i, j + 4] = 1"},
    {"map(X)", EACH_ELEMENT "X[i, j] = A[i, j]\nfor i, j in T.grid(n, 5):\n X[i, j] = B[i, j]"},
    {"map(X)", EACH_ELEMENT "X[i, j] += 1\n" EACH_ELEMENT "X[i, j] *= 2"},
    {"map(X)", EACH_ELEMENT "X[i, j] = A[i, j]\n" EACH_ELEMENT "X[i, j] = B[i, j]"},
    {"reduction(X, Y)",
     PRODUCT("S") EACH_ELEMENT "X[i, j] = S[i, j] + R[i]\n" EACH_ELEMENT "Y[i, j] += S[n - 1 - i, 5 - j]"},
    {"reduction(X)", PRODUCT("S") EACH_ELEMENT "X[i, j] = S[(j * n + i) // 6, (j * n + i) % 6]"},
    {"reduction(R)", PRODUCT("S") EACH_ROW "R[i] = S[i, 2]"},
    {"reduction(U) reduction(X)", PRODUCT("S") ROW_SUM("U", "B") EACH_ELEMENT "X[i, j] = S[i, j] * U[i]"},
    {"reduction(P) reduction(X)",
     PRODUCT("S") EACH_ELEMENT "P[i, j] = T.max(S[i, j], 0)\nfor i, j, k in T.grid(n, 6, 6):\n"
                               " X[i, j] += P[i, k] * W[j, k]"},
    {"reduction(R)",
     EACH_ROW "U[i] = 0\n V[i] = 0\n for k in range(6):\n  U[i] += A[i, k]\n  V[i] += A[i, k] * A[i, k]\n"
              " R[i] = V[i] - U[i] * U[i]"},
    {"reduction(U) map(Y, X)", EACH_ELEMENT "Y[i, j] = A[i, j] + B[i, j]\n" ROW_SUM("U", "Y") EACH_ROW
     "V[i] = U[i] // 6\n" EACH_ELEMENT "X[i, j] = Y[i, j] - V[i]"},
};

TEST_EACH(stages_are_fused, COUNT_OF(fusions))
{
    expect_case(&fusions[_i], _i);
}

static const Case obstacles[] = {
    /* What the producer read has changed, or the consumer would overwrite it. */
    {"map(S, X) map(Y)", EACH_ELEMENT "S[i, j] = X[i, j]\n X[i, j] += 1\n" EACH_ELEMENT "Y[i, j] = S[0, j] + X[i, 0]"},
    {"map(S) map(X)", EACH_ELEMENT "S[i, j] = X[i, 5 - j]\n" EACH_ELEMENT "X[i, j] = S[i, j]"},
    {"reduction(S) map(A)", PRODUCT("S") EACH_ELEMENT "A[i, j] = S[i, j]"},
    /* The consumer needs other points' results, or more points than there are. */
    {"reduction(S) map(X)", PRODUCT("S") EACH_ELEMENT "X[i, j] = S[i, j] + S[i, 0]"},
    {"reduction(S) map(X)", PRODUCT("S") EACH_ELEMENT "X[i, j] = T.if_then_else(j > 0, S[i, j - 1], 9)"},
    {"reduction(R) map(X)", ROW_SUM("R", "A") EACH_ELEMENT "X[i, j] = R[i]"},
    /* A store that is overwritten only in part, or is read first. */
    {"map(X) map(X)",
     "for i, j in T.grid(n, 3):\n X[i, j] = A[i, j]\nfor i, j in T.grid(n, 3):\n X[i, j + 2] = B[i, j]"},
    {"reduction(X) map(X)", PRODUCT("X") EACH_ELEMENT "if B[i, j] > 0:\n  X[i, j // 2 + j % 2 * 3] = 0"},
    {"map(X) opaque(R) map(X)",
     EACH_ELEMENT "X[i, j] = A[i, j]\n" EACH_TERM "R[i] = R[i] * 2 + X[i, k]\n" EACH_ELEMENT "X[i, j] = 0"},
};

TEST_EACH(stages_stay_apart, COUNT_OF(obstacles))
{
    expect_case(&obstacles[_i], _i);
}

TEST(a_product_that_was_tiled_by_hand_is_whole_again)
{
    Script script = script_of("for io, jo in T.grid((n + 3) // 4, 2):\n c = T.alloc_buffer((4, 4), \"int32\")\n"
                              " for i, j in T.grid(4, 4):\n  c[i, j] = 0\n"
                              " for ko, i, j, k in T.grid(2, 4, 4, 4):\n"
                              "  if io * 4 + i < n and jo * 4 + j < 6 and ko * 4 + k < 6:\n"
                              "   c[i, j] += A[io * 4 + i, ko * 4 + k] * W[ko * 4 + k, jo * 4 + j]\n"
                              " for i, j in T.grid(4, 4):\n  if io * 4 + i < n and jo * 4 + j < 6:\n"
                              "   X[io * 4 + i, jo * 4 + j] = c[i, j]");
    Trial trial = {script.text, "sm_80", .settings = {{"n", tirc_int(7)}}};
    char *fused = emitted(&trial, TIRC_FORMAT_TIR);
    ck_assert_msg(!strstr(fused, " if ") && !strstr(fused, "* 4"), "%s", fused);
    tirc_free(fused);
    expect_same_meaning(&trial);
}

TEST(sizes_that_may_be_negative_do_not_hide_a_flat_product)
{
    const char *source = "@T.prim_func\n"
                         "def f(a: T.handle, b: T.handle, c: T.handle, m: T.int32, n: T.int32, depth: T.int32):\n"
                         "    A = T.match_buffer(a, (m * depth,), \"int32\")\n"
                         "    B = T.match_buffer(b, (depth * n,), \"int32\")\n"
                         "    C = T.match_buffer(c, (m * n,), \"int32\")\n"
                         "    for i, j in T.grid(m, n):\n"
                         "        C[i * n + j] = 0\n"
                         "        for k in range(depth):\n"
                         "            C[i * n + j] += A[i * depth + k] * B[k * n + j]\n";
    Script stages = describe_stages(source);
    ck_assert_str_eq(stages.text, "reduction(C)");
}

TEST(a_long_chain_is_fused_in_pieces)
{
    Script body = {0};
    for (int i = 0; i < 60; i++)
        line(&body, 0, EACH_ELEMENT "%c[i, j] = %c[i, j] * %c[i, j] + %d", "SP"[i % 2], i ? "PS"[i % 2] : 'A',
             i ? "PS"[i % 2] : 'B', i);
    line(&body, 0, EACH_ELEMENT "X[i, j] = P[i, j]");
    Script script = script_of(body.text);
    ck_assert_int_le(occurrences(describe_stages(script.text).text, "map"), 10);
    expect_same_meaning(&(Trial){script.text, "sm_80", .settings = {{"n", tirc_int(2)}}});
}

/* The launch plan -------------------------------------------------------------------------------------------------- */

static void plan_body(Planned *planned, const char *body)
{
    plan_script(planned, script_of(body).text);
}

static const struct {
    const char *inputs; /* that X may be */
    const char *body;
} in_place[] = {
    {"AB", EACH_ELEMENT "X[i, j] = A[i, j] + B[i, j]"},
    {"B", EACH_ELEMENT "X[i, j] = A[i, 5 - j] + B[i, j]"},
    {"B", PRODUCT("S") EACH_ELEMENT "X[i, j] = S[i, j] + B[i, j]"},
    {"A", ROW_SUM("U", "A") EACH_ELEMENT "X[i, j] = A[i, j] - U[i]"},
    {"A", EACH_TERM "R[i] = R[i] * 2 + A[n - 1 - i, k]\n" EACH_ELEMENT "X[i, j] = R[i]"},
    {"", EACH_ELEMENT "X[i, j] = A[i, j]\n" EACH_TERM "R[i] = R[i] * 2 + A[i, k]"},
    {"", EACH_ROW "U[i] = 0\n for k in range(6):\n  U[i] += A[n - 1 - i, k]\n" EACH_ELEMENT "X[i, j] = A[i, 0] - U[i]"},
    {"", EACH_ROW "U[i] = A[i, 0]\n for k in range(6):\n  U[i] += W[0, k]\n" EACH_ELEMENT "X[i, j] = U[i]"},
    {"", "for i, j in T.grid(n, 5):\n X[i, j + 1] = X[i, j] + A[i, j]"},
};

TEST_EACH(an_output_may_be_an_input_that_it_cannot_spoil, COUNT_OF(in_place))
{
    Planned planned;
    plan_body(&planned, in_place[_i].body);
    Script names = {0};
    EACH (input, planned.plan->params.at[2].may_equal)
        names.text[names.length++] = planned.plan->params.at[*input].name[0];
    ctx_release(&planned.cx);
    ck_assert_str_eq(names.text, in_place[_i].inputs);
    if (names.length)
        expect_correct(&(Trial){planned.script.text, warp_kinds[_i % 3], .settings = {{"n", tirc_int(70)}},
                                .in_place = {2, names.text[0] - 'A'}},
                       NULL);
}

TEST(only_inputs_that_may_be_overwritten_lose_their_read_only_loads)
{
    Script script = script_of(EACH_ROW "R[i] = W[0, 0]\n" EACH_ELEMENT "X[i, j] = A[i, j] + B[i, 5 - j]");
    char *code = emitted(&(Trial){script.text, "sm_80", .function = NULL}, TIRC_FORMAT_PTX);
    const char *last_kernel = code;
    while (strstr(last_kernel + 1, ".entry"))
        last_kernel = strstr(last_kernel + 1, ".entry");
    ck_assert_int_gt(occurrences(last_kernel, "ld.global.nc"), 0);
    ck_assert_int_gt(occurrences(last_kernel, "ld.global"), occurrences(last_kernel, "ld.global.nc"));
    tirc_free(code);
}

#define SCAN(to, from) \
    EACH_ELEMENT       \
    to "[i, j] = " from "[n - 1 - i, j] + T.if_then_else(j > 0, " to "[i, j - 1], 0)\n"

TEST(workspaces_that_are_never_live_together_share_memory)
{
    Planned planned;
    plan_body(&planned,
              "Q = T.alloc_buffer((n, 6), \"int32\")\n" SCAN("S", "A") SCAN("P", "S") SCAN("Q", "P") SCAN("X", "Q"));
    int slots[3] = {-1, -1, -1};
    ck_assert_int_eq(planned.plan->workspaces.count, 3);
    EACH (workspace, planned.plan->workspaces)
        slots[strcspn("SP", workspace->name)] = workspace->slot;
    ctx_release(&planned.cx);
    ck_assert_int_ne(slots[0], slots[1]);
    ck_assert_int_eq(slots[0], slots[2]);
    expect_correct(&(Trial){planned.script.text, "gfx942", .settings = {{"n", tirc_int(9)}}}, NULL);
}

static const struct {
    const char *parallel; /* the first kernel's note; empty if a faster family has made it */
    bool has_host_loop;
    const char *body;
} fallbacks[] = {
    {"i", false, SCAN("X", "A")},
    {"j", false, EACH_ELEMENT "X[B[i, 0] % n, j] = A[i, j]"},
    {"nothing, so it runs on one thread", false, EACH_ROW "R[A[i, 0] % n] = i"},
    {"", false, EACH_ROW "R[A[i, 0] % n] += 1"},
    {"i", false, "for i, j in T.grid(n, 3):\n v = X[i, 2 * j]\n X[i, 2 * j] = X[i, 5]\n X[i, 2 * j + 1] = v"},
    {"i, k", false,
     EACH_ROW "c = T.alloc_buffer((n,), \"int32\")\n for k in range(n):\n  c[k] = A[k, 0] + i\n"
              " for k in range(n):\n  R[i] = R[i] * 3 + c[n - 1 - k]"},
    {"i", true, "for j, i in T.grid(5, n):\n X[i, j + 1] = X[i, j] + X[n - 1 - i, j]"},
    {"", true,
     "for step in range(3):\n for i in range(n):\n  U[i] = R[(i + 1) % n]\n"
     " for i in range(n):\n  V[i] = U[(i + 2) % n]\n for i in range(n):\n  R[i] += V[n - 1 - i] + U[0]"},
    {"i", true, "for j, i in T.grid(5, n):\n X[i, j + 1] = X[n - 1 - i, j] + j\n Y[i, j + 1] = Y[n - 1 - i, j] - j"},
    {"i", true, "for k in range(n):\n for i in range(k + 1, n):\n  R[i] = R[i] * 3 - R[k]"},
    {"", true,
     "for step in range(6):\n for i in range(n):\n  U[i] = A[i, step]\n  for k in range(n):\n"
     "   U[i] += R[k] * B[i, k % 6]\n for i in range(n):\n  R[i] = U[i] // 2"},
};

TEST_EACH(the_fallback_runs_independent_loops_in_parallel, COUNT_OF(fallbacks))
{
    Planned planned;
    plan_body(&planned, fallbacks[_i].body);
    const char *parallel = "";
    EACH (note, planned.plan->kernels.at[0].notes)
        parallel = strcmp(note->key, "parallel over") == 0 ? note->text : parallel;
    ck_assert_str_eq(parallel, fallbacks[_i].parallel);
    ck_assert_int_eq(planned.plan->steps.at[0].kind == PLAN_LOOP, fallbacks[_i].has_host_loop);
    ctx_release(&planned.cx);
    expect_correct(&(Trial){planned.script.text, warp_kinds[_i % 3], .settings = {{"n", tirc_int(150)}}}, NULL);
}

TEST(a_comparison_passes_over_nans_in_any_order)
{
    const char *source = "@T.prim_func\n"
                         "def f(A: T.Buffer((3, 700), \"float32\"), Best: T.Buffer((3,), \"float32\")):\n"
                         "    for i in range(3):\n"
                         "        Best[i] = -9.0\n"
                         "        for k in range(700):\n"
                         "            x = T.if_then_else(k % 3 == 2, A[i, k], T.float32(\"nan\"))\n"
                         "            if x > Best[i]:\n"
                         "                Best[i] = x\n";
    Script stages = describe_stages(source);
    ck_assert_str_eq(stages.text, "reduction(Best)");
    expect_correct(&(Trial){source, "sm_80", .function = NULL}, NULL);
}

/* Swapping the operands moves the result by less than a few roundings, and the checker would allow the 1005 that
 * sixteen threads make of it. NumPy gives 769. */
TEST(a_slow_decay_in_float16_is_no_reduction)
{
    const char *source = "@T.prim_func\n"
                         "def f(A: T.Buffer((2,), 'float16'), R: T.Buffer((), 'float16')):\n"
                         " for k in range(256):\n"
                         "  R[()] = R[()] * T.float16(0.999) + A[T.min(k, 1)]\n";
    enum { HALF_1024 = 0x6400, HALF_769 = 0x6202 };
    const uint16_t terms[] = {HALF_1024, 0}, start = 0;
    Memory memory;
    expect_correct(&(Trial){source, "sm_80", .inputs = {terms, &start}}, &memory);
    ck_assert_int_eq(*(uint16_t *)memory.after[1], HALF_769);
    free_memory(&memory);
}
