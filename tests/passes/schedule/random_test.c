/* Random steps on varied functions. TIRC_EPISODES sets how many schedules of each function are tried. */
#include "random_steps.h"

#include "ir/script/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { FUNCTIONS = 16, STEPS = 25, EPISODES = 10 };

typedef struct {
    int steps, taken, judged, launched;
} Tally;

static void take_random_step(Session *session, Dice *dice, Tally *tally)
{
    Stmt before = session->trace->sch->draft.body;
    try_random_step(session, dice);
    tally->steps++;
    if (session->trace->sch->draft.body != before) {
        tally->taken++;
        tally->judged += expect_same_result(session);
    }
}

/* Gives the blocks that have no threads yet some. */
static void bind_the_rest(Session *session, Dice *dice)
{
    Blocks blocks = sch_blocks_in_block(session->trace->sch, ROOT_BLOCK);
    for (int i = 0; i < blocks.count; i++)
        try_lines(session, "sch.bind(sch.get_loops(sch.get_child_blocks('root')[%d])[0], '%s')", i,
                  roll(dice, 2) ? "blockIdx.x" : "threadIdx.x");
}

TEST_EACH(random_steps_are_refused_or_keep_the_result, FUNCTIONS)
{
    Ctx cx = {0};
    char *source = read_text(KERNELS "varied.py");
    Names names = list_functions(&cx, (Bytes){source, strlen(source)});
    ck_assert_int_eq(names.count, FUNCTIONS);
    long episode_count = episodes(EPISODES);
    Dice dice = dice_for(_i << 24);
    Tally tally = {0};
    for (long episode = 0; episode < episode_count; episode++) {
        Session *session = start_session(source, names.at[_i], dice.state);
        for (int steps = 1 + roll(&dice, 2 * STEPS); steps > 0; steps--)
            take_random_step(session, &dice, &tally);
        bind_the_rest(session, &dice);
        expect_same_result(session);
        expect_trace_replays(session);
        tally.launched += !expect_correct_or_refused(session, warp_kinds[episode % 3]);
    }
    if (episode_count != EPISODES)
        printf("%s: %d steps, %d taken, %d judged; %d launched\n", names.at[_i], tally.steps, tally.taken, tally.judged,
               tally.launched);
    ck_assert_int_gt(tally.judged, tally.steps / 10);
    ck_assert_int_gt(tally.launched, 0);
    free(source);
    ctx_release(&cx);
}
