/* Traces that put every block on threads much as a person would, with random steps in between. */
#include "program.h"

#include "../../passes/schedule/random_steps.h"
#include "ir/walk.h"
#include "passes/schedule/tree.h"

#include <string.h>

/* The block that is being scheduled is `b` in the trace. */
typedef struct {
    Program *p;
    Session *session;
    Block block;
    int spatial, reduced; /* its loops of each kind */
    bool is_guarded;      /* a split may not have divided */
} Subject;

#define STEP(subject, ...) (try_lines((subject)->session, __VA_ARGS__) == NULL)

static Schedule *schedule_of(const Subject *s)
{
    return s->session->trace->sch;
}

static bool is_reduced(Stmt block, Loop loop)
{
    EACH (iter, block->block.iters)
        if (iter->kind == ITER_REDUCE && uses_var(iter->binding, loop))
            return true;
    return false;
}

/* Puts the spatial loops first, and names them all `l`. */
static void sort_loops(Subject *s)
{
    Ctx *cx = s->p->cx;
    Loops loops = sch_get_loops(schedule_of(s), s->block);
    Stmt block = block_place(schedule_of(s), s->block)->stmt;
    Text order[2] = {0};
    s->reduced = 0;
    for (int i = 0; i < loops.count; i++) {
        bool reduces = is_reduced(block, loops.at[i]);
        s->reduced += reduces;
        text_printf(cx, &order[reduces], "l[%d], ", i);
    }
    s->spatial = loops.count - s->reduced;
    (void)STEP(s, "l = sch.get_loops(b)");
    if (s->spatial && s->reduced)
        (void)STEP(s, "sch.reorder(%s%s); l = sch.get_loops(b)", order[0].at, order[1].at);
    if (!s->spatial && STEP(s, "sch.add_unit_loop(%s); l = sch.get_loops(b)", loops.count ? "l[0]" : "b"))
        s->spatial = 1;
}

static bool fuse_range(Subject *s, const char *name, int first, int end)
{
    Text loops = {0};
    for (int i = first; i < end; i++)
        text_printf(s->p->cx, &loops, "l[%d], ", i);
    return end - first > 1 ? STEP(s, "%s = sch.fuse(%s)", name, loops.at) : STEP(s, "%s = l[%d]", name, first);
}

static int any_thread_count(Program *p, bool is_alone)
{
    return is_alone ? PICK(p->dice, int, 4, 32, 64, 128, 2, 3, 5, 8, 16, 24, 33, 48, 96, 100)
                    : PICK(p->dice, int, 2, 1, 3, 4, 5, 8);
}

/* Leaves `grid` naming the innermost loop over blocks, and `own` one whose iterations stay with a thread. */
static bool bind_spatial(Subject *s, const char *thread_axis, int threads)
{
    Program *p = s->p;
    int direct = one_in(p, 2) ? (s->spatial < 3 ? s->spatial - 1 : 2) : 0;
    int first_axis = one_in(p, direct ? 2 : 6);
    for (int i = 0; i < direct; i++)
        (void)STEP(s, "sch.bind(l[%d], 'blockIdx.%c')", i, 'x' + (first_axis + i) % 3);
    int own = PICK(p->dice, int, 1, 1, 2, 4, 4, 8, 3), virtual = one_in(p, 6) ? 2 : 1;
    if (!fuse_range(s, "f", direct, s->spatial) ||
        !STEP(s, "grid, v, t, own = sch.split(f, [None, %d, %d, %d])", virtual, threads, own))
        return false;
    s->is_guarded |= threads > 1;
    (void)STEP(s, "sch.bind(grid, 'blockIdx.%c')", 'x' + (first_axis + direct) % 3);
    if (virtual > 1)
        (void)STEP(s, "sch.bind(v, 'vthread.x')");
    return STEP(s, "sch.bind(t, 'threadIdx.%s')", thread_axis);
}

