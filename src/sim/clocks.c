#include "sim/clocks.h"

#include "base/integer.h"
#include "sim/models/floats.h"
#include "sim/races.h"

#include <stdio.h>

enum { ENGINES_PER_BLOCK = 256, MAX_PENDING_BYTES = (1 << 20) - 1 };

/* Rows: the threads' clocks, the warps', two for each engine, and a spare one. */

static uint32_t first_gate_row(const Clocks *clocks)
{
    return clocks->thread_slots + clocks->thread_slots / GROUP_SLOTS;
}

static uint32_t spare_row(const Clocks *clocks)
{
    return first_gate_row(clocks) + 2 * (clocks->max_slots - clocks->thread_slots);
}

static Clock row(const Clocks *clocks, uint32_t index)
{
    return clocks->rows + index * clocks->stride + 2UL * clocks->thread_slots;
}

static uint32_t *row_start(const Clocks *clocks, Clock clock)
{
    return fenced_part(clocks, clock, SPACE_GLOBAL);
}

static size_t used_length(const Clocks *clocks)
{
    return 2UL * clocks->thread_slots + clocks->slots;
}

static Clock cleared(const Clocks *clocks, Clock clock)
{
    memset(row_start(clocks, clock), 0, clocks->stride * sizeof *clock);
    return clock;
}

Clocks *new_clocks(Ctx *cx, const Run *run)
{
    Clocks *clocks = NEW(cx, Clocks);
    uint32_t engines = ENGINES_PER_BLOCK * run->cluster_blocks;
    clocks->block_slots = (uint32_t)round_up(run->threads, GROUP_SLOTS);
    clocks->thread_slots = clocks->block_slots * run->cluster_blocks;
    clocks->max_slots = clocks->thread_slots + engines;
    clocks->stride = 2UL * clocks->thread_slots + clocks->max_slots;
    clocks->rows = map_zeros(cx, (spare_row(clocks) + 1) * clocks->stride * sizeof(uint32_t));
    clocks->gates = map_zeros(cx, engines * sizeof(Gate));
    clocks->debts = NEW_ARRAY(cx, Debt, (size_t)run->cluster_blocks * clocks->max_slots);
    clocks->uses = map_uses(cx);
    return clocks;
}

void reset_clocks(Cluster *cluster)
{
    Clocks *clocks = cluster->blocks->clocks;
    memset(clocks->rows, 0, first_gate_row(clocks) * clocks->stride * sizeof(uint32_t));
    memset(clocks->debts, 0, sizeof(Debt) * cluster->run->cluster_blocks * clocks->max_slots);
    memset((void *)clocks->named, 0, sizeof clocks->named);
    clocks->cluster_barrier = NULL;
    clocks->slots = clocks->thread_slots;
    clocks->use_count = clocks->free_uses = 0;
}

Clock thread_clock(const Thread *thread)
{
    return row(thread->block->clocks, thread_slot(thread));
}

/* Rows are whole chunks, which any compiler vectorizes. Times stay below 2^31. */
enum { CHUNK = 8 };

ALWAYS_INLINE void merge_chunks(int32_t *restrict ours, const int32_t *restrict theirs, size_t length, bool keeps_later)
{
    for (size_t first = 0; keeps_later && first < length; first += CHUNK)
        for (size_t i = first; i < first + CHUNK; i++)
            ours[i] = theirs[i] > ours[i] ? theirs[i] : ours[i];
    for (size_t first = 0; !keeps_later && first < length; first += CHUNK)
        for (size_t i = first; i < first + CHUNK; i++)
            ours[i] = theirs[i] < ours[i] ? theirs[i] : ours[i];
}

__attribute__((target("avx2"))) static void merge_with_avx2(int32_t *restrict ours, const int32_t *restrict theirs,
                                                            size_t length, bool keeps_later)
{
    merge_chunks(ours, theirs, length, keeps_later);
}

static void merge(const Clocks *clocks, Clock to, Clock from, bool keeps_later)
{
    int32_t *ours = (int32_t *)row_start(clocks, to), *theirs = (int32_t *)row_start(clocks, from);
    if (host_has_avx2())
        merge_with_avx2(ours, theirs, used_length(clocks), keeps_later);
    else
        merge_chunks(ours, theirs, used_length(clocks), keeps_later);
}

static void join(const Clocks *clocks, Clock to, Clock from)
{
    merge(clocks, to, from, true);
}

static void copy_clock(const Clocks *clocks, Clock to, Clock from)
{
    memcpy(row_start(clocks, to), row_start(clocks, from), used_length(clocks) * sizeof *to);
}

static Clock common_row(const Warp *warp)
{
    const Clocks *clocks = warp->lanes->block->clocks;
    return row(clocks, clocks->thread_slots + thread_slot(warp->lanes) / GROUP_SLOTS);
}

Clock warp_clock(Warp *warp)
{
    Clock common = common_row(warp);
    if (warp->has_learned) {
        const Clocks *clocks = warp->lanes->block->clocks;
        copy_clock(clocks, common, thread_clock(warp->lanes));
        EACH_LANE (lane, warp->live)
            merge(clocks, common, thread_clock(&warp->lanes[lane]), false);
    }
    warp->has_learned = false;
    return common;
}

