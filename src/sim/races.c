#include "sim/races.h"

#include "base/integer.h"

#include <stdatomic.h>

enum { CONFLICT = 0, MAX_GRANULE = 16, STRETCH_GRANULES = 1024 };

#define IN_FLIGHT UINT32_MAX
#define LAST_EPOCH (UINT32_MAX - 2 * CELL_EPOCH + 1)

/* Setting up */

static bool may_reach(const Run *run, const Access *access, int region)
{
    Space space = run->regions.at[region].space;
    if (access->region == ANY_REGION)
        return access->space == SPACE_GENERIC || access->space == space;
    return space == SPACE_SHARED ? run->regions.at[access->region].space == space : access->region == region;
}

static int granule_shift(const Run *run, int region)
{
    uint32_t sizes = MAX_GRANULE;
    EACH (access, run->kernel->accesses)
        if (may_reach(run, *access, region))
            sizes |= (*access)->alignment | ((*access)->bytes ? (*access)->bytes : 1);
    return __builtin_ctz(sizes);
}

static bool may_be_written(const Run *run, int region)
{
    EACH (access, run->kernel->accesses)
        if ((*access)->writes && may_reach(run, *access, region))
            return run->regions.at[region].is_writable;
    return false;
}

/* Arguments that overlap share a shadow. */
static void cover_overlapping(Run *run, Shadow *shadow)
{
    for (int i = 0; i < run->kernel->plan->args.count; i++) {
        Region *region = &run->regions.at[i];
        uint64_t end = region->start + region->bytes, shadow_end = shadow->start + shadow->bytes;
        if (region->shadow || !region->bytes || region->start >= shadow_end || end <= shadow->start)
            continue;
        region->shadow = shadow;
        shadow->start = region->start < shadow->start ? region->start : shadow->start;
        shadow->bytes = (end > shadow_end ? end : shadow_end) - shadow->start;
        shadow->shift = (int)min_i64(shadow->shift, granule_shift(run, i));
        cover_overlapping(run, shadow);
    }
}

static void add_shadow(Ctx *cx, Run *run, const Region *written)
{
    Shadow *shadow = NEW(cx, Shadow);
    *shadow = (Shadow){.start = written->start, .bytes = written->bytes, .shift = __builtin_ctz(MAX_GRANULE)};
    cover_overlapping(run, shadow);
    shadow->before = map_zeros(cx, shadow->bytes);
    shadow->used_stretches = NEW_ARRAY(cx, _Atomic bool, granule_count(shadow) / STRETCH_GRANULES + 1);
    uint32_t *memory = map_zeros(cx, 2 * granule_count(shadow) * sizeof(uint32_t));
    shadow->owners = (_Atomic uint32_t *)memory;
    shadow->cells = memory + granule_count(shadow);
}

void add_shadows(Ctx *cx, Run *run)
{
    run->shared_shift = granule_shift(run, all_shared_region(run->kernel));
    for (int i = 0; i < run->kernel->plan->args.count; i++) {
        const Region *region = &run->regions.at[i];
        if (!region->shadow && region->bytes && may_be_written(run, i))
            add_shadow(cx, run, region);
    }
}

bool find_owned_granule(const Shadow *shadow, size_t *granule)
{
    while (*granule < granule_count(shadow)) {
        bool is_used = shadow->used_stretches[*granule / STRETCH_GRANULES];
        if (is_used && shadow->owners[*granule])
            return true;
        *granule += is_used ? 1 : STRETCH_GRANULES - *granule % STRETCH_GRANULES;
    }
    return false;
}

static void rewind_shadow(const Shadow *shadow)
{
    for (size_t granule = 0; find_owned_granule(shadow, &granule); granule++) {
        uint64_t address = granule_address(shadow, granule);
        if (shadow->owners[granule] & CELL_WRITTEN)
            memcpy(global_memory(address), shadow->before + (address - shadow->start), (size_t)1 << shadow->shift);
        atomic_store_explicit(&shadow->owners[granule], 0, memory_order_relaxed);
    }
}

