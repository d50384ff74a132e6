#include "scripts.h"

#include "ir/equal.h"

static const char clean[] = "@T.prim_func\n"
                            "def f(A: T.Buffer((8,), \"float16\")):\n"
                            "    for i in range(8):\n"
                            "        A[i] = A[i] + T.float16(1)\n";

static const char *const as_saved[] = {
    "@T.prim_func\r\n"
    "def f(A: T.Buffer((8,), \"float16\")):\r\n"
    "    for i in range(8):\r\n"
    "        A[i] = A[i] + T.float16(1)\r\n",
    "@T.prim_func\r"
    "def f(A: T.Buffer((8,), \"float16\")):\r"
    "    for i in range(8):\r"
    "        A[i] = A[i] + T.float16(1)\r",
    "\xEF\xBB\xBF"
    "@T.prim_func\n"
    "def f(A: T.Buffer((8,), \"float16\")):\n"
    "\tfor i in range(8):\n"
    "\t\tA[i] = A[i] + T.float16(1)",
    "      @T.prim_func\n"
    "      def f(A: T.Buffer((8,), \"float16\")):\n"
    "          for i in range(8):\n"
    "              A[i] = A[i] + T.float16(1)\n",
    "from tvm.script import tir as tx\n"
    "@tx.prim_func(\n"
    "    private=True,\n"
    ")\n"
    "# größe\n"
    "def f(\n"
    "    größe: tx.Buffer[(8,), 'float16'],  # α\n"
    ") -> None:\n"
    "    \"\"\"Adds \"one\".\n"
    "    \"\"\"\n"
    "\n"
    "    for 行 in \\\n"
    "  tx.serial(8):\n"
    "# comment\n"
    "        größe[行] = (größe[行]\n"
    "+ 1)  \n",
    "@T.prim_func\n"
    "def f(A: T.Buffer((8,), \"float16\")):  # in Latin-1: gr\xF6\xDF\n"
    "    for i in range(8):\n"
    "        A[i] = A[i] + T.float16(1)\n",
    "@T.prim_func\n"
    "def f(A: T.Buffer((8,), \"float16\")):\n"
    "    with (\n"
    "        T.sblock(\"root\") as root,\n"
    "        (T.scope()),\n"
    "    ):\n"
    "        with (T.scope()), T.scope():\n"
    "            for i in range(8): A[i] += 1\n",
    "N = 2\n"
    "N, DT = N * 4, \"float\" '16'\n"
    "SHAPE: tuple = (N,)\n"
    "@T.prim_func\n"
    "def f(A: T.Buffer(SHAPE, DT)):\n"
    " for i in range(SHAPE[0]): A[i] += 1\n"
    "N = 3\n",
    "def test():\n"
    " @T.prim_func\n"
    " def f(A: T.Buffer(N, \"float16\")):\n"
    "  for i in range(N): A[i] += 1\n"
    "N = 8\n",
    "N = 8\n"
    "class Module:\n"
    " N = 1\n"
    " @T.prim_func\n"
    " def f(A: T.Buffer(N, \"float16\")):\n"
    "  for i in range(N): A[i] += 1\n",
    "s = f\"{x[\"k\"]:'>{w}} {{\"; t = rb'\\'' + \"\"\"\n"
    "@T.prim_func\n"
    "def no(): (\n"
    "\"\"\"\n"
    "async def g(): await (y := 1j @ z)\n"
    "@T.prim_func\n"
    "def f(A: T.Buffer((8,), \"float16\")):\n"
    "    for i in range(8):\n"
    "        A[i] = A[i] + T.float16(1)\n",
    "@T.prim_func\n"
    "def broken(A: T.Buffer((8, $):\n"
    "  A[0 = f\"{\n"
    "@T.prim_func\n"
    "def f(A: T.Buffer((8,), \"float16\")):\n"
    "    for i in range(8):\n"
    "        A[i] = A[i] + T.float16(1)\n",
};

TEST_EACH(files_as_people_save_them, COUNT_OF(as_saved))
{
    Ctx cx = {0};
    const Func *func = parse_text(&cx, as_saved[_i], "f");
    ck_assert_msg(same_func(&cx, func, parse_text(&cx, clean, NULL)), "%s", print_func(&cx, func));
    check_round_trip(&cx, func);
    ctx_release(&cx);
}

