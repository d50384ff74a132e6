/* Built functions are those that the parser reads, and they compute what C does. */
#include "built.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

static char *block_form(tirc_module *module)
{
    char *text = NULL;
    OK(tirc_emit, module, TIRC_FORMAT_SOURCE, &text, NULL);
    tirc_module_free(module);
    return text;
}

static tirc_module *finish(tirc_builder *b)
{
    tirc_module *module = NULL;
    OK(tirc_builder_compile, b, &only_parse, &module);
    tirc_builder_free(b);
    return module;
}

static void expect_same(tirc_builder *b, const char *source)
{
    tirc_module *built = finish(b), *parsed = NULL;
    OK(tirc_compile, source, strlen(source), &only_parse, &parsed);
    char *ours = block_form(built), *theirs = block_form(parsed);
    ck_assert_str_eq(ours, theirs);
    tirc_free(ours);
    tirc_free(theirs);
}

TEST(threads_reverse_through_shared_memory)
{
    enum { THREADS = 64, BLOCKS = 2 };
    tirc_builder *b = tirc_builder_new("reverse");
    tirc_buffer a = tirc_buffer_param(b, "A", "int32", TIRC_LIST(INT(BLOCKS), INT(THREADS)));
    tirc_expr row = tirc_for_threads(b, "row", "blockIdx.x", INT(BLOCKS));
    tirc_buffer staged = tirc_intermediate(b, "staged", "int32", TIRC_LIST(INT(THREADS)), "shared");
    tirc_expr thread = tirc_for_threads(b, "thread", "threadIdx.x", INT(THREADS));
    tirc_write(b, staged, TIRC_LIST(thread), READ(a, row, thread));
    tirc_barrier(b);
    tirc_write(b, a, TIRC_LIST(row, thread), READ(staged, INFIX(INT(THREADS - 1), "-", thread)));
    tirc_end(b);
    tirc_end(b);

    _Alignas(16) int32_t values[BLOCKS * THREADS];
    for (int i = 0; i < BLOCKS * THREADS; i++)
        values[i] = i;
    Simulation simulation = simulate(finish(b));
    OK(tirc_launch, simulation.executable, &CALL(tirc_pointer(values)));
    for (int i = 0; i < BLOCKS * THREADS; i++)
        ck_assert_int_eq(values[i], i / THREADS * THREADS + THREADS - 1 - i % THREADS);
    end_simulation(simulation);
}

TEST(blocks_and_annotations_equal_parsed_ones)
{
    tirc_builder *b = tirc_builder_new("f");
    tirc_expr n = tirc_size(b, "n"), at[1];
    tirc_buffer a = tirc_buffer_param(b, "A", "float16", TIRC_LIST(n, INT(100)));
    tirc_buffer c = tirc_buffer_param(b, "C", "float32", TIRC_LIST(n));
    tirc_annotate(b, "tirx.is_scheduled", INT(1));
    tirc_buffer top = tirc_intermediate(b, "top", "float16", TIRC_LIST(n), "global");
    tirc_expr i = tirc_for(b, "i", n);
    tirc_annotate_list(b, "order", TIRC_LIST(INT(1), INT(0)));
    tirc_expr k = tirc_for_range(b, "k", "unroll", INT(0), INT(128));
    tirc_block(b, "top");
    tirc_expr vi = tirc_spatial(b, "vi", n, i), vk = tirc_reduction(b, "vk", INT(100), k);
    tirc_where(b, INFIX(k, "<", INT(100)));
    tirc_annotate_text(b, "note", "largest");
    tirc_init(b);
    tirc_write(b, top, TIRC_LIST(vi), tirc_lowest(b, "float16"));
    tirc_end(b);
    tirc_write(b, top, TIRC_LIST(vi), APPLY("max", READ(top, vi), READ(a, vi, vk)));
    for (int scope = 0; scope < 3; scope++)
        tirc_end(b);
    tirc_nest(b, "widen", "S", TIRC_LIST(n), at);
    tirc_annotate(b, "weight", tirc_real(0.5));
    tirc_write(b, c, TIRC_LIST(at[0]), READ(top, at[0]));
    tirc_end(b);
    expect_same(b, "@T.prim_func\n"
                   "def f(A: T.Buffer(('n', 100), 'float16'), C: T.Buffer(('n',))):\n"
                   " n = T.int64()\n"
                   " T.func_attr({'tir.is_scheduled': 1})\n"
                   " top = T.alloc_buffer((n,), 'float16')\n"
                   " for i in T.serial(n, annotations={'order': [1, 0]}):\n"
                   "  for k in T.unroll(128):\n"
                   "   with T.block('top'):\n"
                   "    vi, vk = T.axis.spatial(n, i), T.axis.reduce(100, k)\n"
                   "    T.where(k < 100)\n"
                   "    T.block_attr({'note': 'largest'})\n"
                   "    with T.init():\n"
                   "     top[vi] = T.min_value('float16')\n"
                   "    top[vi] = T.max(top[vi], A[vi, vk])\n"
                   " for v in range(n):\n"
                   "  with T.block('widen'):\n"
                   "   v_1 = T.axis.remap('S', [v])\n"
                   "   T.block_attr({'weight': 0.5})\n"
                   "   C[v_1] = top[v_1]\n");
}

