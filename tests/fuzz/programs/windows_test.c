/* Hand-scheduled loops that fill and read windows of a buffer under guards. A round may read what an earlier one left,
 * and then the buffer must outlive it. */
#include "judge.h"

#include "support/test.h"

enum { KERNELS = 1200, ELEMENTS = 2 * 3 * 2 * 4 * 4 * 2 };

/* `j` and `k` count rounds, and `t` and `u` the iterations of one part, which all reach different elements. */
typedef struct {
    const char *before_thread, *after_thread;
} Element;

static Element any_element(Ctx *cx, Dice *dice)
{
    const char *row = PICK(dice, const char *, "0", "0", "0", "u", "k % 2", "j", "k");
    const char *round = PICK(dice, const char *, "k", "k", "k", "k // 2", "k % 2", "(3 - k)", "(j * 4 + k) // 3");
    int step = PICK(dice, int, 0, 1, 2, 3, 4, 8), outer_step = PICK(dice, int, 0, 0, 1, 4, 16), shift = roll(dice, 3);
    const char *own = PICK(dice, const char *, "* 2 + u", "+ u * 4", "* -2 - u + 7");
    return (Element){format_text(cx, "S[%s, (%s * %d + j * %d + %d +", row, round, step, outer_step, shift),
                     format_text(cx, "%s) %% %d]", own, PICK(dice, int, 64, 64, 64, 8, 12))};
}

static const char *any_guard(Ctx *cx, Dice *dice)
{
    const char *test =
        PICK(dice, const char *, "t <", "t + u <", "t * 2 + u >=", "k <", "k == 0 or t >=", "j * 4 + k <",
             "k * 8 + t * 2 + u < 5 *", "k * 2 + t * 2 + u < 4 +", "k + t < n -", "(t + k) % 2 <", "k >=");
    if (roll(dice, 2))
        return PICK(dice, const char *, "True", "True", "t >= k", "j >= 1", "(j + k) % 2 == 0");
    return format_text(cx, "%s %d", test, 1 + roll(dice, 4));
}

static const char *any_kernel(Ctx *cx, Dice *dice)
{
    const char *scope = PICK(dice, const char *, "shared", "shared", "local", "global");
    Element filled = any_element(cx, dice);
    int parts = PICK(dice, int, 2, 2, 3), lag = parts == 2 ? roll(dice, 3) : 0;
    Text text = {0};
    text_printf(
        cx, &text,
        "@T.prim_func\ndef f(A: T.Buffer((2, 3, 2, 4, 4, 2), 'int32'), B: T.Buffer((2, 3, 2, 4, 4, 2), 'int32'), n: "
        "T.int32):\n"
        " for b in T.thread_binding(2, thread='blockIdx.x'):\n  S = T.alloc_buffer((4, 64), 'int32', scope='%s')\n"
        "  for j in range(%d):\n",
        scope, 1 + roll(dice, 2));
    text_printf(cx, &text, "   for k in T.serial(%d, annotations={%s}):\n", 2 + roll(dice, 3),
                lag ? format_text(cx, "'software_pipeline_stage': [0, %d], 'software_pipeline_order': [0, 1]", lag)
                    : "");
    for (int part = 0; part < parts; part++) {
        bool writes = part == 0 || (part == 2 && roll(dice, 2));
        text_printf(cx, &text,
                    *scope == 'l' ? "    for t in range(%d):\n"
                                  : "    for t in T.thread_binding(%d, thread='threadIdx.x'):\n",
                    PICK(dice, int, 4, 4, 4, 3));
        text_printf(cx, &text, "     for u in range(%s):\n",
                    PICK(dice, const char *, "2", "2", "2", "1", "T.min(k + 1, 2)", "2 - k % 2"));
        text_printf(cx, &text, "      if %s:\n", any_guard(cx, dice));
        Element form = part == 0 || roll(dice, 4) ? filled : any_element(cx, dice);
        const char *element =
            format_text(cx, "%s %s %s", form.before_thread,
                        writes ? "t" : PICK(dice, const char *, "t", "t", "(3 - t)", "t // 2"), form.after_thread);
        if (writes)
            text_printf(cx, &text, "       %s = A[b, %d, j, k, t, u]\n", element, part);
        else
            text_printf(cx, &text, "       B[b, %d, j, k, t, u] = %s\n", part, element);
    }
    return text.at;
}

typedef struct {
    Dice dice;
    int passed;
} Tally;

/* Most read what they never wrote, and are invalid. */
static void judge_kernel(Ctx *cx, void *data)
{
    Tally *tally = data;
    Case c = parse_case(cx, format_text(cx, "# target sm_80\n# set n int32 +0 5\n%s", any_kernel(cx, &tally->dice)));
    Data input = {"A", .type = TYPE(I32)};
    for (int i = 0; i < ELEMENTS; i++)
        PUSH(cx, &input.values, (Value){.integer = i + 1});
    PUSH(cx, &c.inputs, input);
    Judgement judgement = judge_case(cx, &c);
    ck_assert_msg(judgement.outcome == PASSED || judgement.outcome == INVALID, "%s\n%s", judgement.cause, c.source);
    tally->passed += judgement.outcome == PASSED;
}

TEST(windows_keep_what_later_rounds_read)
{
    Tally tally = {.dice = dice_for(0)};
    int count = episodes(KERNELS);
    for (int i = 0; i < count; i++) {
        Ctx cx = {0};
        ck_assert_msg(protect(&cx, judge_kernel, &tally), "%s", cx.error);
        ctx_release(&cx);
    }
    ck_assert_int_gt(tally.passed, count / 20);
}