void rewind_memory(const Run *run)
{
    EACH (region, run->regions)
        if (region->shadow)
            rewind_shadow(region->shadow);
}

/* Epochs */

size_t shared_shadow_bytes(const Run *run)
{
    return ((run->launch->shared_bytes + MAX_GRANULE) >> run->shared_shift) * sizeof(uint32_t);
}

void first_epoch(Block *block)
{
    uint32_t *cells = block->shared_cells;
    for (size_t i = 0, count = shared_shadow_bytes(block->run) / sizeof *cells; i < count; i++)
        cells[i] = CELL_UNWRITTEN;
    block->epoch = CELL_EPOCH;
    block->is_careful = block->run->watched || block->clocks;
}

/* Never 0. Clusters that are 2^28 - 1 apart pass for one. */
static uint32_t owner_number(const Block *block)
{
    return (uint32_t)(block->cluster->ordinal % (UINT32_MAX >> CELL_FLAG_BITS)) + 1;
}

static void forget_epochs(Block *block)
{
    for (size_t i = 0; i < shared_shadow_bytes(block->run) / sizeof(uint32_t); i++)
        if (block->shared_cells[i] != IN_FLIGHT)
            block->shared_cells[i] &= CELL_UNWRITTEN;
    EACH (region, block->run->regions)
        for (size_t i = 0; region->shadow && i < granule_count(region->shadow); i++)
            if (region->shadow->owners[i] >> CELL_FLAG_BITS == owner_number(block))
                region->shadow->cells[i] = 0;
    block->epoch = 0;
}

void next_epoch(Block *block)
{
    if (block->epoch == LAST_EPOCH)
        forget_epochs(block);
    block->epoch += CELL_EPOCH;
}

/* Tracking */

/* What follows when `who` uses a granule that has been used since the last synchronization. */
static uint32_t next_use(uint32_t use, uint32_t who, bool writes, bool keeps_value)
{
    bool was_last = use >> CELL_FLAG_BITS == who;
    if (!writes && use & CELL_WRITTEN)
        return was_last ? use : CONFLICT;
    if (!writes)
        return was_last && !(use & CELL_CROWDED) ? use : CELL_READ_BY_MANY;
    if (was_last && !(use & CELL_CROWDED))
        return use | CELL_WRITTEN | (keeps_value ? 0 : CELL_UNSTABLE);
    return keeps_value && !(use & CELL_UNSTABLE) ? first_use(who, true) | CELL_CROWDED : CONFLICT;
}

static bool keeps_value(const Touch *touch, uint64_t offset, int shift)
{
    return touch->new_value && memcmp(touch->memory + offset, touch->new_value + offset, (size_t)1 << shift) == 0;
}

static _Noreturn void stop_at(Block *block, const Touch *touch, uint64_t offset, RaceKind kind)
{
    stop_at_race(block, race_at(block, touch, offset, kind));
}

/* During a replay, keeps the last access that could be the other party. */
static void watch(Block *block, const Touch *touch)
{
    Race *race = block->run->watched;
    if (!race || race->address - touch->address >= touch->bytes || race->region->space != touch->region->space)
        return;
    bool is_same_block = block->cluster->ordinal == race->later.cluster;
    bool conflicts = touch->access->writes || race->later.access->writes;
    bool is_candidate = race->kind == RACE_BETWEEN_BLOCKS ? conflicts && !is_same_block
                        : race->kind == RACE_IN_BLOCK     ? conflicts && touch->actor != race->later.actor
                                                          : touch->access->writes;
    if (is_candidate)
        race->earlier = party_of(block, touch->actor, touch->access);
}

