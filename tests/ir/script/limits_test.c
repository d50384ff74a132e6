#include "scripts.h"

#include <string.h>

/* `before`, `opening` so many times, `middle`, and `closing` as many times. */
typedef struct {
    const char *before, *opening, *middle, *closing;
    int allowed;
    const char *complaint;
} Nest;

static const Nest nests[] = {
    {"I[0] = ", "(", "n", ")", 190, "nested more than 200 deep"},
    {"I[0] = ", "I[", "n", "]", 190, "nested more than 200 deep"},
    {"I[0] = ", "T.max(n, ", "n", ")", 190, "nested more than 200 deep"},
    {"I[0] = ", "~", "n", "", 190, "nested more than 200 deep"},
    {"A[0] = ", "x ** ", "x", "", 190, "nested more than 200 deep"},
    {"I[0] = ", "1 if n else ", "n", "", 190, "nested more than 200 deep"},
    {"I[0] = ", "n + ", "n", "", 990, "more than 1000 operations deep"},
    {"I[0] = ", "", "n", ".astype('int32')", 490, "more than 1000 operations deep"},
    {"I[0] = ", "0 < (", "n", ") < 2", 8, "terms"},
    {"", "a: T.int32 = n\n", "I[0] = a", "", 990, "nested more than 1000 deep"},
    {"if n == 0: pass\n", "elif n == 1: pass\n", "", "", 190, "nested more than 200 deep"},
    {"with ", "T.sblock('b'), ", "T.scope(): I[0] = n", "", 190, "nested more than 200 deep"},
};

static const char *nested(Ctx *cx, const Nest *nest, int depth)
{
    Text body = {0};
    text_printf(cx, &body, "%s", nest->before);
    for (int i = 0; i < depth; i++)
        text_printf(cx, &body, "%s", nest->opening);
    text_printf(cx, &body, "%s", nest->middle);
    for (int i = 0; i < depth; i++)
        text_printf(cx, &body, "%s", nest->closing);
    return function_with(cx, body.at);
}

static void *check_nest(void *data)
{
    const Nest *nest = data;
    Ctx cx = {0};
    const char *deep = nested(&cx, nest, nest->allowed);
    ck_assert_str_eq(error_of(&cx, bytes_of(deep), NULL, FORM_BLOCK), "accepted");
    check_round_trip(&cx, parse_text(&cx, deep, NULL));
    const char *error = error_of(&cx, bytes_of(nested(&cx, nest, nest->allowed * 10)), NULL, FORM_BLOCK);
    ck_assert_msg(strstr(error, nest->complaint), "%s", error);
    ctx_release(&cx);
    return NULL;
}

TEST_EACH(depth_is_bounded_on_a_small_stack, COUNT_OF(nests))
{
    run_confined(check_nest, &nests[_i]);
}

TEST_CONFINED(a_file_of_unclosed_strings_is_refused)
{
    Ctx cx = {0};
    Text source = {0};
    for (int i = 0; i < 100000; i++)
        text_printf(&cx, &source, "\\'''\n");
    check_starts_with(error_of(&cx, bytes_of(source.at), NULL, FORM_BLOCK), "0:0: the source has no function");
    ctx_release(&cx);
}

TEST_CONFINED(size_is_bounded)
{
    enum { TOO_MANY_BYTES = (8 << 20) + 1 };
    Ctx cx = {0};
    check_starts_with(error_of(&cx, (Bytes){ctx_alloc(&cx, TOO_MANY_BYTES, 1), TOO_MANY_BYTES}, NULL, FORM_BLOCK),
                      "0:0: the source is larger than 8 MiB");
    Text doubling = {0};
    text_printf(&cx, &doubling, "a = 1\n");
    for (int i = 0; i < 12; i++)
        text_printf(&cx, &doubling, "a = (a, a, a, a, a, a, a, a)\n");
    text_printf(&cx, &doubling, "%s", function_with(&cx, "T.func_attr({'a': a})"));
    check_starts_with(error_of(&cx, bytes_of(doubling.at), NULL, FORM_BLOCK), "16:2: an annotation may hold");
    ctx_release(&cx);
}

TEST_CONFINED(names_count_each_time_that_they_are_written_out)
{
    Ctx cx = {0};
    Text body = {0};
    text_printf(&cx, &body, "a0 = T.meta_var(I[0])\n");
    for (int i = 0; i < 17; i++)
        text_printf(&cx, &body, "a%d = T.meta_var(a%d * a%d)\n", i + 1, i, i);
    for (int i = 0; i < 1000; i++)
        text_printf(&cx, &body, "I[1] = a17\n");
    check_starts_with(error_of(&cx, bytes_of(function_with(&cx, body.at)), NULL, FORM_BLOCK),
                      "31:2: the function is too large: with its names written out");
    ctx_release(&cx);
}

TEST_CONFINED(parameters_are_bounded)
{
    Ctx cx = {0};
    Text source = {0};
    text_printf(&cx, &source, "@T.prim_func\ndef f(");
    for (int i = 0; i < 4096; i++)
        text_printf(&cx, &source, "n%d: T.int32, ", i);
    ck_assert_str_eq(error_of(&cx, bytes_of(format_text(&cx, "%s): pass", source.at)), NULL, FORM_BLOCK), "accepted");
    ck_assert_str_eq(error_of(&cx, bytes_of(format_text(&cx, "%sm: T.int32): pass", source.at)), NULL, FORM_BLOCK),
                     "2:1: a function has at most 4096 parameters");
    ctx_release(&cx);
}

static const char *chained_constants(Ctx *cx, int count)
{
    Text source = {0};
    text_printf(cx, &source, "N = 1\n");
    for (int i = 1; i < count; i++)
        text_printf(cx, &source, "N = N + 1\n");
    text_printf(cx, &source, "@T.prim_func\ndef f(A: T.Buffer(N)): pass");
    return source.at;
}

TEST_CONFINED(chains_of_constants_are_bounded)
{
    Ctx cx = {0};
    ck_assert_int_eq(parse_text(&cx, chained_constants(&cx, 50), NULL)->params.at[0].buffer->shape.at[0]->integer, 50);
    ck_assert_str_eq(error_of(&cx, bytes_of(chained_constants(&cx, 500)), NULL, FORM_BLOCK),
                     "502:19: the constants that define this one are nested too deep");
    ctx_release(&cx);
}
