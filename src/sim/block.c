/* Runs one cluster of blocks. Warp after warp runs until all its lanes wait or have ended, so the order is fixed. */
#include "base/integer.h"
#include "sim/clocks.h"
#include "sim/counts.h"
#include "sim/reuse.h"

#include <sys/mman.h>

enum { MODEL_STACK_BYTES = 64 * 1024, SCHEDULER_STACK_BYTES = 256 * 1024, PAGE_BYTES = 4096, CACHE_LINE_BYTES = 64 };

void fill_with_poison(char *memory, size_t bytes)
{
    const uint64_t poison = POISON * 0x0001000100010001ULL;
    size_t whole = bytes - bytes % sizeof poison;
    for (size_t at = 0; at < whole; at += sizeof poison)
        memcpy(memory + at, &poison, sizeof poison);
    memcpy(memory + whole, &poison, bytes - whole);
}

static void unmap(void *resource)
{
    const Bytes *mapping = resource;
    munmap((void *)mapping->at, mapping->size);
}

void *map_zeros(Ctx *cx, size_t bytes)
{
    Bytes *mapping = NEW(cx, Bytes);
    size_t size = bytes ? bytes : 1;
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED)
        fail(cx, NO_LOC, "out of memory (%zu bytes were needed to simulate a launch)", bytes);
    *mapping = (Bytes){memory, size};
    defer(cx, unmap, mapping);
    return memory;
}

static size_t take(size_t *used, size_t bytes)
{
    size_t start = *used;
    *used += round_up((int64_t)bytes, CACHE_LINE_BYTES);
    return start;
}

/* The odd lines spread the tops of the stacks over the cache's sets. */
static size_t stack_bytes(const Run *run)
{
    return round_up((int64_t)run->kernel->frame_bytes, PAGE_BYTES) + MODEL_STACK_BYTES + 7L * CACHE_LINE_BYTES;
}

static void give_memory(Ctx *cx, Block *block)
{
    const Run *run = block->run;
    size_t shared_bytes = run->launch->shared_bytes, local_bytes = run->kernel->local_bytes, used = 0;
    size_t threads = take(&used, run->threads * sizeof(Thread));
    size_t warps = take(&used, run->warps * sizeof(Warp));
    size_t shared = take(&used, shared_bytes);
    size_t cells = take(&used, shared_shadow_bytes(run));
    size_t writers = take(&used, writers_bytes(run));
    size_t copies = take(&used, (shared_bytes / sizeof(uint32_t) + 1) * sizeof(Copy));
    size_t locals = take(&used, run->threads * local_bytes);
    size_t stacks = take(&used, run->threads * stack_bytes(run));
    char *memory = map_zeros(cx, used);
    madvise(memory, used, MADV_NOHUGEPAGE); /* most of each stack is never touched */
    block->shared = memory + shared;
    block->shared_cells = (uint32_t *)(memory + cells);
    block->writers = (uint16_t *)(memory + writers);
    block->threads = (Thread *)(memory + threads);
    block->warps = (Warp *)(memory + warps);
    block->copies = (Copy *)(memory + copies);
    block->stacks = memory + stacks;
    for (uint32_t i = 0; i < run->threads; i++)
        block->threads[i] = (Thread){.block = block,
                                     .warp = &block->warps[i / run->kernel->chip->lanes],
                                     .index = i,
                                     .local = memory + locals + i * local_bytes};
}

static void forget_fibers(void *resource)
{
    Cluster *cluster = resource;
    fiber_forget(&cluster->scheduler);
    EACH_BLOCK (block, cluster)
        for (uint32_t i = 0; i < cluster->run->threads; i++)
            fiber_forget(&block->threads[i].fiber);
}

