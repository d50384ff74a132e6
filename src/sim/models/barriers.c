/* NVIDIA's finer synchronization: of a warp, of some warps, of a cluster, and by mbarriers. */
#include "sim/models/barriers.h"

#include "sim/memory.h"

enum { MAX_ARRIVALS = (1 << 20) - 1, MBARRIER_BYTES = 8 };

uint64_t needs_members(const Warp *warp, int lane)
{
    return operand_word(&warp->lanes[lane], 0) & warp->live;
}

uint32_t checked_members(const Warp *warp, const Site *site, uint64_t lane, int word)
{
    const Thread *thread = &warp->lanes[lane];
    uint32_t members = operand_word(thread, word);
    if (!(members >> lane & 1))
        stop(thread->block, thread->index, site->line, "is not in the member mask %#x that it gives %s", members,
             site->model.title);
    EACH_LANE (other, members & warp->live)
        if (operand_word(&warp->lanes[other], word) != members)
            stop(thread->block, thread->index, site->line, "gives %s another member mask than lane %d does",
                 site->model.title, (int)other);
    return members & (uint32_t)warp->live;
}

static void sync_warp(Warp *warp, const Site *site)
{
    for (uint64_t left = warp->here, members = 0; left; left &= ~members) {
        members = checked_members(warp, site, __builtin_ctzll(left), 0);
        synchronize_lanes(warp, members);
    }
}

/* (number, threads) */
enum { ONLY_ARRIVES, ALSO_WAITS };

static void run_named_barrier(Thread *thread, const Site *site)
{
    sim_wait(thread, site);
    Block *block = thread->block;
    uint32_t number = operand_word(thread, 0), threads = operand_word(thread, 1);
    if (number >= NAMED_BARRIERS || !threads || threads % lane_count(thread))
        stop(block, thread->index, site->line,
             "gives barrier %u a count of %u; barriers are numbered 0 to 15, and count whole warps", number, threads);
    Gate **gate = &block->clocks->named[block->rank][number];
    if (!*gate)
        *gate = new_gate(thread, site, "barrier", number);
    if ((*gate)->pending == (*gate)->expected)
        (*gate)->pending = (*gate)->expected = threads;
    if ((*gate)->expected != threads)
        stop(block, thread->index, site->line, "gives barrier %u a count of %u, and other threads gave it %u", number,
             threads, (*gate)->expected);
    uint32_t next = (*gate)->phase + 1;
    arrive(thread, site, *gate, 1, 0);
    if (site->model.variant == ALSO_WAITS)
        await_phase(thread, site, *gate, next);
}

static Gate *cluster_barrier(Thread *thread, const Site *site)
{
    if (site->model.run_together)
        sim_wait(thread, site);
    const Run *run = thread->block->run;
    Gate **gate = &thread->block->clocks->cluster_barrier;
    if (!*gate) {
        *gate = new_gate(thread, site, "the cluster's barrier", 0);
        (*gate)->pending = (*gate)->expected = run->threads * run->cluster_blocks;
    }
    return *gate;
}

static void arrive_at_cluster(Thread *thread, const Site *site)
{
    Gate *gate = cluster_barrier(thread, site);
    if (thread->cluster_arrivals++ > gate->phase)
        stop(thread->block, thread->index, site->line, "arrives twice at the cluster's barrier without a wait");
    arrive(thread, site, gate, 1, 0);
}

static void wait_for_cluster(Thread *thread, const Site *site)
{
    Gate *gate = cluster_barrier(thread, site);
    if (thread_clock(thread)[gate->slot] >= thread->cluster_arrivals)
        stop(thread->block, thread->index, site->line, "waits at the cluster's barrier without having arrived");
    await_phase(thread, site, gate, thread->cluster_arrivals);
}

/* An mbarrier's bytes hold a mark and its gate's slot, so a store over them ends it. */

static uint64_t mark_of(const Gate *gate)
{
    return (uint64_t)gate->slot << 32 | 0x72616221;
}

static Gate *find_mbarrier(Thread *thread, const Access *access, uint64_t address)
{
    const Block *home = home_of(thread, access, &address);
    const Clocks *clocks = home->clocks;
    for (Gate *gate = clocks->gates; gate < clocks->gates + (clocks->slots - clocks->thread_slots); gate++)
        if (gate->is_mbarrier && gate->block == home && gate->number == address - SHARED_BASE)
            return gate;
    return NULL;
}

