#include "scripts.h"

static const Row statements[] = {
    {"\"\"\"A docstring.\"\"\"\n"
     "pass",
     "T.evaluate(0)"},
    {"T.assume(n > 0); T.evaluate(0)", "T.evaluate(0)"},
    {"A[0] = 1; I[1] += 2.5", "A[0] = T.float32(1.0)\n"
                              "I[1] = T.Cast(\"int32\", T.Cast(\"float32\", I[1]) + T.float32(2.5))"},
    {"for i in T.serial(0, 4):\n"
     "  for j in range(n):\n"
     "   for k in range(j): I[i] = k",
     "for i, j in T.grid(4, n):\n"
     "    for k in range(j):\n"
     "        I[i] = k"},
    {"for i in range(w * 4, (w + 1) * 4): I[i] = 0", "for i in range(w * 4, w * 4 + 4):\n"
                                                     "    I[i] = 0"},
    {"for i in range(1, 10, 4): I[i] = 0", "for i in range(3):\n"
                                           "    I[1 + i * 4] = 0"},
    {"for i in range(9, -1, -3): I[i] = 0", "for i in range(4):\n"
                                            "    I[9 + i * -3] = 0"},
    {"for i in T.serial(n, step=2): I[i] = 0", "for i in range((n + 1) // 2):\n"
                                               "    I[i * 2] = 0"},
    {"for i in range(5, 2): I[i] = 0", "for i in range(5, 5):\n"
                                       "    I[i] = 0"},
    {"for i in T.unroll(2, annotations={\"tirx.a\": [1, [True, \"b\"]], \"c\": []}):\n"
     "    I[i] = 0",
     NULL},
    {"for i in T.thread_binding(4, \"vthread\"):\n"
     " for j in T.thread_binding(0, 2, \"cthread\"): I[i] = j",
     "for i in T.thread_binding(4, thread=\"vthread.x\"):\n"
     "    for j in T.thread_binding(2, thread=\"vthread.y\"):\n"
     "        I[i] = j"},
    {"b = T.launch_thread(\"blockIdx.x\", w)\n"
     "t = T.env_thread(\"threadIdx.y\")\n"
     "with T.launch_thread(t, 2): I[b] = t\n"
     "T.launch_thread(t, 2)\n"
     "T.tvm_storage_sync(\"shared\")",
     "for b in T.thread_binding(w, thread=\"blockIdx.x\"):\n"
     "    for t in T.thread_binding(2, thread=\"threadIdx.y\"):\n"
     "        I[b] = t\n"
     "    for t in T.thread_binding(2, thread=\"threadIdx.y\"):\n"
     "        T.tvm_storage_sync(\"shared\")"},
    {"t = T.int32()\n"
     "T.attr(T.iter_var(t, None, \"ThreadIndex\", \"threadIdx.x\"), \"thread_extent\", 8)\n"
     "I[t] = 0",
     "for t in T.thread_binding(8, thread=\"threadIdx.x\"):\n"
     "    I[t] = 0"},
    {"with T.attr(0, \"pragma_auto_unroll_max_step\", 16):\n"
     " for i, j in T.grid(2, 3): I[i] = j",
     "for i in T.serial(2, annotations={\"pragma_auto_unroll_max_step\": 16}):\n"
     "    for j in range(3):\n"
     "        I[i] = j"},
    {"if n < 0:\n"
     "    I[0] = 0\n"
     "elif n == 0:\n"
     "    I[0] = 1\n"
     "else:\n"
     "    I[0] = 2",
     NULL},
    {"if n: I[0] = 1", "if n != 0:\n"
                       "    I[0] = 1"},
    {"if 1 > 2: nonsense()\n"
     "else: I[0] = 1",
     "I[0] = 1"},
    {"a = n + 1\n"
     "b: T.int64 = 2\n"
     "c: T.let = A[a]\n"
     "d = T.bind(c)\n"
     "A[b] = d",
     "a: T.let[T.int32] = n + 1\n"
     "b: T.let[T.int64] = 2\n"
     "c: T.let[T.float32] = A[a]\n"
     "d: T.let[T.float32] = c\n"
     "A[b] = d"},
    {"size = 4\n"
     "row = T.meta_var(n * size)\n"
     "I[row] = size",
     "I[n * 4] = 4"},
    {"i = 0\n"
     "while i < n:\n"
     " i += 1\n"
     "I[0] = i",
     "i = T.alloc_buffer((), \"int32\", scope=\"local\")\n"
     "i[()] = 0\n"
     "while i[()] < n:\n"
     "    i[()] = i[()] + 1\n"
     "I[0] = i[()]"},
    {"a = n + 1\n"
     "for a in range(2): I[a] = 0",
     "a: T.let[T.int32] = n + 1\n"
     "for a_1 in range(2):\n"
     "    I[a_1] = 0"},
    {"a = n\na += 1\nwith T.sblock('b'):\n a = T.axis.S(2, 1)\n I[a] = 0",
     "a = T.alloc_buffer((), \"int32\", scope=\"local\")\na[()] = n\na[()] = a[()] + 1\n"
     "with T.sblock(\"b\"):\n    a_1 = T.axis.spatial(2, 1)\n    I[a_1] = 0"},
    {"I[0], I[1] = I[1], I[0]", "value: T.let[T.int32] = I[1]\n"
                                "value_1: T.let[T.int32] = I[0]\n"
                                "I[0] = value\n"
                                "I[1] = value_1"},
    {"with T.scope():\n"
     "    a: T.data[T.int32] = n\n"
     "    I[0] = a\n"
     "I[1] = 0",
     NULL},
    {"with T.block(\"root\"):\n"
     " T.reads()\n"
     " B = T.alloc_buffer([2], dtype=\"int8\", scope=\"shared.dyn\")\n"
     " B[0] = 1",
     "B = T.alloc_buffer((2,), \"int8\", scope=\"shared\")\n"
     "B[0] = T.int8(1)"},
    {"for i, k in T.grid(32, 48):\n"
     "    with T.sblock(\"sum\"):\n"
     "        r, c = T.axis.remap(\"SR\", [i, k])\n"
     "        s = T.axis.scan((2, 6), 3)\n"
     "        T.where(i < n)\n"
     "        T.reads(M[r, c:c + 2])\n"
     "        T.writes(A[r])\n"
     "        T.sblock_attr({\"a\": 1})\n"
     "        with T.init():\n"
     "            A[r] = T.float32(0.0)\n"
     "        B = T.sblock_alloc_buffer((2,), \"float32\", scope=\"local\")\n"
     "        A[r] = A[r] + M[r, c]",
     NULL},
    {"for i in range(w):\n"
     " with T.block():\n"
     "  i = T.axis.S(8, i + 1)\n"
     "  T.where(i < 8)\n"
     "  T.reads([A])\n"
     "  I[i] = 0",
     "for i in range(w):\n"
     "    with T.sblock(\"\"):\n"
     "        i_1 = T.axis.spatial(8, i + 1)\n"
     "        T.where(i + 1 < 8)\n"
     "        I[i_1] = 0"},
    {"for i in range(2):\n"
     " B = T.sblock_alloc_buffer(1)\n"
     " C = T.alloc_buffer(1)\n"
     " B[0] = C[0]",
     "B = T.alloc_buffer((1,), \"float32\")\n"
     "for i in range(2):\n"
     "    C = T.alloc_buffer((1,), \"float32\")\n"
     "    B[0] = C[0]"},
    {"for k in T.tile.ring(8):\n"
     "    with T.tile.stage(group=\"block\", annotations={\"lag\": [0]}):\n"
     "        with T.tile.async_copy(group=\"block\"):\n"
     "            with T.tile.copy(group=\"warp\"):\n"
     "                A[k] = x",
     NULL},
    {"t = T.launch_thread(\"threadIdx.x\", 32)\n"
     "with T.attr(T.comm_reducer(lambda a, b: T.max(a, b), [-1]), \"reduce_scope\", T.reinterpret(\"handle\", "
     "T.uint64(0))):\n"
     " T.evaluate(T.tvm_thread_allreduce(T.uint32(1), A[t], t < n, M[0, t], t, dtype=\"handle\"))",
     "for t in T.thread_binding(32, thread=\"threadIdx.x\"):\n"
     "    partial = T.alloc_buffer((), \"float32\", scope=\"local\")\n"
     "    partial[()] = T.if_then_else(t < n, A[t], T.float32(-1.0))\n"
     "    T.tile.reduce(lambda a, b: T.max(a, b), [partial], over=[t])\n"
     "    M[0, t] = partial[()]"},
};

