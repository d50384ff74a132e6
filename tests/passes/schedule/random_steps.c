#include "random_steps.h"

/* A step is about to be written. In the trace, `b` is its block, `l` that block's loops, and `m` some block's loops. */
typedef struct {
    Session *session;
    Dice *dice;
    int loops, other_loops;
} Stage;

static int any_loop(const Stage *stage)
{
    return roll(stage->dice, stage->loops ? stage->loops : 1);
}

static const char *any_scope(Dice *dice)
{
    return PICK(dice, const char *, "local", "shared", "global");
}

static const char *any_axis(Dice *dice)
{
    return PICK(dice, const char *, "blockIdx.x", "blockIdx.y", "threadIdx.x", "threadIdx.x", "threadIdx.y",
                "vthread.x");
}

static const char *any_buffer(Dice *dice)
{
    return PICK(dice, const char *, "('write', 0)", "('read', 0)", "('read', 1)");
}

static const char *any_map(Ctx *cx, Dice *dice, int rank)
{
    Text params = {0}, results = {0};
    text_printf(cx, &params, "lambda");
    for (int i = 0; i < rank; i++)
        text_printf(cx, &params, " x%d,", i);
    text_printf(cx, &results, "(");
    int shift = roll(dice, 2), odd = roll(dice, rank ? rank : 1), factor = 2 + roll(dice, 3);
    for (int i = 0; i < rank; i++) {
        int own = (i + shift) % rank, next = (own + 1) % rank;
        switch (i == odd ? roll(dice, 7) : -1) {
        case 0: text_printf(cx, &results, "x%d // %d, x%d %% %d,", own, factor, own, factor); break;
        case 1:
            text_printf(cx, &results, "x%d * %d + x%d,", own, 2 * factor, next);
            i++;
            break;
        case 2: text_printf(cx, &results, "%d - x%d,", factor + 3, own); break;
        case 3: text_printf(cx, &results, "x%d + x%d,", own, next); break;
        case 4: text_printf(cx, &results, "0, x%d %% %d,", own, 2 * factor); break;
        default: text_printf(cx, &results, "x%d,", own);
        }
    }
    return format_text(cx, "%s: %s)", params.at, results.at);
}

static const char *loop_step(const Stage *stage)
{
    Session *s = stage->session;
    Dice *dice = stage->dice;
    int first = any_loop(stage), second = any_loop(stage), factor = 1 + roll(dice, 5);
    switch (roll(dice, 12)) {
    case 0: return try_lines(s, "sch.split(l[%d], [None, %d])", first, factor);
    case 1: return try_lines(s, "sch.split(l[%d], [%d, None, %d])", first, factor, 1 + second % 2);
    case 2: return try_lines(s, "sch.split(l[%d], sch.sample_perfect_tile(l[%d], 2))", first, first);
    case 3:
    case 4: return try_lines(s, "sch.fuse(l[%d], l[%d])", first, first + 1);
    case 5:
    case 6: return try_lines(s, "sch.reorder(l[%d], l[%d])", first, second);
    case 7:
    case 8: return try_lines(s, "sch.bind(l[%d], '%s')", first, any_axis(dice));
    case 9: return try_lines(s, "sch.vectorize(l[-1])");
    case 10: return try_lines(s, "sch.unroll(l[%d])", first);
    default: return try_lines(s, "sch.add_unit_loop(%s)", factor % 2 ? "b" : "l[0]");
    }
}

static const char *placement_step(const Stage *stage)
{
    Session *s = stage->session;
    Dice *dice = stage->dice;
    int loop = roll(dice, stage->other_loops ? stage->other_loops : 1), index = -1 - roll(dice, 2);
    const char *keeps = roll(dice, 2) ? "True" : "False";
    int choice = roll(dice, 10);
    if (choice < 2)
        return try_lines(s, "sch.%scompute_inline(b)", choice ? "reverse_" : "");
    return try_lines(s, "sch.%scompute_at(b, m[%d], %s, %d)", choice % 2 ? "reverse_" : "", loop, keeps, index);
}

static const char *stage_step(const Stage *stage)
{
    Session *s = stage->session;
    Dice *dice = stage->dice;
    int loop = any_loop(stage), number = roll(dice, 2);
    const char *scope = any_scope(dice);
    switch (roll(dice, 8)) {
    case 0: return try_lines(s, "sch.cache_read(b, %d, '%s')", number, scope);
    case 1: return try_lines(s, "sch.cache_write(b, 0, '%s')", scope);
    case 2: return try_lines(s, "sch.compute_at(sch.cache_read(b, %d, '%s', [b]), l[%d])", number, scope, loop);
    case 3: return try_lines(s, "sch.reverse_compute_at(sch.cache_write(b, 0, '%s'), l[%d])", scope, loop);
    case 4: return try_lines(s, "sch.reindex(b, %s)", any_buffer(dice));
    case 5: return try_lines(s, "sch.set_scope(b, 0, '%s')", scope);
    case 6: return try_lines(s, "sch.decompose_reduction(b, l[%d])", loop);
    default: return try_lines(s, "sch.rfactor(l[%d], %d)", loop, -number);
    }
}