Gate *mbarrier_at(Thread *thread, const Access *access, uint64_t address, bool is_for_copy)
{
    Gate *gate = find_mbarrier(thread, access, address);
    EngineTime engine = gate && is_for_copy ? (EngineTime){gate->slot, gate->phase} : (EngineTime){0};
    uint64_t mark = 0;
    memcpy(&mark, engine_memory(thread, thread->index, access, address, MBARRIER_BYTES, engine), sizeof mark);
    if (!gate || mark != mark_of(gate))
        stop(thread->block, thread->index, access->line,
             "uses byte %llu of shared memory as an mbarrier, but none is initialized there",
             (unsigned long long)(address % CLUSTER_WINDOW - SHARED_BASE));
    return gate;
}

static void init_mbarrier(Thread *thread, const Site *site)
{
    uint64_t address = operand_pointer(thread, 0);
    uint32_t count = operand_word(thread, 2);
    if (count < 1 || count > MAX_ARRIVALS)
        stop(thread->block, thread->index, site->line, "gives an mbarrier the count %u, not 1 to 2^20 - 1", count);
    char *memory = checked_memory(thread, thread->index, site->pointers, address, MBARRIER_BYTES, NULL);
    Gate *gate = find_mbarrier(thread, site->pointers, address);
    if (!gate)
        gate = new_gate(thread, site, "the mbarrier at byte", (uint32_t)address - SHARED_BASE);
    gate->is_mbarrier = true;
    gate->first_phase = gate->phase;
    gate->pending = gate->expected = count;
    gate->bytes = 0;
    memset(gate->waits, 0, sizeof gate->waits);
    learn(thread, gate->slot, gate->phase);
    memcpy(memory, &(uint64_t){mark_of(gate)}, MBARRIER_BYTES);
}

static void invalidate_mbarrier(Thread *thread, const Site *site)
{
    uint64_t address = operand_pointer(thread, 0);
    mbarrier_at(thread, site->pointers, address, false);
    memset(checked_memory(thread, thread->index, site->pointers, address, MBARRIER_BYTES, NULL), 0, MBARRIER_BYTES);
}

/* What the operand after the address is. The state that an arrival returns is of no use: only parities are awaited. */
enum { NOTHING, ARRIVALS, BYTES_AND_ARRIVES, BYTES };

static void signal_mbarrier(Thread *thread, const Site *site)
{
    int kind = site->model.variant;
    uint32_t operand = operand_word(thread, 2);
    Gate *gate = mbarrier_at(thread, site->pointers, operand_pointer(thread, 0), false);
    arrive(thread, site, gate, kind == ARRIVALS ? operand : kind != BYTES, kind >= BYTES_AND_ARRIVES ? operand : 0);
}

/* The chip may give up after a while. Here the first try lasts until it succeeds. */
static void try_wait(Thread *thread, const Site *site)
{
    uint32_t parity = operand_word(thread, 2);
    if (parity > 1)
        stop(thread->block, thread->index, site->line, "waits for the parity %u, which is neither 0 nor 1", parity);
    await_parity(thread, site, mbarrier_at(thread, site->pointers, operand_pointer(thread, 0), false), parity);
    set_result_word(thread, 0, true);
}

static void run_proxy_fence(Thread *thread, const Site *site)
{
    if (thread->block->clocks)
        fence_proxies(thread, site->model.variant);
}

/* Clusters' registers. The variant is the axis. */

static void read_rank(Thread *thread, const Site *site)
{
    (void)site;
    set_result_word(thread, 0, thread->block->rank);
}

static void read_place_in_cluster(Thread *thread, const Site *site)
{
    set_result_word(thread, 0,
                    coordinate(thread->block->rank, thread->block->run->kernel->cluster, site->model.variant));
}

static void read_cluster_index(Thread *thread, const Site *site)
{
    const Run *run = thread->block->run;
    int axis = site->model.variant;
    set_result_word(thread, 0, coordinate(thread->block->index, run->launch->grid, axis) / run->kernel->cluster[axis]);
}

/* LLVM may hoist it out of a guard, so a block that does not exist is a fault only when its address is used. */
static void map_to_block(Thread *thread, const Site *site)
{
    (void)site;
    uint32_t blocks = thread->block->run->cluster_blocks;
    uint32_t rank = operand_word(thread, 2) < blocks ? operand_word(thread, 2) : blocks;
    memcpy(thread->results, &(uint64_t){cluster_address(operand_pointer(thread, 0), rank)}, sizeof(uint64_t));
}