Cluster *new_cluster(Ctx *cx, const Run *run)
{
    /* Pages of its own, since workers write to these all the time. */
    Cluster *cluster = map_zeros(cx, sizeof(Cluster));
    cluster->run = run;
    cluster->stack = map_zeros(cx, SCHEDULER_STACK_BYTES);
    if (run->counts) {
        cluster->requests = new_requests(cx, run);
        cluster->counts = map_zeros(cx, run->kernel->counts.lines.count * sizeof(LineCounts));
    }
    Clocks *clocks = run->kernel->needs_clocks ? new_clocks(cx, run) : NULL;
    EACH_BLOCK (block, cluster) {
        *block = (Block){.regions = run->regions.at,
                         .shared_shift = run->shared_shift,
                         .run = run,
                         .cluster = cluster,
                         .rank = (uint32_t)(block - cluster->blocks),
                         .clocks = clocks,
                         .counts = cluster->counts};
        give_memory(cx, block);
    }
    defer(cx, forget_fibers, cluster);
    return cluster;
}

void sim_wait(Thread *thread, const Site *site)
{
    thread->waits_at = site;
    fiber_switch(&thread->fiber, thread->next);
}

uint64_t needs_no_lane(const Warp *warp, int lane)
{
    (void)warp, (void)lane;
    return 0;
}

uint64_t needs_whole_warp(const Warp *warp, int lane)
{
    (void)lane;
    return first_lanes(lane_count(warp->lanes));
}

void only_meet(Warp *warp, const Site *site)
{
    (void)warp, (void)site;
}

void yield(Thread *thread)
{
    static const Site pause = {.model = {.needs = needs_no_lane, .run_together = only_meet}};
    sim_wait(thread, &pause);
}

void sim_count_trip(Thread *thread, const Site *site)
{
    Block *block = thread->block;
    if (--block->trips_left < 0)
        stop(block, thread->index, site->line, "is in a loop that seems endless: the block has made %lld iterations",
             (long long)block->run->max_trips);
}

void sim_trap(Thread *thread, const Site *site)
{
    stop(thread->block, thread->index, site->line, "reaches %s", site->model.title);
}

static void run_thread(void *data)
{
    Thread *thread = data;
    const Run *run = thread->block->run;
    if (run->kernel->local_bytes)
        fill_with_poison(thread->local, run->kernel->local_bytes);
    run->entry(thread, run->launch->args);
    thread->warp->live &= ~lane_bit(thread);
    sim_wait(thread, NULL);
}

/* Each lane hands over to the next, which halves the switches. */
static void chain(Cluster *cluster, Warp *warp, uint64_t lanes)
{
    Fiber *first = NULL;
    Fiber **link = &first;
    EACH_LANE (lane, lanes) {
        *link = &warp->lanes[lane].fiber;
        link = &warp->lanes[lane].next;
    }
    *link = &cluster->scheduler;
    warp->chained = lanes;
}

static uint64_t lanes_at(const Warp *warp, uint64_t among, const Site *site)
{
    uint64_t found = among;
    EACH_LANE (lane, among)
        if (__builtin_expect(warp->lanes[lane].waits_at != site, false))
            found &= ~((uint64_t)1 << lane);
    return found;
}

/* Runs one collective that has all the lanes it needs, if there is one, and makes them ready. */
static void run_collective(Warp *warp)
{
    uint64_t waiting = warp->live & ~warp->blocked & ~warp->ready;
    warp->stuck = NULL;
    for (uint64_t left = waiting; left; left &= ~warp->here) {
        const Site *site = warp->lanes[__builtin_ctzll(left)].waits_at;
        warp->here = lanes_at(warp, waiting, site);
        if (!site->model.run_together)
            continue;
        uint64_t missing = 0;
        bool is_full = warp->here == first_lanes(lane_count(warp->lanes));
        EACH_LANE (lane, is_full ? 0 : warp->here) {
            missing |= site->model.needs(warp, (int)lane) & ~warp->here;
            if (missing && !warp->stuck) {
                warp->stuck = &warp->lanes[lane];
                warp->awaited = warp->lanes->index + __builtin_ctzll(missing);
            }
        }
        if (!missing) {
            site->model.run_together(warp, site);
            warp->ready |= warp->here;
            return;
        }
    }
}

static void run_warp(Block *block, Warp *warp)
{
    while (warp->ready) {
        uint64_t lanes = warp->ready;
        warp->ready = 0;
        if (lanes != warp->chained)
            chain(block->cluster, warp, lanes);
        fiber_switch(&block->cluster->scheduler, &warp->lanes[__builtin_ctzll(lanes)].fiber);
        if (block->counts)
            count_requests(block);
        run_collective(warp);
    }
}