static void vectorize(Subject *s, const char *loop)
{
    note_trait(s->p, TRAIT_VECTORIZED, STEP(s, "sch.vectorize(%s)", loop));
}

static void reduce_across_threads(Subject *s)
{
    Program *p = s->p;
    bool is_strided = one_in(p, 3);
    int groups = any_thread_count(p, false), lanes = any_thread_count(p, true), own = PICK(p->dice, int, 1, 1, 2, 4);
    if (!fuse_range(s, "k", s->spatial, s->spatial + s->reduced) ||
        !STEP(s, "k0, lane, k1 = sch.split(k, [None, %d, %d])", lanes, own))
        return;
    bind_spatial(s, is_strided ? "x" : "y", groups);
    if (one_in(p, 4) && STEP(s, "r = sch.rfactor(lane, 0)"))
        (void)STEP(s, "sch.reverse_compute_at(b, grid, True); sch.set_scope(r, 0, 'local')");
    if (!STEP(s, "sch.bind(lane, 'threadIdx.%s')", is_strided ? "y" : "x"))
        return;
    Buffer result = sch_nth_buffer(schedule_of(s), s->block, true, 0);
    note_trait(p, TRAIT_PARTIAL_WARP, lanes % 32);
    note_trait(p, TRAIT_STRIDED_LANES, is_strided && groups > 1);
    note_trait(p, TRAIT_SEVERAL_GROUPS, groups > 1);
    note_trait(p, TRAIT_SMALL_TYPE_LANES, element_bytes(result->type) < 4);
}

static bool fetch_to_shared(Subject *s, int operand, const char *loop, int threads)
{
    Program *p = s->p;
    if (!STEP(s, "c = sch.cache_read(b, %d, 'global', [b]); sch.compute_at(c, %s, True); sch.set_scope(c, 0, 'shared')",
              operand, loop))
        return false;
    note_trait(p, TRAIT_GUARDED_BARRIER, s->is_guarded);
    int width = PICK(p->dice, int, 1, 2, 4, 8);
    if (one_in(p, 2))
        (void)STEP(s, "sch.fuse(sch.get_loops(c)[-2], sch.get_loops(c)[-1])");
    if (one_in(p, 2))
        (void)STEP(s, "sch.annotate(c, 'meta_schedule.cooperative_fetch', %d)", width);
    else if (STEP(s, "_, t, w = sch.split(sch.get_loops(c)[-1], [None, %d, %d]); sch.bind(t, 'threadIdx.x')", threads,
                  width))
        vectorize(s, "w");
    if (one_in(p, 4))
        (void)STEP(s, "sch.storage_align(c, 0, 0, 8, %d)", 1 + roll(p->dice, 4));
    if (one_in(p, 6))
        (void)STEP(s, "sch.annotate(c, 'double_buffer_scope', 0)");
    return true;
}

/* Each thread has elements of its own, whose operands may come through shared memory. */
static void give_threads_elements(Subject *s)
{
    Program *p = s->p;
    int threads = any_thread_count(p, true), operands = roll(p->dice, 3);
    bool has_steps = s->reduced && fuse_range(s, "k", s->spatial, s->spatial + s->reduced) &&
                     STEP(s, "k0, k1 = sch.split(k, [None, %d])", PICK(p->dice, int, 2, 3, 4, 8, 16));
    if (!bind_spatial(s, "x", threads))
        return;
    if (has_steps)
        (void)STEP(s, "sch.reorder(k0, k1, own)");
    if (one_in(p, 3))
        (void)STEP(s, "sch.reverse_compute_at(sch.cache_write(b, 0, 'global'), t, True); sch.set_scope(b, 0, 'local')");
    int fetches = 0;
    for (int i = 0; i < operands; i++)
        fetches += fetch_to_shared(s, i, has_steps ? "k0" : "grid", threads);
    if (has_steps && fetches && one_in(p, 2))
        (void)STEP(s,
                   "sch.annotate(k0, 'software_pipeline_stage', [%s%d]); sch.annotate(k0, 'software_pipeline_order', "
                   "[0, 1%s]); sch.annotate(k0, 'software_pipeline_async_stages', [0])",
                   fetches > 1 ? "0, 0, " : "0, ", 1 + roll(p->dice, 3), fetches > 1 ? ", 2" : "");
    if (has_steps && one_in(p, 2))
        (void)STEP(s, "sch.decompose_reduction(b, k0)");
    if (one_in(p, 2))
        vectorize(s, "own");
}