static const Row signatures[] = {
    {"@T.prim_func\n"
     "def f(a: T.handle, k: T.int32):\n"
     " n, s = T.int64(), T.int32(is_size_var=True)\n"
     " X = T.match_buffer(a, (n, k), \"int8\", strides=[s, 1])",
     "def f(X: T.Buffer((\"n\", \"k\"), \"int8\", strides=(\"s\", 1)), k: T.int32):\n"
     "    n = T.int64()\n"
     "    s = T.int32()"},
    {"@T.prim_func\n"
     "def f(X: T.Buffer((\"n * T.int64(2)\", \"m\")), Y: T.Buffer(\"n\")):\n"
     " n = T.int64()",
     "def f(X: T.Buffer((\"n * 2\", \"m\"), \"float32\"), Y: T.Buffer((\"n\",), \"float32\")):\n"
     "    n = T.int64()\n"
     "    m = T.int32()"},
    {"n = TypeVar(\"n\")\n"
     "unused = TypeVar(\"unused\")\n"
     "@T.prim_func\n"
     "def f(X: T.Buffer((n, T.int64(4)))): pass",
     "def f(X: T.Buffer((\"n\", T.int64(4)), \"float32\")):\n"
     "    n = T.int64()"},
    {"@T.prim_func\n"
     "def f[n](X: T.Buffer((n,), \"int8x4\")): pass",
     "def f(X: T.Buffer((\"n\", 4), \"int8\")):\n"
     "    n = T.int64()"},
    {"@T.prim_func\n"
     "def f(a: T.handle):\n"
     " n = T.SizeVar(\"n\", \"int64\")\n"
     " X = T.match_buffer(a, n)",
     "def f(X: T.Buffer((\"n\",), \"float32\")):\n"
     "    n = T.int64()"},
    {"@T.prim_func\n"
     "def f():\n"
     " T.func_attr({\"tir.noalias\": T.bool(True), \"target\": T.target(\"cuda\", host=\"llvm\")})",
     "def f():\n"
     "    T.func_attr({\"tirx.noalias\": True, \"target\": \"cuda\"})"},
};

TEST_EACH(signatures_in_every_dialect, COUNT_OF(signatures))
{
    Ctx cx = {0};
    const Func *func = parse_text(&cx, signatures[_i].given, NULL);
    verify(&cx, func, FORM_BLOCK);
    ck_assert_str_eq(print_func(&cx, func),
                     format_text(&cx, "@T.prim_func(s_tir=True)\n%s\n    T.evaluate(0)\n", signatures[_i].expected));
    check_round_trip(&cx, func);
    ctx_release(&cx);
}

static const Row bad_files[] = {
    {"", "0:0: the source has no function"},
    {"def f(): pass", "0:0: the source has no function"},
    {"@T.prim_func\n"
     "def f(A): pass",
     "2:7: the parameter 'A' needs a type"},
    {"@T.prim_func\n"
     "def f(a: T.handle): pass",
     "2:7: the parameter 'a' is a T.handle that no"},
    {"@T.prim_func\n"
     "def f(a: T.int32, a: T.int32): pass",
     "2:19: two parameters are named 'a'"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer((\"n * 2\",))): pass",
     "2:1: the arguments do not determine 'n'"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer(4, scope=\"shared\")): pass",
     "2:10: the parameter 'A' must be in global memory"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer(4, elem_offset=2)): pass",
     "2:10: 'A' declares an elem_offset of 2"},
    {"@T.prim_func\n"
     "def f():\n"
     "\tif 1:\n"
     "\t\tpass\n"
     "        pass",
     "5:9: this indentation mixes tabs and spaces"},
    {"@T.prim_func\n"
     "def f(gr\xF6sse: T.int32): pass",
     "2:7: this is not UTF-8 text"},
    {"@T.prim_func\n"
     "def f():\n"
     " with T.sblock('\\udc80'): pass",
     "3:16: this is not UTF-8 text"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer(4, 'int%d' % 8)): pass",
     "2:30: building a string or a list is Python metaprogramming"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer((4,) * 2)): pass",
     "2:24: building a string or a list is Python metaprogramming"},
    {"@T.prim_func\n"
     "def f(A: T.Buffer(4, 'int{}'.format(8))): pass",
     "2:22: a method of a string, a list or a dictionary is Python metaprogramming"},
    {"@T.prim_func\n"
     "def f():\n"
     " for i, n in enumerate([1, 2]): pass",
     "3:14: 'enumerate' is Python metaprogramming"},
    {"N = size()\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(N)): pass",
     "3:19: 'N' gets its value from Python code (line 1)"},
    {"N = 1\n"
     "if big: N = 2\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(N)): pass",
     "4:19: 'N' gets its value from Python code (line 2)"},
    {"N = 1\n"
     "N += 1\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(N)): pass",
     "4:19: 'N' gets its value from Python code (line 2)"},
    {"N = [1]\n"
     "N.append(2)\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(N)): pass",
     "4:19: 'N' gets its value from Python code (line 2)"},
    {"N = 1; N += 1; M = N\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(M)): pass",
     "3:19: 'M' gets its value from Python code (line 1)"},
    {"S = [1]; S.append(2)\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(S)): pass",
     "3:19: 'S' gets its value from Python code (line 1)"},
    {"def grow():\n"
     " global N\n"
     " N = 2\n"
     "N = 1\n"
     "grow()\n"
     "@T.prim_func\n"
     "def f(A: T.Buffer(N)): pass",
     "7:19: 'N' gets its value from Python code (line 2)"},
    {"def make():\n"
     " N = 1\n"
     " def grow():\n"
     "  nonlocal N\n"
     "  N = 2\n"
     " grow()\n"
     " @T.prim_func\n"
     " def f(A: T.Buffer(N)): pass",
     "8:20: 'N' gets its value from Python code (line 4)"},
    {"N = 1\n"
     "for N in sizes:\n"
     " @T.prim_func\n"
     " def f(A: T.Buffer(N)): pass",
     "4:20: 'N' gets its value from Python code (line 2)"},
    {"N = 1\n"
     "def make(N):\n"
     " @T.prim_func\n"
     " def f(A: T.Buffer(N)): pass",
     "4:20: 'N' gets its value from Python code (line 2)"},
    {"N = 1\n"
     "def make():\n"
     " @T.prim_func\n"
     " def f(A: T.Buffer(N)): pass\n"
     "make()\n"
     "N = 2",
     "4:20: 'N' gets its value from Python code (line 6)"},
};

