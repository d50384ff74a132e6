/* sm_90a's engine. The simulator has four processors, so most blocks here take several tiles. */
#include "../lower/harness.h"

#include "base/ctx.h"

#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Out[g, i, j] = epilogue(the sum over r of a * b). The planner takes a symbolic size for a large one. */
typedef struct {
    const char *wanted; /* a pattern for the candidate's settings */
    int m, n, k;
    const char *symbols;     /* the sizes that are not constants, e being the batches */
    const char *a, *b;       /* A[g, i, r] and B[g, j, r] if NULL. */
    const char *types[3];    /* of A, B and Out; float16 if NULL */
    const char *epilogue;    /* of x; may be NULL */
    int batches;             /* 1 if 0 */
    const char *instruction; /* one that the kernel must have; may be NULL */
} Product;

#define ACROSS_A .a = "A[g, r, i]"
#define ACROSS_B .b = "B[g, r, j]"
#define PLAIN "stages=?"

static const Product products[] = {
    {"tile=128x256x64 " PLAIN, 260, 1000, 24, "ek", .instruction = "stmatrix"},
    {"* cluster=2x1", 260, 520, 72, "ek", ACROSS_B, .instruction = "mapa"},
    {"* cluster=1x2", 264, 40, 328, "enk", ACROSS_A, .types = {"bfloat16", "bfloat16", "float32"}},
    {"* " PLAIN " ping-pong", 704, 136, 72, "ek", ACROSS_A, ACROSS_B, .epilogue = "T.max(x + Bias[j], 0)"},
    {"* cluster=2x1 ping-pong", 650, 72, 136, "ek", .types[2] = "float32", .epilogue = "x + Out[g, i, j]"},
    {"* cluster=1x2 ping-pong", 260, 777, 24, "ek", .epilogue = "x * T.sigmoid(x)"},
    {"* cluster=2x1", 260, 264, 0, "ek", .epilogue = "x + Bias[j]"},
    {"* ping-pong", 700, 264, 0, "ek", .instruction = "setmaxnreg"},
    {"*", 260, 72, 35, "ek", .b = "B[0, j, r]", .batches = 3},
    {"tile=*x*x128 *", 260, 96, 136, "ek", ACROSS_B, .batches = 2},
    {"* split=*", 250, 128, 136, "k", .epilogue = "x + Bias[j]"},
    {"* swapped*", 20, 300, 136, "nk", .instruction = "barrier.cta.sync"},
    {"* cluster=2x1*", 260, 264, 48, "ek", .types = {"int8", "uint8", "int32"}, .instruction = "s32.s8.u8"},
    {"*", 260, 160, 32, "ek", .types = {"uint8", "int8", "int8"}, .epilogue = "x // 4096"},
    {"* fed=b*", 260, 48, 150, "enk", ACROSS_B, .types = {"int8", "int8", "int32"}},
    {"* b=packed", 260, 48, 150, "enk", ACROSS_B, .types = {"uint8", "uint8", "int32"}, .instruction = "s32.u8.u8"},
    {"* " PLAIN, 260, 24, 400, "enk", .types = {"float8_e4m3fn", "float8_e5m2", "bfloat16"},
     .instruction = "e4m3.e5m2"},
    {"* cluster=2x1* fed=a", 300, 24, 400, "enk", .a = "A[g, i * 7 % m, r]", .instruction = "cp.async.mbarrier.arrive"},
    {"* ping-pong fed=a*", 700, 24, 200, "enk", .a = "T.max(A[g, i, r], 0)"},
    {"* fed=ab*", 120, 72, 100, "e", .a = "T.max(A[g, i, r], 0)", .b = "B[g, j * 7 % n, r]", .batches = 5},
};

static const char *type_of(const Product *product, int position)
{
    return product->types[position] ? product->types[position] : "float16";
}

static void declare_factor(Script *script, const Product *product, int side, const char *element)
{
    const char *outer = side ? "n" : "m";
    bool is_across = strstr(element, ", r, ");
    line(script, 1, "%c = T.match_buffer(%c, (e, %s, %s), \"%s\")", 'A' + side, 'a' + side, is_across ? "k" : outer,
         is_across ? outer : "k", type_of(product, side));
}

static Trial write_product(Script *script, const Product *product)
{
    Trial trial = {script->text, .target = "sm_90a"};
    const char *a = product->a ? product->a : "A[g, i, r]", *b = product->b ? product->b : "B[g, j, r]";
    const char *sum = strstr(type_of(product, 0), "int") ? "int32" : "float32";
    int settings = 0;
    line(script, 0, "@T.prim_func");
    line(script, 0, "def f(a: T.handle, b: T.handle, bias: T.handle, out: T.handle):");
    static const char *const names[] = {"e", "m", "n", "k"};
    const int sizes[] = {product->batches ? product->batches : 1, product->m, product->n, product->k};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (!strstr(product->symbols, names[i])) {
            line(script, 1, "%s = T.meta_var(%d)", names[i], sizes[i]);
            continue;
        }
        line(script, 1, "%s = T.int64()", names[i]);
        trial.settings[settings++] = (tirc_setting){names[i], tirc_int(sizes[i])};
    }
    declare_factor(script, product, 0, a);
    declare_factor(script, product, 1, b);
    line(script, 1, "Bias = T.match_buffer(bias, (n,), \"%s\")", sum);
    line(script, 1, "Out = T.match_buffer(out, (e, m, n), \"%s\")", type_of(product, 2));
    line(script, 1, "Sum = T.alloc_buffer((e, m, n), \"%s\")", sum);
    line(script, 1, "for g, i, j in T.grid(e, m, n):");
    line(script, 2, "Sum[g, i, j] = T.%s(0)", sum);
    line(script, 1, "for g, i, j, r in T.grid(e, m, n, k):");
    line(script, 2, "Sum[g, i, j] += T.Cast(\"%s\", %s) * T.Cast(\"%s\", %s)", sum, a, sum, b);
    line(script, 1, "for g, i, j in T.grid(e, m, n):");
    line(script, 2, "x = Sum[g, i, j]");
    line(script, 2, "Out[g, i, j] = T.Cast(\"%s\", %s)", type_of(product, 2),
         product->epilogue ? product->epilogue : "x");
    return trial;
}