/* Moves it into the kernel of the block after it. */
static bool join_consumer(Subject *s)
{
    Program *p = s->p;
    if (one_in(p, 2))
        return STEP(s, "sch.compute_inline(b)");
    if (!STEP(s, "sch.compute_at(b, sch.get_loops(sch.get_consumers(b)[0])[%d], True)", roll(p->dice, 5)))
        return false;
    (void)STEP(s, "sch.set_scope(b, 0, '%s')", one_in(p, 2) ? "shared" : "local");
    if (one_in(p, 2))
        (void)STEP(s, "sch.bind(sch.split(sch.get_loops(b)[-1], [None, %d])[1], 'threadIdx.x')",
                   any_thread_count(p, true));
    return true;
}

static bool is_too_long_for_axis(int64_t extent)
{
    return extent > UINT16_MAX;
}

/* A block of one thread for each element. */
static bool bind_long_grid(Subject *s)
{
    bool has_long_extent = false;
    EACH (extent, s->p->extents)
        has_long_extent |= is_too_long_for_axis(extent->value);
    if (!has_long_extent || one_in(s->p, 4))
        return false;
    for (int i = 0; i < s->spatial && i < 3; i++)
        (void)STEP(s, "sch.bind(l[%d], 'blockIdx.%c')", i, "yzx"[i]);
    return true;
}

static void put_on_threads(Subject *s)
{
    if (one_in(s->p, 2) && join_consumer(s))
        return;
    sort_loops(s);
    if (bind_long_grid(s))
        return;
    if (s->reduced && one_in(s->p, 2))
        reduce_across_threads(s);
    else if (s->spatial)
        give_threads_elements(s);
}

static void take_random_steps(Subject *s)
{
    Dice *dice = s->p->dice;
    open_span(dice);
    int steps = s->p->is_irregular ? PICK(dice, int, 0, 1, 2, 4, 8) : PICK(dice, int, 0, 0, 0, 2, 4, 8, 20);
    for (; steps > 0; steps--) {
        open_span(dice);
        if (roll(dice, 16))
            (s->p->is_irregular && !one_in(s->p, 4) ? insist_on_random_step : try_random_step)(s->session, dice);
        close_span(dice);
    }
    close_span(dice);
}

/* A trace may put any annotation anywhere, and none may change the result. */
static void annotate_blindly(Subject *s, int block)
{
    static const char *const annotations[] = {
        "sch.annotate(b, 'meta_schedule.cooperative_fetch', 1)",
        "sch.annotate(b, 'meta_schedule.cooperative_fetch', 2)",
        "sch.annotate(b, 'tir.manifest_shared_memory_local_stage', 1)",
        "sch.annotate(b, 'double_buffer_scope', 0)",
        "sch.annotate(b, 'warp_execution', 1)",
        "sch.annotate(b, 'meta_schedule.auto_tensorize', 'dp4a')",
        "sch.annotate(b, 'meta_schedule.auto_tensorize', 'wmma_load_16x16x16_f16_a_shared')",
        "sch.annotate(x, 'software_pipeline_stage', [0, 1]); sch.annotate(x, 'software_pipeline_order', [0, 1])",
    };
    int loop = roll(s->p->dice, 4);
    const char *annotation = annotations[roll(s->p->dice, COUNT_OF(annotations))];
    (void)STEP(s, "b = blocks[%d]; x = sch.get_loops(b)[%d]; %s", block, -1 - loop, annotation);
}