TEST_EACH(bad_files_are_named, COUNT_OF(bad_files))
{
    Ctx cx = {0};
    check_starts_with(error_of(&cx, bytes_of(bad_files[_i].given), NULL, FORM_BLOCK), bad_files[_i].expected);
    ctx_release(&cx);
}

TEST(other_encodings_are_named)
{
    Ctx cx = {0};
    check_starts_with(error_of(&cx, (Bytes){"\xFF\xFE@\0T\0", 6}, NULL, FORM_BLOCK), "1:1: the source is UTF-16");
    check_starts_with(error_of(&cx, (Bytes){"\0@\0T", 4}, NULL, FORM_BLOCK), "1:1: the source is UTF-16");
    check_starts_with(error_of(&cx, (Bytes){"ELF\0", 4}, NULL, FORM_BLOCK), "1:1: the source holds NUL bytes");
    ctx_release(&cx);
}

TEST(functions_are_picked_by_path)
{
    Ctx cx = {0};
    const char *source = "@T.prim_func\n"
                         "def main(): pass\n"
                         "def test():\n"
                         " @I.ir_module\n"
                         " class Before:\n"
                         "  @T.prim_func\n"
                         "  def main(): pass\n"
                         "  @T.prim_func\n"
                         "  def step(): pass\n"
                         " @T.prim_func\n"
                         " def step(): pass\n"
                         " @T.prim_func\n"
                         " def step(): pass\n";
    const char *const paths[] = {"main", "test.Before.main", "test.Before.step", "test.step:11", "test.step:13"};
    const int lines[] = {2, 7, 9, 11, 13};
    Names names = list_functions(&cx, bytes_of(source));
    ck_assert_int_eq(names.count, COUNT_OF(paths));
    for (int i = 0; i < COUNT_OF(paths); i++) {
        ck_assert_str_eq(names.at[i], paths[i]);
        ck_assert_int_eq(parse_text(&cx, source, paths[i])->loc.line, lines[i]);
    }
    ck_assert_int_eq(parse_text(&cx, source, "Before.step")->loc.line, 9);
    ck_assert_str_eq(error_of(&cx, bytes_of(source), "step", FORM_BLOCK),
                     "0:0: 3 functions are named 'step'; pick one of test.Before.step, test.step:11, test.step:13");
    check_starts_with(error_of(&cx, bytes_of(source), "ain", FORM_BLOCK),
                      "0:0: no function is named 'ain'; the source has main, test.");
    check_starts_with(error_of(&cx, bytes_of(source), NULL, FORM_BLOCK),
                      "0:0: the source has 5 functions; pick one of main, ");
    ctx_release(&cx);
}
