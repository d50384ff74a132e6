#include "sim/memory.h"

#include "sim/counts.h"
#include "sim/models/floats.h"
#include "sim/reuse.h"

ALWAYS_INLINE bool holds(const Region *region, uint64_t address, uint64_t bytes)
{
    uint64_t offset = address - region->start;
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

ALWAYS_INLINE bool is_aligned(const Access *access, uint64_t address)
{
    return (address & (access->alignment - 1)) == 0;
}

/* Shared buffers overlap when their lives do not, so an access that does not name one gets all of shared memory. */
static const Region *search_regions(const Run *run, const Access *access, uint64_t address, uint64_t bytes)
{
    const Region *all_shared = &run->regions.at[all_shared_region(run->kernel)];
    if (access->space == SPACE_SHARED || (access->space == SPACE_GENERIC && holds(all_shared, address, bytes)))
        return all_shared;
    const Region *found = NULL;
    EACH (region, run->regions)
        if ((access->space == SPACE_GENERIC || access->space == region->space) && holds(region, address, bytes) &&
            (!found || (access->writes && !found->is_writable)))
            found = region;
    return found;
}

const Region *checked_region(Thread *thread, Actor actor, const Access *access, uint64_t address, uint64_t bytes)
{
    Block *block = thread->block;
    const Region *region = access->region == ANY_REGION ? search_regions(block->run, access, address, bytes)
                                                        : &block->regions[access->region];
    unsigned long long count = bytes;
    if (!region)
        stop(block, actor, access->line, "%s %llu bytes out of bounds: no buffer holds them", access_verb(access),
             count);
    long long offset = (long long)(address - region->start);
    if (!holds(region, address, bytes))
        stop(block, actor, access->line, "%s out of bounds: %llu bytes at byte %lld of %s, which has %llu",
             access_verb(access), count, offset, region->name, (unsigned long long)region->bytes);
    if (!is_aligned(access, address))
        stop(block, actor, access->line,
             "%s %llu bytes at byte %lld of %s, which is misaligned: it must be %u-byte aligned", access_verb(access),
             count, offset, region->name, access->alignment);
    if (access->writes && !region->is_writable)
        stop(block, actor, access->line, "writes byte %lld of %s, which is read-only", offset, region->name);
    return region;
}

ALWAYS_INLINE char *host_address(const Thread *thread, Space space, uint64_t address)
{
    if (space == SPACE_SHARED)
        return thread->block->shared + (address - SHARED_BASE);
    if (space == SPACE_LOCAL)
        return thread->local + (address - LOCAL_BASE);
    return global_memory(address);
}

Block *home_of(Thread *thread, const Access *access, uint64_t *address)
{
    Block *block = thread->block;
    uint64_t rank = *address / CLUSTER_WINDOW - 1;
    if (access->may_be_remote && rank == block->run->cluster_blocks)
        stop(block, thread->index, access->line, "accesses a block outside its cluster of %u",
             block->run->cluster_blocks);
    if (!access->may_be_remote || rank >= block->run->cluster_blocks)
        return block;
    *address %= CLUSTER_WINDOW;
    return &block->cluster->blocks[rank];
}

ALWAYS_INLINE char *touch_memory(Thread *thread, Touch touch)
{
    touch.home = home_of(thread, touch.access, &touch.address);
    const Region *region = touch.region = checked_region(thread, touch.actor, touch.access, touch.address, touch.bytes);
    touch.memory =
        host_address(region->space == SPACE_SHARED ? touch.home->threads : thread, region->space, touch.address);
    if (region->space == SPACE_SHARED) {
        track_shared(thread->block, &touch);
        track_reuse(thread->block, &touch);
    } else if (region->shadow) {
        track_global(thread->block, &touch);
    }
    if (region->has_unwritten && !touch.access->writes)
        check_workspace_read(thread->block, &touch);
    return touch.memory;
}

__attribute__((noinline)) char *checked_memory(Thread *thread, Actor actor, const Access *access, uint64_t address,
                                               uint64_t bytes, const void *value)
{
    return touch_memory(
        thread, (Touch){.access = access, .actor = actor, .address = address, .bytes = bytes, .new_value = value});
}

char *engine_memory(Thread *thread, Actor actor, const Access *access, uint64_t address, uint64_t bytes,
                    EngineTime engine)
{
    return touch_memory(
        thread, (Touch){.access = access, .actor = actor, .address = address, .bytes = bytes, .engine = engine});
}

/* The fast paths. They handle the plain cases, and leave all else to checked_memory. */

ALWAYS_INLINE bool is_plainly_within(const Thread *thread, const Access *access, uint64_t address, uint32_t bytes)
{
    const Region *region = &thread->block->regions[access->region];
    return holds(region, address, bytes) && is_aligned(access, address);
}

static const char *load_any(Thread *thread, const Access *access, uint64_t address)
{
    return checked_memory(thread, thread->index, access, address, access->bytes, NULL);
}

static inline bool is_plain_global_read(const Thread *thread, const Access *access, uint64_t address, uint32_t bytes)
{
    const Region *region = &thread->block->regions[access->region];
    return is_plainly_within(thread, access, address, bytes) && !region->shadow && !region->has_unwritten;
}

const char *load_some(Thread *thread, const Access *access, uint64_t address, uint32_t bytes)
{
    if (access->space == SPACE_GLOBAL && access->region != ANY_REGION &&
        is_plain_global_read(thread, access, address, bytes))
        return host_address(thread, SPACE_GLOBAL, address);
    return checked_memory(thread, thread->index, access, address, bytes, NULL);
}

static const char *load_global(Thread *thread, const Access *access, uint64_t address)
{
    if (is_plain_global_read(thread, access, address, access->bytes))
        return host_address(thread, SPACE_GLOBAL, address);
    return load_any(thread, access, address);
}

static const char *load_local(Thread *thread, const Access *access, uint64_t address)
{
    if (is_plainly_within(thread, access, address, access->bytes))
        return host_address(thread, SPACE_LOCAL, address);
    return load_any(thread, access, address);
}

/* Everything but the last call is inline, so the usual case saves no registers. */
ALWAYS_INLINE const char *load_shared_for(Thread *thread, Actor actor, const Access *access, uint64_t address,
                                          uint32_t bytes)
{
    Block *block = thread->block;
    if (is_plainly_within(thread, access, address, bytes) &&
        !is_stale(block, &block->regions[access->region], address, bytes) &&
        track_plain_read(block, actor, address, bytes))
        return host_address(thread, SPACE_SHARED, address);
    return checked_memory(thread, actor, access, address, bytes, NULL);
}

#define DEFINE_LOAD(name, bytes, ...)                                                                  \
    __VA_ARGS__ static const char *load_##name(Thread *thread, const Access *access, uint64_t address) \
    {                                                                                                  \
        return load_shared_for(thread, thread->index, access, address, bytes);                         \
    }
DEFINE_LOAD(shared, access->bytes, )
DEFINE_LOAD(1, 1, )
DEFINE_LOAD(2, 2, )
DEFINE_LOAD(4, 4, )
DEFINE_LOAD(8, 8, __attribute__((target("avx2"))))
DEFINE_LOAD(16, 16, __attribute__((target("avx2"))))
DEFINE_LOAD(32, 32, __attribute__((target("avx2"))))

const char *load_for(Thread *thread, Actor actor, const Access *access, uint64_t address)
{
    if (access->space == SPACE_SHARED)
        return load_shared_for(thread, actor, access, address, access->bytes);
    return checked_memory(thread, actor, access, address, access->bytes, NULL);
}

static const char *load_counted(Thread *thread, const Access *access, uint64_t address)
{
    count_access(thread, access, address, access->bytes);
    return load_helper(access, false)(thread, access, address);
}

LoadHelper load_helper(const Access *access, bool counts)
{
    static const LoadHelper by_space[] = {load_any, load_global, load_shared, load_local};
    static const LoadHelper by_size[] = {[1] = load_1, [2] = load_2,   [4] = load_4,
                                         [8] = load_8, [16] = load_16, [32] = load_32};
    if (counts || access->region == ANY_REGION)
        return counts ? load_counted : load_any;
    bool has_own = access->space == SPACE_SHARED && access->bytes < (uint32_t)COUNT_OF(by_size) &&
                   by_size[access->bytes] && host_has_avx2();
    return has_own ? by_size[access->bytes] : by_space[access->space];
}

static void store_any(Thread *thread, const Access *access, uint64_t address, const void *value)
{
    memcpy(checked_memory(thread, thread->index, access, address, access->bytes, value), value, access->bytes);
}

ALWAYS_INLINE bool track_shared_write(Thread *thread, const Access *access, uint64_t address, uint32_t bytes)
{
    note_writer(thread->block, &thread->block->regions[access->region], address, bytes);
    return track_plain_write(thread->block, thread->index, address, bytes);
}

ALWAYS_INLINE void store_sized(Thread *thread, const Access *access, uint64_t address, const void *value,
                               uint32_t bytes)
{
    if (is_plainly_within(thread, access, address, bytes) &&
        (access->space == SPACE_LOCAL || track_shared_write(thread, access, address, bytes)))
        memcpy(host_address(thread, access->space, address), value, bytes);
    else
        store_any(thread, access, address, value);
}

#define DEFINE_STORE(bytes)                                                                              \
    static void store_##bytes(Thread *thread, const Access *access, uint64_t address, const void *value) \
    {                                                                                                    \
        store_sized(thread, access, address, value, bytes);                                              \
    }
DEFINE_STORE(1)
DEFINE_STORE(2)
DEFINE_STORE(4)
DEFINE_STORE(8)
DEFINE_STORE(16)

static void store_counted(Thread *thread, const Access *access, uint64_t address, const void *value)
{
    count_access(thread, access, address, access->bytes);
    store_helper(access, false)(thread, access, address, value);
}

StoreHelper store_helper(const Access *access, bool counts)
{
    if (counts)
        return store_counted;
    static const StoreHelper helpers[] = {[1] = store_1, [2] = store_2, [4] = store_4, [8] = store_8, [16] = store_16};
    bool is_plain =
        access->region != ANY_REGION && access->space != SPACE_GLOBAL && access->bytes < (uint32_t)COUNT_OF(helpers);
    return is_plain && helpers[access->bytes] ? helpers[access->bytes] : store_any;
}

void start_async_write(Thread *thread, const Access *access, uint64_t address)
{
    Block *block = thread->block;
    if (!is_plainly_within(thread, access, address, access->bytes) ||
        !track_shared_write(thread, access, address, access->bytes))
        checked_memory(thread, thread->index, access, address, access->bytes, NULL);
    track_copy_start(block, thread->index, address, access->bytes);
}

/* It is checked first, so that a wild length is an error and not a long count. */
static void count_range(Thread *thread, const Access *access, uint64_t address, uint64_t bytes)
{
    checked_region(thread, thread->index, access, address, bytes);
    count_access(thread, access, address, (uint32_t)bytes);
}

void run_memory_copy(Thread *thread, const Site *site)
{
    uint64_t bytes = operand_pointer(thread, 4);
    if (!bytes)
        return;
    for (int i = 0; i < 2 && thread->block->counts; i++)
        count_range(thread, &site->pointers[i], operand_pointer(thread, 2 * i), bytes);
    const char *from =
        checked_memory(thread, thread->index, &site->pointers[1], operand_pointer(thread, 2), bytes, NULL);
    memmove(checked_memory(thread, thread->index, &site->pointers[0], operand_pointer(thread, 0), bytes, from), from,
            bytes);
}

void run_memory_fill(Thread *thread, const Site *site)
{
    char value[256];
    memset(value, (uint8_t)operand_word(thread, 2), sizeof value);
    uint64_t address = operand_pointer(thread, 0), bytes = operand_pointer(thread, 3);
    if (bytes)
        count_range(thread, &site->pointers[0], address, bytes);
    for (uint64_t done = 0; done < bytes; done += sizeof value) {
        size_t part = bytes - done < sizeof value ? bytes - done : sizeof value;
        memcpy(checked_memory(thread, thread->index, &site->pointers[0], address + done, part, value), value, part);
    }
}
