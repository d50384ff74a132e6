#include "scripts.h"

#include "ir/equal.h"

/* Each pair differs in one thing. */
static const Row different[] = {
    {"I[0] = 1", "I[0] = 2"},
    {"I[0] = 1", "I[1] = 1"},
    {"A[0] = 0.0", "A[0] = -0.0"},
    {"I[0] = n + n", "I[0] = n * n"},
    {"A[0] = I[0]", "A[0] = Q[0]"},
    {"I[0] = 1", "I[0] = 1; I[0] = 1"},
    {"for i, j in T.grid(2, 2): I[i] = j", "for i, j in T.grid(2, 2): I[j] = i"},
    {"for i in range(2): pass", "for i in T.unroll(2): pass"},
    {"for i in range(2): pass", "for i in range(1, 3): pass"},
    {"T.launch_thread(\"threadIdx.x\", 2)", "T.launch_thread(\"threadIdx.y\", 2)"},
    {"T.func_attr({\"a\": [1]})", "T.func_attr({\"a\": [2]})"},
    {"T.func_attr({\"a\": 1})", "pass"},
    {"if n: pass", "if n: pass\n"
                   "else: I[0] = 1"},
    {"B = T.alloc_buffer(2)", "B = T.alloc_buffer(2, scope=\"local\")"},
    {"B = T.alloc_buffer(2)", "B = T.alloc_buffer(3)"},
    {"a: T.let = n", "a: T.data = n"},
    {"with T.sblock(): v = T.axis.S(2, n)", "with T.sblock(): v = T.axis.R(2, n)"},
    {"with T.sblock(): v = T.axis.S(2, n); T.reads(A[v]); T.writes()",
     "with T.sblock(): v = T.axis.S(2, n); T.reads(A[v:v + 2]); T.writes()"},
    {"with T.tile.copy(): pass", "with T.tile.mma(): pass"},
    {"T.tile.wait(0)", "T.tile.wait(1)"},
    {"T.tile.reduce(lambda a, b: a, [A])", "T.tile.reduce(lambda a, b: b, [A])"},
    {"with T.kernel(\"k\", [A]): pass", "with T.kernel(\"k\", [M]): pass"},
};

static bool same_bodies(const char *first, const char *second)
{
    Ctx cx = {0};
    const Func *a = parse_text(&cx, function_with(&cx, first), NULL);
    const Func *b = parse_text(&cx, function_with(&cx, second), NULL);
    bool same = same_func(&cx, a, b);
    ck_assert_int_eq(same_func(&cx, b, a), same);
    ctx_release(&cx);
    return same;
}

TEST_EACH(differences_are_seen, COUNT_OF(different))
{
    ck_assert(same_bodies(different[_i].given, different[_i].given));
    ck_assert(!same_bodies(different[_i].given, different[_i].expected));
}

TEST(names_do_not_count)
{
    ck_assert(same_bodies("B = T.alloc_buffer(2)\nfor i in range(2): B[i] = x",
                          "\nC = T.alloc_buffer(2)\nfor j in range(2): C[j] = x"));
}