TEST_EACH(statements_mean, COUNT_OF(statements))
{
    check_body(statements[_i], FORM_BLOCK);
}

static const Row mistakes[] = {
    {"A[0] = y", "3:9: 'y' is not defined"},
    {"if n < 0: a = x\n"
     "A[0] = a",
     "4:9: 'a' is not defined"},
    {"if True: a = x\n"
     "for i in range(4): a = a + A[i]\n"
     "A[0] = a",
     "4:21: 'a' is first assigned inside an `if`"},
    {"I[0] = n / 2", "3:11: '/' between integers"},
    {"I[0] = 1 // 0", "3:11: division by zero"},
    {"A[0] = 1.5 % 0", "3:13: division by zero"},
    {"I[0] = T.uint64(w) > -1", "3:21: a uint64 cannot be compared with a negative number"},
    {"I[0] = 2 ** 70", "3:11: this constant does not fit"},
    {"I[0] = 3 << 62", "3:11: this constant does not fit"},
    {"I[0] = T.int8(200)", "3:9: 200 does not fit in int8"},
    {"I[0] = 99999999999999999999", "3:9: '99999999999999999999' does not fit"},
    {"A[0] = 1.5f", "3:9: '1.5f' is not a number"},
    {"I[0] = 010", "3:9: '010' has a leading zero"},
    {"M[0] = 1", "3:2: 'M' has 2 dimensions, but is given 1 index"},
    {"A[x] = 1", "3:2: expected an integer index"},
    {"A[0] = M", "3:2: expected a value, not the buffer 'M'"},
    {"A[0] = T.exp(x, x)", "3:9: T.exp takes 1 argument, not 2"},
    {"A[0] = T.Cast(\"int4\", x)", "3:9: the type \"int4\" is not supported"},
    {"A[0] = T.frobnicate(x)", "3:9: T.frobnicate is not supported"},
    {"T.ptx.cp.async_.wait_group(0)", "3:2: T.ptx.cp.async_.wait_group is a raw intrinsic"},
    {"A[0] = T.call_extern(\"float32\", \"expf\", x)", "3:9: T.call_extern of \"expf\" is not supported"},
    {"I[0] = T.call_llvm_pure_intrin(\"int32\", 4217, n)", "3:9: an intrinsic's number"},
    {"B = T.alloc_buffer(4, scope=\"warp\")", "3:6: the scope \"warp\" is not supported"},
    {"B = T.alloc_buffer(4, scop=\"local\")", "3:24: T.alloc_buffer has no argument 'scop'"},
    {"B = T.alloc_buffer(4, shape=4)", "3:24: T.alloc_buffer is given 'shape' twice"},
    {"B = T.alloc_buffer()", "3:6: T.alloc_buffer needs its argument 'shape'"},
    {"for i in T.thread_binding(4, \"threadIdx.w\"): pass", "3:11: \"threadIdx.w\" is not a thread axis"},
    {"for i in range(x): pass", "3:11: expected an integer"},
    {"for i in range(0, 4, 0): pass", "3:11: a loop's step cannot be 0"},
    {"for i, j in T.grid(2, 3, 4): pass", "3:6: 2 names are given 3 values"},
    {"for i in [1, 2]: pass", "3:11: a loop runs over range"},
    {"for i in range(2): i += 1", "3:21: 'i' cannot be changed"},
    {"a: T.let = x\n"
     "a = x",
     "3:2: 'a' is a T.let, but is assigned again"},
    {"total = 0\ntotal += x", "4:2: 'total' is int32 from its first value"},
    {"a = range(2)", "3:6: range can only stand after 'for"},
    {"T.sblock(\"b\")", "3:2: T.sblock can only stand after 'with'"},
    {"v = T.axis.S(2, 0)", "3:6: T.axis.S belongs directly inside a T.sblock"},
    {"with T.sblock():\n"
     " v = T.axis.remap(\"S\", [n])",
     "4:7: T.axis.remap takes variables of loops"},
    {"A[0] == 1", "3:2: this expression has no effect"},
    {"T.attr(0, \"mystery\", 1)", "3:2: T.attr with the key \"mystery\""},
    {"T.tvm_thread_allreduce(1, x, True, A[0])", "3:2: T.tvm_thread_allreduce needs a T.attr"},
    {"while n > 0: break", "3:15: 'break' is not supported"},
    {"A[0] = (x\n"
     "A[1] = x",
     "4:2: expected ',' or ')' to close the bracket of line 3"},
    {"for i in range(2)\n"
     " pass",
     "3:19: expected ':' before the end"},
    {"if n:\n"
     "pass",
     "3:7: expected an indented block"},
    {"if n:\n"
     "   pass\n"
     " pass",
     "5:3: this line's indentation matches no block"},
    {"T.func_attr({\"a: 1})", "3:15: this string is never closed"},
    {"A[0] = x − 1", "3:11: a typographic character"},
    {"A[0] = T.max(*[x, x])", "3:15: unpacking with * is Python metaprogramming"},
    {"a = [i for i in range(2)]", "3:9: a comprehension is Python metaprogramming"},
    {"with T.sblock(f\"b{n}\"): pass", "3:16: an f-string is Python metaprogramming"},
    {"def g(): pass", "3:2: a definition inside a kernel is Python metaprogramming"},
};

TEST_EACH(mistakes_are_named, COUNT_OF(mistakes))
{
    check_refused(mistakes[_i], FORM_BLOCK);
}
