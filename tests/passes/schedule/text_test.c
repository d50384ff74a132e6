/* Traces as people save them. */
#include "session.h"

#include <string.h>

#define LOOPS "i, j, k = sch.get_loops(\"C\")"
#define SPLIT "a, b = sch.split(i, [None, 4])"
#define BIND "sch.bind(b, \"threadIdx.x\")"
#define STEPS(indent, end) indent LOOPS end indent SPLIT end indent BIND

static const char *const as_saved[] = {
    "def apply_trace(sch):\r\n" STEPS("  ", "\r\n") "\r\n",
    "\xEF\xBB\xBF"
    "def apply_trace(sch):\n" STEPS("\t", "\n"),
    "    def apply_trace(sch):\r" STEPS("        ", "\r"),
    STEPS("   ", "  # größe\n"),
    "def apply_trace(sch):\n" STEPS(" ", "\n") "\n return sch\n\n# the end",
    "'''A docstring.'''\n"
    "from tvm import s_tir\n"
    "WIDTH: int = 2 * 2\n"
    "AXIS = 'threadIdx' '.x'\n"
    "def tile(\n"
    "    s: s_tir.Schedule,\n"
    ") -> None:\n"
    "    \"\"\"Another\n"
    "one.\"\"\"\n"
    "    行, _, _ = \\\n"
    "s.get_loops('C')\n"
    "    _, größe = s.split(\n"
    "        loop=行,\n"
    "        factors=[None, tx.int64(WIDTH)],\n"
    "    )\n"
    "    s.bind(größe, AXIS)\n"
    "    return\n",
};

static Session *start_matmul(void)
{
    return start_file_session(KERNELS "varied.py", "matmul_epilogue", 0);
}

TEST_EACH(traces_as_people_save_them, COUNT_OF(as_saved))
{
    Session *session = start_matmul();
    take_lines(session, as_saved[_i]);
    ck_assert_str_eq(session->trace->steps.at, "  l0, l1, l2 = sch.get_loops(block=\"C\")\n"
                                               "  l3, l4 = sch.split(loop=l0, factors=[None, 4])\n"
                                               "  sch.bind(loop=l4, thread_axis=\"threadIdx.x\")\n");
}

static const struct {
    const char *text, *reason;
} bad_traces[] = {
    {"\xFF\xFEs", "the trace is UTF-16"},
    {"for i in sch.get_loops('C'): sch.unroll(i)", "this 'for' is Python metaprogramming"},
    {"def f(sch):\n if 1:\n  pass", "this 'if' is Python metaprogramming"},
    {"def f(sch):\n def g(): pass", "this 'def' is Python metaprogramming"},
    {"def f(sch): pass", "go on the lines below its def"},
    {"def f(s):\n sch.get_loops('C')", "only calls of s,"},
    {"def f(sch):\n return\n sch.get_loops('C')", "nothing but sch may follow"},
    /* Python would split by 2. */
    {"N = 4\ndef f(sch):\n sch.split(sch.get_loops('C')[0], [None, N])\nN = 2", "outside the trace's function"},
};

TEST_EACH(bad_traces_are_named, COUNT_OF(bad_traces))
{
    const char *reason = try_lines(start_matmul(), "%s", bad_traces[_i].text);
    ck_assert_msg(reason && strstr(reason, bad_traces[_i].reason), "it gave: %s", reason ? reason : "no error");
}