TEST(control_flow_equals_parsed_control_flow)
{
    tirc_builder *b = tirc_builder_new("f");
    tirc_buffer a = tirc_buffer_param(b, "A", "int32", TIRC_LIST(INT(8)));
    tirc_expr limit = tirc_scalar_param(b, "limit", "int32");
    tirc_expr i = tirc_for_threads(b, "i", "threadIdx.x", INT(8));
    tirc_expr first = tirc_let(b, "first", READ(a, i));
    tirc_while(b, INFIX(READ(a, i), ">", limit));
    tirc_if(b, INFIX(READ(a, i), "%", INT(2)));
    tirc_write(b, a, TIRC_LIST(i), INFIX(READ(a, i), "-", first));
    tirc_else(b);
    tirc_write(b, a, TIRC_LIST(i), tirc_for_range(b, "j", "serial", INT(2), limit));
    for (int scope = 0; scope < 4; scope++)
        tirc_end(b);
    expect_same(b, "@T.prim_func\n"
                   "def f(A: T.Buffer((8,), 'int32'), limit: T.int32):\n"
                   " for i in T.thread_binding(8, thread='threadIdx.x'):\n"
                   "  first = A[i]\n"
                   "  while A[i] > limit:\n"
                   "   if A[i] % 2:\n"
                   "    A[i] -= first\n"
                   "   else:\n"
                   "    for j in range(2, limit):\n"
                   "     A[i] = j\n");
}

typedef struct {
    tirc_builder *b;
    tirc_expr x, y, z;
    tirc_buffer out;
    const char *type;
} Operands;

static Operands start_operands(const char *type)
{
    tirc_builder *b = tirc_builder_new("f");
    Operands o = {.b = b, .type = type, .out = tirc_buffer_param(b, "R", "float64", TIRC_EMPTY_LIST)};
    o.x = tirc_scalar_param(b, "x", type);
    o.y = tirc_scalar_param(b, "y", type);
    o.z = tirc_scalar_param(b, "z", type);
    tirc_annotate(b, "tir.is_scheduled", INT(1));
    return o;
}

static void expect_value(Operands o, tirc_expr value, const char *text)
{
    char source[400];
    snprintf(source, sizeof source,
             "@T.prim_func\ndef f(R: T.Buffer((), 'float64'), x: T.%s, y: T.%s, z: T.%s):\n"
             " T.func_attr({'tir.is_scheduled': 1})\n R[()] = %s\n",
             o.type, o.type, o.type, text);
    tirc_write(o.b, o.out, TIRC_EMPTY_LIST, value);
    expect_same(o.b, source);
}

TEST(every_operator_equals_the_parsed_one)
{
    static const struct {
        const char *type, *symbols[16];
    } groups[] = {{"int32", {"+", "-", "*", "//", "%", "==", "!=", "<", "<=", ">", ">=", "&", "|", "^", "<<", ">>"}},
                  {"float16", {"/", "**", "%"}},
                  {"bool", {"and", "or"}}};
    for (size_t g = 0; g < COUNT(groups); g++)
        for (size_t i = 0; i < COUNT(groups[g].symbols) && groups[g].symbols[i]; i++) {
            char text[32];
            snprintf(text, sizeof text, "x %s y", groups[g].symbols[i]);
            Operands o = start_operands(groups[g].type);
            expect_value(o, tirc_infix(o.b, o.x, groups[g].symbols[i], o.y), text);
        }
}