/* Lets the threads through if all wait at one barrier. AMD's counts waves, wherever each of them is. */
static bool pass_barrier(Block *block)
{
    const Chip *chip = block->run->kernel->chip;
    uint32_t together = chip->features & HAS_AMD ? (uint32_t)chip->lanes : block->run->threads;
    const Site *site = block->threads->waits_at;
    bool lacks_fences = false;
    for (uint32_t i = 0; i < block->run->threads; i++) {
        site = i % together ? site : block->threads[i].waits_at;
        if (!site || !is_barrier(&site->model) || block->threads[i].waits_at != site)
            return false;
        lacks_fences |= site->lacks_fences;
    }
    if (block->clocks)
        synchronize_block(block);
    else if (!lacks_fences)
        next_epoch(block);
    count(block, site->counter, COUNT_BARRIERS, block->run->warps);
    EACH_WARP (warp, block)
        warp->ready = warp->live;
    return true;
}

static bool advance_block(Block *block)
{
    bool has_run = false;
    EACH_WARP (warp, block) {
        has_run |= warp->ready != 0;
        run_warp(block, warp);
    }
    return pass_barrier(block) || has_run;
}

static void schedule(void *data)
{
    Cluster *cluster = data;
    for (bool has_run = true; has_run;) {
        has_run = false;
        EACH_BLOCK (block, cluster)
            has_run |= advance_block(block);
    }
    check_all_have_ended(cluster);
    if (cluster->blocks->clocks)
        settle_debts(cluster);
    fiber_switch(&cluster->scheduler, &cluster->host);
}

/* The simulated clusters are spread evenly from the first to the last. */
static uint64_t block_index(const Run *run, uint64_t ordinal, uint32_t rank)
{
    const uint32_t *grid = run->launch->grid, *shape = run->kernel->cluster;
    uint64_t cluster = ordinal ? (uint64_t)((__uint128_t)ordinal * (run->clusters - 1) / (run->simulated - 1)) : 0;
    uint32_t clusters[] = {grid[0] / shape[0], grid[1] / shape[1], grid[2] / shape[2]};
    uint64_t index = 0;
    for (int axis = 2; axis >= 0; axis--)
        index = index * grid[axis] + (uint64_t)coordinate(cluster, clusters, axis) * shape[axis] +
                coordinate(rank, shape, axis);
    return index;
}

static void begin_block(Block *block)
{
    const Run *run = block->run;
    block->index = block_index(run, block->cluster->ordinal, block->rank);
    block->trips_left = run->max_trips;
    fill_with_poison(block->shared, run->launch->shared_bytes);
    first_epoch(block);
    forget_writers(block);
    int lanes = run->kernel->chip->lanes;
    for (uint32_t first = 0; first < run->threads; first += lanes) {
        uint64_t all = first_lanes((int)min_i64(lanes, run->threads - first));
        *block->threads[first].warp = (Warp){.lanes = &block->threads[first], .live = all, .ready = all};
    }
    size_t bytes = stack_bytes(run);
    for (Thread *thread = block->threads; thread < block->threads + run->threads; thread++) {
        thread->oldest_copy = thread->copy_groups = thread->cluster_arrivals = 0;
        thread->stores = (Groups){0};
        fiber_prepare(&thread->fiber, block->stacks + thread->index * bytes, bytes, run_thread, thread);
    }
}

bool run_cluster(Cluster *cluster, uint64_t ordinal)
{
    cluster->ordinal = ordinal;
    cluster->unwritten_reads = 0;
    cluster->fault.happened = false;
    EACH_BLOCK (block, cluster)
        begin_block(block);
    if (cluster->blocks->clocks)
        reset_clocks(cluster);
    if (cluster->requests)
        forget_requests(cluster->requests);
    /* Collectives run on a fiber too, so that any fault can leave by a switch. */
    fiber_prepare(&cluster->scheduler, cluster->stack, SCHEDULER_STACK_BYTES, schedule, cluster);
    fiber_switch(&cluster->host, &cluster->scheduler);
    return !cluster->fault.happened;
}