static void note_learning(const Thread *thread)
{
    thread->warp->has_learned = thread->warp->lanes_differ = true;
}

uint32_t new_engine(Thread *thread, Actor actor, const Site *site)
{
    Clocks *clocks = thread->block->clocks;
    if (clocks->slots == clocks->max_slots)
        stop(thread->block, thread->index, site->line,
             "needs more barriers and queues of copies than the %d that the simulator has for a block",
             ENGINES_PER_BLOCK);
    clocks->gates[clocks->slots - clocks->thread_slots] = (Gate){.block = thread->block, .number = actor};
    return clocks->slots++;
}

void learn(Thread *thread, uint32_t slot, uint32_t time)
{
    Clock clock = thread_clock(thread);
    if (time > clock[slot]) {
        clock[slot] = time;
        note_learning(thread);
    }
}

void learn_together(Warp *warp, uint32_t slot, uint32_t time)
{
    EACH_LANE (lane, warp->live)
        thread_clock(&warp->lanes[lane])[slot] = time;
    common_row(warp)[slot] = time;
}

/* Ends the thread's present time, and returns its clock. */
static Clock tick(Thread *thread)
{
    if (thread->warp->time == INT32_MAX)
        stop(thread->block, thread->index, 0, "is in a loop that seems endless: its warp has synchronized 2^31 times");
    Clock clock = thread_clock(thread);
    clock[thread_slot(thread)] = ++thread->warp->time;
    return clock;
}

void fence_proxies(Thread *thread, Space space)
{
    const Clocks *clocks = thread->block->clocks;
    Clock clock = tick(thread);
    for (Space fenced = SPACE_GLOBAL; fenced <= SPACE_SHARED; fenced++)
        if (space == fenced || space == SPACE_GENERIC)
            memcpy(fenced_part(clocks, clock, fenced), clock, clocks->thread_slots * sizeof *clock);
    note_learning(thread);
}

static void gather_lanes(Clock all, Warp *warp, uint64_t lanes)
{
    const Clocks *clocks = warp->lanes->block->clocks;
    if (!warp->lanes_differ)
        join(clocks, all, common_row(warp));
    EACH_LANE (lane, lanes) {
        Clock clock = tick(&warp->lanes[lane]);
        if (warp->lanes_differ)
            join(clocks, all, clock);
        all[thread_slot(&warp->lanes[lane])] = warp->time;
    }
}

static void inform_lanes(Clock all, Warp *warp, uint64_t lanes)
{
    const Clocks *clocks = warp->lanes->block->clocks;
    EACH_LANE (lane, lanes)
        copy_clock(clocks, thread_clock(&warp->lanes[lane]), all);
    warp->has_learned = warp->lanes_differ = lanes != warp->live;
    if (!warp->lanes_differ)
        copy_clock(clocks, common_row(warp), all);
}

static Clock spare_clock(const Clocks *clocks)
{
    return cleared(clocks, row(clocks, spare_row(clocks)));
}

void synchronize_lanes(Warp *warp, uint64_t lanes)
{
    Clock all = spare_clock(warp->lanes->block->clocks);
    gather_lanes(all, warp, lanes);
    inform_lanes(all, warp, lanes);
}

void synchronize_block(Block *block)
{
    Clock all = spare_clock(block->clocks);
    EACH_WARP (warp, block)
        gather_lanes(all, warp, warp->live);
    EACH_WARP (warp, block)
        inform_lanes(all, warp, warp->live);
}

/* Gates */

Gate *new_gate(Thread *thread, const Site *site, const char *title, uint32_t number)
{
    const Clocks *clocks = thread->block->clocks;
    uint32_t slot = new_engine(thread, thread->index, site), engine = slot - clocks->thread_slots;
    Gate *gate = &clocks->gates[engine];
    *gate = (Gate){.block = thread->block,
                   .title = title,
                   .number = number,
                   .slot = slot,
                   .gathering = cleared(clocks, row(clocks, first_gate_row(clocks) + 2 * engine)),
                   .completed = cleared(clocks, row(clocks, first_gate_row(clocks) + 2 * engine + 1))};
    return gate;
}

Phrase gate_name(const Gate *gate)
{
    Phrase phrase;
    if (gate == gate->block->clocks->cluster_barrier)
        snprintf(phrase.text, sizeof phrase.text, "%s", gate->title);
    else
        snprintf(phrase.text, sizeof phrase.text, "%s %u", gate->title, gate->number);
    return phrase;
}

static _Noreturn void stop_overtaken(const Gate *gate, Block *block, Actor actor, const Site *site)
{
    stop(block, actor, site->line,
         "waits for a phase of %s that the next phase can overtake: the parity is wrong, or an arrival does not wait "
         "for it",
         gate_name(gate).text);
}