static bool note_long_grid(Stmt s, void *data)
{
    if (s->kind == STMT_FOR && s->loop.kind == LOOP_BOUND &&
        (s->loop.axis == AXIS_BLOCK_Y || s->loop.axis == AXIS_BLOCK_Z))
        note_trait(data, TRAIT_LONG_GRID, is_int(s->loop.extent) && is_too_long_for_axis(s->loop.extent->integer));
    return true;
}

/* How many stores it makes in this call, with a price for each launch. A loop whose length varies counts once. */
static double work_of(Program *p, Ctx *cx, Stmt s, bool is_launched)
{
    enum { LAUNCH_WORK = 500 };
    if (!s || s->kind == STMT_STORE)
        return s != NULL;
    bool launches = !is_launched && is_bound_loop(s) && is_block_axis(s->loop.axis);
    double work = s->kind == STMT_SEQ ? 0 : work_of(p, cx, s->body, is_launched || launches);
    for (int i = 0; s->kind == STMT_SEQ && i < s->seq.count; i++)
        work += work_of(p, cx, s->seq.at[i], is_launched);
    if (s->kind != STMT_FOR)
        return work;
    Expr extent = s->loop.extent;
    Exprs vars = {0};
    collect_vars(cx, extent, &vars);
    EACH (var, vars)
        EACH (setting, p->c.settings)
            if (strcmp(setting->name, (*var)->name) == 0)
                extent = replace_var(cx, extent, *var, constant(cx, (*var)->type, setting->values.at[0].integer));
    return (is_int(extent) ? work * (double)extent->integer : work) + (launches ? LAUNCH_WORK : 0);
}

static const char *one_trace(Program *p, double *work)
{
    Subject s = {p, .session = start_session(p->c.source, NULL, 0)};
    Blocks blocks = sch_blocks_in_block(schedule_of(&s), ROOT_BLOCK);
    if (!blocks.count)
        return NULL;
    if (p->matmul.exists) {
        use_tensor_cores(p, s.session);
        return print_trace(p->cx, s.session->trace);
    }
    take_random_steps(&s);
    blocks = sch_blocks_in_block(schedule_of(&s), ROOT_BLOCK);
    take_lines(s.session, "blocks = sch.get_child_blocks('root')");
    open_span(p->dice);
    for (int i = is_quirky(p, 2) ? -1 : blocks.count - 1; i >= 0; i--) {
        open_span(p->dice);
        s = (Subject){p, s.session, .block = blocks.at[i]};
        if (roll(p->dice, 12) && STEP(&s, "b = blocks[%d]; sch.get_loops(b)", i))
            put_on_threads(&s);
        close_span(p->dice);
    }
    close_span(p->dice);
    for (int count = PICK(p->dice, int, 0, 0, 0, 0, 1, 3); count > 0; count--)
        annotate_blindly(&s, roll(p->dice, blocks.count));
    take_random_steps(&s);
    visit_stmts(p->cx, schedule_of(&s)->draft.body, note_long_grid, p);
    *work = work_of(p, &s.session->cx, schedule_of(&s)->draft.body, false);
    return print_trace(p->cx, s.session->trace);
}

/* Steps that are each sound often add up to a schedule that is refused, such as local memory between two kernels. Or
 * they compute a producer anew so often that simulating it would look like a hang. */
const char *any_trace(Program *p)
{
    enum { TRIES = 5, MOST_WORK = 1 << 23 };
    uint32_t traits = p->traits;
    for (int tries = 1;; tries++) {
        p->traits = traits;
        open_span(p->dice);
        double work = 0;
        Trial trial = {p->c.source, p->c.target, .trace = one_trace(p, &work)};
        close_span(p->dice);
        if (work > MOST_WORK && tries < TRIES)
            continue;
        if (work > MOST_WORK) {
            p->traits = traits;
            return NULL;
        }
        tirc_error error;
        if (!trial.trace || tries == TRIES || can_lower(&trial, &error) || strstr(error.cause, "internal error"))
            return trial.trace;
    }
}