TEST(every_function_equals_the_parsed_one)
{
    static const struct {
        const char *type;
        size_t arity;
        char names[200];
    } groups[] = {
        {"float32", 1,
         "abs floor ceil trunc round sqrt rsqrt exp exp2 exp10 sigmoid log log2 log10 log1p erf sin cos tan asin acos "
         "atan sinh cosh tanh asinh acosh atanh isnan isinf isfinite"},
        {"float32", 2, "pow fmod atan2 hypot copysign nextafter ldexp min max"},
        {"float32", 3, "fma"},
        {"int32", 1, "popcount clz bitwise_not"},
        {"int32", 2, "truncdiv truncmod ceildiv"},
        {"int32", 3, "dp4a if_then_else"},
        {"bool", 1, "Not"},
    };
    for (size_t g = 0; g < COUNT(groups); g++) {
        char names[sizeof groups[g].names], text[64], *rest = memcpy(names, groups[g].names, sizeof names);
        for (const char *name = strsep(&rest, " "); name; name = strsep(&rest, " ")) {
            snprintf(text, sizeof text, "T.%s(%.*s)", name, (int)groups[g].arity * 2, "x,y,z,");
            Operands o = start_operands(groups[g].type);
            expect_value(o, tirc_apply(o.b, name, (tirc_exprs){(tirc_expr[]){o.x, o.y, o.z}, groups[g].arity}), text);
        }
    }
}

TEST(numbers_casts_and_vectors_equal_parsed_ones)
{
    Operands o = start_operands("float64");
    expect_value(o, tirc_infix(o.b, o.x, "*", tirc_real(0.1)), "x * 0.1");
    o = start_operands("float32");
    expect_value(o, tirc_infix(o.b, o.x, "+", tirc_real(-INFINITY)), "x + T.float32('-inf')");
    o = start_operands("int64");
    expect_value(o, tirc_infix(o.b, o.x, "+", INT(INT64_MIN)), "x + -9223372036854775808");
    o = start_operands("float32");
    tirc_builder *b = o.b;
    expect_value(o, INFIX(tirc_cast(b, "int8", tirc_reinterpret(b, "uint32", o.x)), "-", tirc_highest(b, "int8")),
                 "T.int8(T.reinterpret('uint32', x)) - T.int8(127)");
    o = start_operands("int32");
    b = o.b;
    tirc_expr lanes = INFIX(APPLY("Ramp", o.x, o.y, INT(2)), "*", APPLY("concat", o.y, o.z));
    expect_value(o, APPLY("slice", lanes, INT(1), INT(1)), "T.slice(T.Ramp(x, y, 2) * T.concat(y, z), 1, 1)");
}

static const char *const odd_names[] = {"", "in", "T", "range", "7 up", "a\"):\n  B[0] = 9 #", "é\x7f\\", "%s%n{}"};

TEST_EACH(names_stay_inert, COUNT(odd_names))
{
    const char *name = odd_names[_i];
    tirc_builder *b = tirc_builder_new(name);
    tirc_buffer from = tirc_buffer_param(b, name, "int32", TIRC_LIST(INT(4)));
    tirc_buffer to = tirc_buffer_param(b, name, "int32", TIRC_LIST(INT(4)));
    tirc_expr i = tirc_for_threads(b, name, "threadIdx.x", INT(4));
    tirc_annotate_text(b, name, name);
    tirc_block(b, name);
    tirc_expr v = tirc_spatial(b, name, INT(4), i);
    tirc_write(b, to, TIRC_LIST(v), INFIX(tirc_let(b, name, READ(from, v)), "+", v));
    tirc_end(b);
    tirc_end(b);

    _Alignas(16) int32_t given[4] = {10, 20, 30, 40}, got[4] = {0};
    tirc_module *module = finish(b);
    OK(tirc_evaluate, module, &CALL(tirc_pointer(given), tirc_pointer(got)));
    for (int at = 0; at < 4; at++)
        ck_assert_int_eq(got[at], given[at] + at);
    char *ptx = NULL;
    OK(tirc_emit, module, TIRC_FORMAT_PTX, &ptx, NULL);
    ck_assert_ptr_null(strstr(ptx, "B[0] = 9"));
    tirc_free(ptx);
    tirc_module_free(module);
}

TEST(one_builder_compiles_with_different_constants)
{
    tirc_builder *b = tirc_builder_new("f");
    tirc_buffer_param(b, "A", "int32", TIRC_LIST(tirc_size(b, "n")));
    for (int n = 5; n < 7; n++) {
        tirc_compile_options options = only_parse;
        options.constants = &(tirc_setting){"n", tirc_int(n)};
        options.constant_count = 1;
        tirc_module *module = NULL;
        OK(tirc_builder_compile, b, &options, &module);
        ck_assert_int_eq(tirc_module_describe(module)->params[0]->shape[0], n);
        tirc_module_free(module);
    }
    tirc_builder_free(b);
}