/* A wait sees only a parity, so whoever waited for this phase to begin must be through before it ends. */
static void check_waiters_are_through(const Gate *gate)
{
    EACH_WARP (warp, gate->block) {
        const PhaseWait *wait = &gate->waits[warp - gate->block->warps][gate->phase % 2];
        bool is_through = !wait->site || wait->phase != gate->phase;
        for (uint32_t lane = 0; !is_through && lane < GROUP_SLOTS; lane++)
            is_through = gate->gathering[thread_slot(warp->lanes) + lane] > wait->time;
        if (!is_through)
            stop_overtaken(gate, gate->block, warp_actor(warp), wait->site);
    }
}

static void wake_waiters(Cluster *cluster, const Gate *gate)
{
    EACH_BLOCK (block, cluster)
        EACH_WARP (warp, block)
            EACH_LANE (lane, warp->blocked)
                if (warp->lanes[lane].gate == gate) {
                    warp->blocked &= ~((uint64_t)1 << lane);
                    warp->ready |= (uint64_t)1 << lane;
                }
}

static void advance(Thread *thread, const Site *site, Gate *gate)
{
    if (gate->bytes > MAX_PENDING_BYTES || gate->bytes < -MAX_PENDING_BYTES)
        stop(thread->block, thread->index, site->line, "takes the byte count of %s beyond 2^20", gate_name(gate).text);
    if (!gate->pending && gate->bytes < 0)
        stop(thread->block, thread->index, site->line, "leaves %s with %lld more bytes than it was told to expect",
             gate_name(gate).text, (long long)-gate->bytes);
    if (gate->pending || gate->bytes)
        return;
    check_waiters_are_through(gate);
    gate->gathering[gate->slot] = ++gate->phase;
    gate->pending = gate->expected;
    copy_clock(thread->block->clocks, gate->completed, gate->gathering);
    wake_waiters(thread->block->cluster, gate);
}

/* Otherwise timing decides which phase it counts for. */
static void check_phase_is_known(Thread *thread, const Site *site, const Gate *gate)
{
    if (thread_clock(thread)[gate->slot] < gate->phase)
        stop(thread->block, thread->index, site->line,
             "signals %s, and nothing orders that after the end of its last phase: a count is too low, or a wait is "
             "missing",
             gate_name(gate).text);
}

void arrive(Thread *thread, const Site *site, Gate *gate, uint32_t count, uint32_t bytes)
{
    check_phase_is_known(thread, site, gate);
    if (count > gate->pending)
        stop(thread->block, thread->index, site->line, "arrives at %s beyond its count of %u", gate_name(gate).text,
             gate->expected);
    if (count)
        join(thread->block->clocks, gate->gathering, tick(thread));
    gate->pending -= count;
    gate->bytes += bytes;
    advance(thread, site, gate);
}

/* A copy releases nothing of its thread's, but it cannot come before the phases that the thread has seen. */
void bring_bytes(Thread *thread, const Site *site, Gate *gate, uint32_t bytes)
{
    const Clocks *clocks = thread->block->clocks;
    check_phase_is_known(thread, site, gate);
    Clock clock = thread_clock(thread);
    for (uint32_t slot = clocks->thread_slots; slot < clocks->slots; slot++)
        if (clocks->gates[slot - clocks->thread_slots].title && clock[slot] > gate->gathering[slot])
            gate->gathering[slot] = clock[slot];
    gate->bytes -= bytes;
    advance(thread, site, gate);
}

void await_phase(Thread *thread, const Site *site, Gate *gate, uint32_t phase)
{
    Warp *warp = thread->warp;
    if (thread == &warp->lanes[__builtin_ctzll(warp->live)])
        count(thread->block, site->counter, COUNT_BARRIERS, 1);
    if (gate->phase < phase) {
        thread->gate = gate;
        warp->blocked |= lane_bit(thread);
        sim_wait(thread, site);
    }
    if (gate->phase > phase)
        stop_overtaken(gate, thread->block, thread->index, site);
    if (thread_clock(thread)[gate->slot] < phase) {
        join(thread->block->clocks, thread_clock(thread), gate->completed);
        note_learning(thread);
    }
}

/* The gate may be no further than the thread knows, so the wait ends at the first phase from there that suits it. */
void await_parity(Thread *thread, const Site *site, Gate *gate, uint32_t parity)
{
    uint32_t known = thread_clock(thread)[gate->slot];
    uint32_t phase = known + ((known - gate->first_phase) % 2 == parity);
    gate->waits[thread->warp - thread->block->warps][phase % 2] = (PhaseWait){site, thread->warp->time, phase};
    await_phase(thread, site, gate, phase);
}

void settle_debts(Cluster *cluster)
{
    const Clocks *clocks = cluster->blocks->clocks;
    EACH_BLOCK (block, cluster) {
        Clock known = spare_clock(clocks);
        for (uint32_t i = 0; i < cluster->run->threads; i++)
            join(clocks, known, thread_clock(&block->threads[i]));
        for (uint32_t slot = 0; slot < clocks->slots; slot++) {
            const Debt *debt = &clocks->debts[block->rank * clocks->max_slots + slot];
            if (debt->party.access && known[slot] <= debt->time)
                stop(&cluster->blocks[debt->party.rank], debt->party.actor, debt->party.access->line,
                     "uses the shared memory of %s, which can end before that is over",
                     block_name(cluster->run, block->index).text);
        }
    }
}