static inline void track_cell(Block *block, const Touch *touch, uint32_t *cell, uint64_t offset, int shift)
{
    uint32_t use = first_use(touch->actor, touch->access->writes);
    if (*cell == IN_FLIGHT)
        stop_at(block, touch, offset, RACE_WITH_COPY);
    if (*cell >= block->epoch)
        use = next_use((*cell & ~CELL_UNWRITTEN) - block->epoch, touch->actor, touch->access->writes,
                       keeps_value(touch, offset, shift));
    if (use == CONFLICT)
        stop_at(block, touch, offset, RACE_IN_BLOCK);
    if (*cell & CELL_UNWRITTEN && !touch->access->writes) {
        read_unwritten(block, touch, offset, (size_t)1 << shift);
        use |= CELL_UNWRITTEN;
    }
    *cell = block->epoch | use;
}

void track_shared(Block *block, const Touch *touch)
{
    if (block->clocks) {
        track_shared_history(block, touch);
        return;
    }
    int shift = block->shared_shift;
    uint32_t *cell = shared_cell(block, touch->address);
    for (uint64_t offset = 0; offset < touch->bytes; offset += 1U << shift)
        track_cell(block, touch, cell++, offset, shift);
    watch(block, touch);
}

/* Returns whether the block has the granule to itself, or was the last to store the same value to it. */
static bool claim(Block *block, const Touch *touch, size_t granule, uint64_t offset)
{
    const Shadow *shadow = touch->region->shadow;
    _Atomic uint32_t *owner = &shadow->owners[granule];
    uint32_t me = owner_number(block), next = 0;
    uint32_t old = atomic_load_explicit(owner, memory_order_relaxed);
    do {
        /* While blocks run at once, another's value may not have arrived. Any doubt is settled by a serial replay. */
        bool can_compare = old && (!block->run->is_parallel || old >> CELL_FLAG_BITS == me);
        next = old ? next_use(old, me, touch->access->writes, can_compare && keeps_value(touch, offset, shadow->shift))
                   : first_use(me, touch->access->writes);
        if (next == CONFLICT)
            stop_at(block, touch, offset, RACE_BETWEEN_BLOCKS);
    } while (next != old && !atomic_compare_exchange_weak(owner, &old, next));
    _Atomic bool *is_used = &shadow->used_stretches[granule / STRETCH_GRANULES];
    if (!old && !*is_used)
        *is_used = true;
    if (next & ~old & CELL_WRITTEN)
        memcpy(shadow->before + (touch->address + offset - shadow->start), touch->memory + offset,
               (size_t)1 << shadow->shift);
    if (old >> CELL_FLAG_BITS != me && next >> CELL_FLAG_BITS == me)
        shadow->cells[granule] = 0;
    return next >> CELL_FLAG_BITS == me;
}

void track_global(Block *block, const Touch *touch)
{
    const Shadow *shadow = touch->region->shadow;
    int shift = shadow->shift;
    size_t granule = owner_at(shadow, touch->address) - shadow->owners;
    for (uint64_t offset = 0; offset < touch->bytes; offset += 1U << shift, granule++) {
        if (!claim(block, touch, granule, offset))
            continue;
        if (block->clocks)
            track_global_history(block, touch, &shadow->cells[granule], offset, (size_t)1 << shift);
        else
            track_cell(block, touch, &shadow->cells[granule], offset, shift);
    }
    watch(block, touch);
}

static void set_shared_cells(Block *block, uint64_t address, uint32_t bytes, uint32_t value)
{
    set_cells(shared_cell(block, address), bytes >> block->shared_shift, value);
}

void track_copy_start(Block *block, Actor actor, uint64_t address, uint32_t bytes)
{
    if (block->clocks)
        set_copy_time(block, actor, address, bytes, false);
    else
        set_shared_cells(block, address, bytes, IN_FLIGHT);
}

void track_copy_end(Block *block, Actor actor, uint64_t address, uint32_t bytes)
{
    if (block->clocks)
        set_copy_time(block, actor, address, bytes, true);
    else
        set_shared_cells(block, address, bytes, block->epoch | first_use(actor, true) | CELL_UNSTABLE);
}