static const char *layout_step(const Stage *stage)
{
    Session *s = stage->session;
    Dice *dice = stage->dice;
    int rank = 1 + roll(dice, 3), loop = any_loop(stage);
    Text padding = {0};
    for (int i = 0; i < (stage->loops ? stage->loops : 1); i++)
        text_printf(&s->cx, &padding, "%d,", PICK(dice, int, 1, 1, 3, 4));
    const char *buffer = any_buffer(dice);
    switch (roll(dice, 7)) {
    case 0: return try_lines(s, "sch.transform_layout(b, %s, %s)", buffer, any_map(&s->cx, dice, rank));
    case 1: return try_lines(s, "sch.transform_block_layout(b, %s)", any_map(&s->cx, dice, stage->loops));
    case 2: return try_lines(s, "sch.pad_einsum(b, [%s])", padding.at);
    case 3: return try_lines(s, "sch.blockize(l[%d])", loop);
    case 4: return try_lines(s, "sch.storage_align(b, 0, 0, 4, %d)", rank);
    case 5: return try_lines(s, "sch.tensorize(sch.tile_with_intrinsic(b, 'sdot4'), 'sdot4')");
    default:
        return try_lines(s, "sch.split(l[%d], [None, sch.sample_categorical([2, 3, 4], [0.5, 0.25, 0.25])])", loop);
    }
}

/* These leave the evaluator's result alone, but not the lowering. */
static const char *annotation_step(const Stage *stage)
{
    Session *s = stage->session;
    int loop = any_loop(stage), number = 1 + roll(stage->dice, 2);
    switch (roll(stage->dice, 4)) {
    case 0: return try_lines(s, "sch.annotate(b, 'meta_schedule.cooperative_fetch', %d)", number);
    case 1: return try_lines(s, "sch.annotate(b, 'double_buffer_scope', 0)");
    case 2:
        return try_lines(s,
                         "sch.annotate(l[%d], 'software_pipeline_stage', [0, %d]); sch.annotate(l[%d], "
                         "'software_pipeline_order', [0, 1])",
                         loop, number, loop);
    default: return try_lines(s, "sch.annotate(l[%d], 'pragma_auto_unroll_max_step', 16)", loop);
    }
}

/* A copy into shared memory that threads do together. */
static const char *fetch_step(const Stage *stage)
{
    Dice *dice = stage->dice;
    int operand = roll(dice, 2), loop = any_loop(stage), threads = 1 + roll(dice, 4);
    return try_lines(
        stage->session,
        "_, t = sch.split(l[0], [None, %d]); sch.bind(t, 'threadIdx.x'); f = sch.cache_read(b, %d, 'shared', [b])\n"
        "sch.compute_at(f, sch.get_loops(b)[%d], True)\n"
        "sch.bind(sch.split(sch.get_loops(f)[-1], [None, %d])[1], 'threadIdx.x')",
        threads, operand, loop, threads);
}

static const char *rare_step(const Stage *stage)
{
    return (roll(stage->dice, 2) ? fetch_step : annotation_step)(stage);
}

/* Names a random block, now and then one inside another, and its loops, whose number it gives. */
static int pick_block(Stage *stage, const char *loops_name)
{
    Schedule *sch = stage->session->trace->sch;
    Block block = ROOT_BLOCK;
    take_lines(stage->session, "b = sch.get_sblock('root')");
    for (Blocks inside = sch_blocks_in_block(sch, block); inside.count && (!block.id || roll(stage->dice, 2));
         inside = sch_blocks_in_block(sch, block)) {
        int position = roll(stage->dice, inside.count);
        block = inside.at[position];
        ck_assert_ptr_null(try_lines(stage->session, "b = sch.get_child_blocks(b)[%d]", position));
    }
    ck_assert_ptr_null(try_lines(stage->session, "%s = sch.get_loops(b)", loops_name));
    return sch_get_loops(sch, block).count;
}

static Stage any_stage(Session *session, Dice *dice)
{
    Stage stage = {session, .dice = dice};
    stage.other_loops = pick_block(&stage, "m");
    stage.loops = pick_block(&stage, "l");
    return stage;
}

void insist_on_random_step(Session *session, Dice *dice)
{
    enum { TRIES = 6 };
    const char *(*const kinds[])(const Stage *) = {loop_step,  placement_step, placement_step,
                                                   stage_step, stage_step,     layout_step};
    int kind = roll(dice, COUNT_OF(kinds));
    for (int i = 0; i < TRIES; i++) {
        Stage stage = any_stage(session, dice);
        if (!kinds[kind](&stage))
            return;
    }
}

void try_random_step(Session *session, Dice *dice)
{
    Stage stage = any_stage(session, dice);
    const char *(*const kinds[])(const Stage *) = {loop_step,  loop_step,   placement_step, placement_step, stage_step,
                                                   stage_step, layout_step, layout_step,    loop_step,      rare_step};
    kinds[roll(dice, COUNT_OF(kinds))](&stage);
}