/* The wgmma candidate that is so many after the first that matches. */
static const char *matching(const Choices *choices, const char *wanted, int skipped)
{
    const char *found[64] = {0};
    int count = 0;
    for (int i = 0; i < choices->count && count < COUNT_OF(found); i++) {
        const char *settings = strstr(choices->at[i], ": wgmma ");
        if (settings && fnmatch(wanted, settings + strlen(": wgmma "), 0) == 0)
            found[count++] = choices->at[i];
    }
    ck_assert_msg(count > 0, "no candidate is like %s; the best is %s", wanted,
                  choices->count ? choices->at[0] : "none");
    return found[skipped % count];
}

TEST_EACH(each_kind_of_warpgroup_kernel_is_right, COUNT_OF(products))
{
    Script script = {0};
    Trial trial = write_product(&script, &products[_i]);
    Choices choices = choices_of(&trial);
    trial.choices = matching(&choices, products[_i].wanted, 0);
    expect_correct(&trial, NULL);
    if (products[_i].instruction) {
        char *code = emitted(&trial, TIRC_FORMAT_LOWERED);
        ck_assert_msg(strstr(code, products[_i].instruction), "%s lacks %s", trial.choices, products[_i].instruction);
        tirc_free(code);
    }
    free_choices(&choices);
}

TEST_EACH(any_warpgroup_kernel_is_right, episodes(3))
{
    Dice dice = dice_for(_i);
    Script script = {0};
    Trial trial = write_product(&script, &products[roll(&dice, COUNT_OF(products))]);
    Choices choices = choices_of(&trial);
    trial.choices = matching(&choices, "*", roll(&dice, 1000));
    expect_correct(&trial, NULL);
    free_choices(&choices);
}

TEST(a_tile_of_halves_leaves_without_bank_conflicts)
{
    Script script = {0};
    Trial trial = write_product(&script, &(Product){"", 260, 256, 64, .symbols = "m"});
    Choices choices = choices_of(&trial);
    trial.choices = matching(&choices, "*", 0);
    ck_assert_int_eq(counts_of(&trial).bank_conflicts, 0);
    free_choices(&choices);
}

TEST(a_source_with_tensor_maps_is_parsed_and_refused)
{
    Script script = {0};
    Trial trial = write_product(&script, &(Product){"", 4096, 4096, 4096, .symbols = ""});
    char *lowered = emitted(&trial, TIRC_FORMAT_LOWERED);
    ck_assert_ptr_nonnull(strstr(lowered, "T.tensor_map("));
    tirc_module *module = NULL;
    tirc_error error = {0};
    tirc_compile_options options = {sizeof options, .target = "sm_90a"};
    ck_assert_int_ne(tirc_compile(lowered, strlen(lowered), &options, &module, &error), TIRC_OK);
    ck_assert_msg(strstr(error.cause, "only in lowered code"), "%s", error.cause);
    tirc_free(lowered);
}

#ifdef PTXAS
/* ptxas only remarks that it makes each wgmma wait for the last. The first three once made it do so. */
static const Product assembled[] = {
    {"tile=64x16x* ping-pong swapped", 16, 4096, 64, .symbols = "k"},
    {"tile=128x* ping-pong", 8000, 8000, 64, .symbols = ""},
    {"tile=256x*", 8000, 8000, 64, .symbols = ""},
    {"*", 8000, 8000, 2048, "", .epilogue = "T.erf(x + Bias[j]) * x + Out[g, i, j]"},
    {"* fed=a", 16384, 256, 4096, "", .a = "T.max(A[g, i, r], 0)"},
};

TEST_EACH(ptxas_neither_spills_nor_serializes, COUNT_OF(assembled))
{
    Script script = {0};
    Trial trial = write_product(&script, &assembled[_i]);
    Choices choices = choices_of(&trial);
    trial.choices = matching(&choices, assembled[_i].wanted, 0);
    char *ptx = emitted(&trial, TIRC_FORMAT_PTX);
    /* setmaxnreg waits for ever unless the block starts with all the registers that its groups trade. */
    static const char command[] = "log=$(" PTXAS " -v -arch sm_90a -o /dev/null /dev/stdin 2>&1) && "
                                  "echo \"$log\" | grep -q 'Used 168 registers' && "
                                  "! echo \"$log\" | grep -E 'C75|[1-9][0-9]* bytes spill'";
    FILE *assembler = popen(command, "w"); // NOLINT(bugprone-command-processor,cert-env33-c): a fixed command
    ck_assert_ptr_nonnull(assembler);
    fputs(ptx, assembler);
    ck_assert_msg(pclose(assembler) == 0, "%s", trial.choices);
    tirc_free(ptx);
    free_choices(&choices);
}
#endif