static void set_register_count(Warp *warp, const Site *site)
{
    uint32_t count = operand_word(warp->lanes, 0);
    if (count < 24 || count > 256 || count % 8)
        stop(warp->lanes->block, warp_actor(warp), site->line,
             "asks for %u registers, which is not a multiple of 8 from 24 to 256", count);
}

static const Access uses[] = {{MBARRIER_ACCESS}, {0}}, sets[] = {{MBARRIER_ACCESS, .writes = true}, {0}};
static const Access no_access[] = {{0}};

#define ALIGNED .needs = needs_whole_warp, .run_together = only_meet
#define NAMED(kind) \
    {.title = "a named barrier", .run = run_named_barrier, .variant = (kind), ALIGNED, .needs_clocks = true}
#define CLUSTER(function) .title = "the cluster's barrier", .run = (function), .needs_clocks = true
#define MBARRIER(function, access, kind) \
    {.title = "an mbarrier", .run = (function), .variant = (kind), .pointers = (access), .needs_clocks = true}

const ModelRow barrier_models[] = {
    {"nvvm.bar.warp.sync",
     HAS_NVIDIA,
     {.title = "a warp's barrier", .needs = needs_members, .run_together = sync_warp, .needs_clocks = true}},
    {"nvvm.barrier.cta.sync.aligned.count", HAS_NVIDIA, NAMED(ALSO_WAITS)},
    {"nvvm.barrier.cta.arrive.aligned.count", HAS_NVIDIA, NAMED(ONLY_ARRIVES)},
    {"nvvm.barrier.cluster.arrive", HAS_SM90, {CLUSTER(arrive_at_cluster)}},
    {"nvvm.barrier.cluster.arrive.aligned", HAS_SM90, {CLUSTER(arrive_at_cluster), ALIGNED}},
    {"nvvm.barrier.cluster.wait", HAS_SM90, {CLUSTER(wait_for_cluster)}},
    {"nvvm.barrier.cluster.wait.aligned", HAS_SM90, {CLUSTER(wait_for_cluster), ALIGNED}},

    {"nvvm.mbarrier.init.shared", HAS_SM80, MBARRIER(init_mbarrier, sets, 0)},
    {"nvvm.mbarrier.inval.shared", HAS_SM80, MBARRIER(invalidate_mbarrier, sets, 0)},
    {"nvvm.mbarrier.arrive.shared", HAS_SM80, MBARRIER(signal_mbarrier, uses, NOTHING)},
    {"nvvm.mbarrier.arrive.scope.*", HAS_SM90, MBARRIER(signal_mbarrier, uses, ARRIVALS)},
    {"nvvm.mbarrier.arrive.expect.tx.scope.*", HAS_SM90, MBARRIER(signal_mbarrier, uses, BYTES_AND_ARRIVES)},
    {"nvvm.mbarrier.expect.tx.scope.*", HAS_SM90, MBARRIER(signal_mbarrier, uses, BYTES)},
    {"nvvm.mbarrier.try.wait.parity.scope.*", HAS_SM90, MBARRIER(try_wait, uses, 0)},

    {"nvvm.fence.proxy.async", HAS_SM90, {.run = run_proxy_fence, .variant = SPACE_GENERIC}},
    {"nvvm.fence.proxy.async.global", HAS_SM90, {.run = run_proxy_fence, .variant = SPACE_GLOBAL}},
    {"nvvm.fence.proxy.async.shared_*", HAS_SM90, {.run = run_proxy_fence, .variant = SPACE_SHARED}},

    {"nvvm.read.ptx.sreg.cluster.ctarank", HAS_SM90, {.run = read_rank}},
    AXES("nvvm.read.ptx.sreg.cluster.ctaid", HAS_SM90, read_place_in_cluster),
    AXES("nvvm.read.ptx.sreg.clusterid", HAS_SM90, read_cluster_index),
    {"nvvm.mapa.shared.cluster", HAS_SM90, {.run = map_to_block, .pointers = no_access}},
    {"nvvm.setmaxnreg.*",
     HAS_WGMMA,
     {.title = "setmaxnreg", .needs = needs_whole_warp, .run_together = set_register_count}},
    {0},
};
