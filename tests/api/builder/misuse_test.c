/* Whatever the calls and their order, the builder gives a function or says which call was wrong. */
#include "built.h"

#include <stdlib.h>

static tirc_builder *b;
static tirc_buffer a;

static void start(void)
{
    b = tirc_builder_new("f");
    a = tirc_buffer_param(b, "A", "float32", TIRC_LIST(INT(8)));
}

static void expect_refusal(tirc_status status, const char *words)
{
    tirc_module *module = (tirc_module *)&module;
    FAILS(status, words, tirc_builder_compile, b, &only_parse, &module);
    ck_assert_ptr_null(module);
    FAILS(status, words, tirc_builder_status, b);
    tirc_builder_free(b);
}

#define REFUSED(status, words, ...) (start(), (void)(__VA_ARGS__), expect_refusal(TIRC_ERROR_##status, words))

TEST(the_first_failure_sticks)
{
    REFUSED(SOURCE, "tirc_read (call 3): 'A' has 1 dimension", READ(a, INT(0), INT(0)), tirc_end(b));
    REFUSED(SOURCE, "\"=\" is not an operator", tirc_write(b, a, TIRC_LIST(INT(0)), INFIX(INT(1), "=", INT(1))));
    REFUSED(SOURCE, "T.exp takes 1 argument", APPLY("exp", INT(1), INT(2)));
    REFUSED(SOURCE, "T.frobnicate is not supported", APPLY("frobnicate", INT(1)));
    REFUSED(SOURCE, "a function that gives a value", tirc_apply(b, "int32", TIRC_EMPTY_LIST));
    REFUSED(SOURCE, "can only stand", APPLY("serial", INT(4)));
    REFUSED(SOURCE, "\"float7\" is not supported", tirc_cast(b, "float7", INT(1)));
    REFUSED(SOURCE, "must be a buffer or a scalar", tirc_scalar_param(b, "x", "handle"));
    REFUSED(SOURCE, "not a thread axis", tirc_for_threads(b, "i", "threadIdx.w", INT(4)));
    REFUSED(SOURCE, "not \"sblock\"", tirc_for_range(b, "i", "sblock", INT(0), INT(4)));
    REFUSED(SOURCE, "needs an S or an R", tirc_nest(b, "n", "SS", TIRC_LIST(INT(4)), (tirc_expr[1]){0}));
    REFUSED(SOURCE, "\"A\" is taken", tirc_size(b, "A"));
    REFUSED(SOURCE, "\"a b\" is taken, reserved or not an identifier", tirc_scalar_param(b, "a b", "int32"));
    REFUSED(SOURCE, "do not determine 'n'", tirc_size(b, "n"));
}

TEST(scopes_must_balance)
{
    REFUSED(USAGE, "tirc_end (call 3): no scope is open", tirc_end(b));
    REFUSED(USAGE, "tirc_for (call 3): its scope has no tirc_end", tirc_for(b, "i", INT(8)), tirc_barrier(b));
    REFUSED(USAGE, "not a tirc_if", tirc_if(b, INT(1)), tirc_else(b), tirc_else(b));
    REFUSED(USAGE, "neither a loop nor a block", tirc_if(b, INT(1)), tirc_annotate(b, "key", INT(1)));
    REFUSED(SOURCE, "directly inside", tirc_init(b));
    REFUSED(SOURCE, "directly inside", tirc_for(b, "i", INT(8)), tirc_where(b, INT(1)));

    start();
    tirc_expr i = tirc_for(b, "i", INT(8));
    tirc_end(b);
    tirc_write(b, a, TIRC_LIST(i), INT(0));
    expect_refusal(TIRC_ERROR_SOURCE, "tirc_write (call 5): 'i' has no value here");
}

TEST(handles_and_pointers_are_checked)
{
    start();
    tirc_buffer stale = a;
    tirc_builder_free(b);
    REFUSED(USAGE, "another builder", READ(stale, INT(0)));
    REFUSED(USAGE, "empty handle", tirc_let(b, "x", (tirc_expr){0}));
    REFUSED(USAGE, "NULL for a string", tirc_block(b, NULL));
    REFUSED(USAGE, "a list that is NULL", tirc_read(b, a, (tirc_exprs){NULL, 1}));
    REFUSED(USAGE, "`iterators` must not be NULL", tirc_nest(b, "n", "S", TIRC_LIST(INT(4)), NULL));
    b = NULL;
    tirc_write(b, a, TIRC_LIST(tirc_for(b, "i", INT(8))), INT(0));
    expect_refusal(TIRC_ERROR_USAGE, "`builder` must not be NULL");

    char *script = NULL;
    start();
    OK(tirc_builder_script, b, &script);
    tirc_free(script);
    tirc_barrier(b);
    expect_refusal(TIRC_ERROR_USAGE, "the function is finished");
}

typedef struct {
    unsigned seed;
    tirc_expr values[8];
    int depth;
} Chance;

static int pick(Chance *c, size_t count)
{
    return rand_r(&c->seed) % (int)count;
}

static void make_random_call(Chance *c)
{
    static const char *const symbols[] = {"+", "*", "//", "<", "and", ">>"}, *const names[] = {"x", "A", "", "max"};
    tirc_expr x = c->values[pick(c, COUNT(c->values))], y = c->values[pick(c, COUNT(c->values))];
    tirc_expr *result = &c->values[pick(c, COUNT(c->values))];
    const char *name = names[pick(c, COUNT(names))];
    int call = pick(c, 16);
    c->depth += call < 5;
    switch (call) {
    case 0: *result = tirc_for(b, name, x); break;
    case 1: tirc_nest(b, name, "R", TIRC_LIST(x), result); break;
    case 2: tirc_if(b, x); break;
    case 3: tirc_block(b, name); break;
    case 4: tirc_init(b); break;
    case 5: tirc_else(b); break;
    case 6: *result = tirc_spatial(b, name, x, y); break;
    case 7: *result = tirc_let(b, name, x); break;
    case 8: a = tirc_intermediate(b, name, "int32", TIRC_LIST(x), "local"); break;
    case 9: *result = READ(a, x); break;
    case 10: *result = INFIX(x, symbols[pick(c, COUNT(symbols))], y); break;
    case 11: tirc_annotate(b, name, INT(1)); break;
    case 12: tirc_end(b), c->depth--; break;
    default: tirc_write(b, a, TIRC_LIST(x), y);
    }
}

TEST(whatever_the_builder_accepts_compiles)
{
    const char *seed = getenv("TIRC_SEED"), *episodes = getenv("TIRC_EPISODES");
    Chance c = {.seed = seed ? (unsigned)strtoul(seed, NULL, 10) : 1};
    long count = episodes ? strtol(episodes, NULL, 10) : 2000, accepted = 0;
    for (long episode = 0; episode < count; episode++) {
        start();
        c.depth = 0;
        for (size_t i = 0; i < COUNT(c.values); i++)
            c.values[i] = INT(pick(&c, 6));
        for (int calls = 0; calls < 8; calls++)
            make_random_call(&c);
        for (; c.depth > 0; c.depth--)
            tirc_end(b);
        char *script = NULL;
        tirc_module *module = NULL;
        if (tirc_builder_script(b, &script, NULL) == TIRC_OK) {
            ck_assert_msg(!tirc_builder_compile(b, &only_parse, &module, &error), "%s\n%s", error.cause, script);
            accepted++;
        }
        tirc_module_free(module);
        tirc_free(script);
        tirc_builder_free(b);
    }
    ck_assert_int_gt(accepted, count / 10);
}
