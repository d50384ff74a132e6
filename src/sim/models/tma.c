/* Copies of tiles by the tensor memory accelerator. The bytes move at once, but the clocks keep the copy in flight for
 * each thread until that has seen the wait for it, so nothing can tell it from one that is as late as may be. */
#include "base/integer.h"
#include "sim/counts.h"
#include "sim/memory.h"
#include "sim/models/barriers.h"

enum { CHUNK_BYTES = 16, TILE_ALIGNMENT = 128, MAX_BOX = 256 };

_Static_assert(sizeof(TensorMap) <= ENCODED_MAP_BYTES, "it stands in for a CUtensorMap");

/* The rules of cuTensorMapEncodeTiled in cuda.h. */
static const char *map_refusal(const TensorMap *map)
{
    if (map->rank < 1 || map->rank > MAX_TENSOR_RANK)
        return "its rank must be 1 to 5";
    if (!is_power_of_two(map->element_bytes) || map->element_bytes > 8)
        return "its elements must have 1, 2, 4 or 8 bytes";
    if (map->address % CHUNK_BYTES)
        return "its address must be 16-byte aligned";
    for (uint32_t axis = 0; axis < map->rank; axis++) {
        if (map->extents[axis] < 1 || map->extents[axis] > 1ULL << 32)
            return "its extents must be 1 to 2^32";
        if (map->box[axis] < 1 || map->box[axis] > MAX_BOX)
            return "its box must have 1 to 256 elements along each axis";
        if (axis && (map->pitches[axis - 1] % CHUNK_BYTES || map->pitches[axis - 1] >= 1ULL << 40))
            return "its strides must be multiples of 16 bytes below 2^40";
    }
    uint32_t row_bytes = map->box[0] * map->element_bytes, swizzle = map->swizzle_bytes;
    if (row_bytes % CHUNK_BYTES)
        return "its box's rows must be multiples of 16 bytes";
    if (swizzle && swizzle != 32 && swizzle != 64 && swizzle != 128)
        return "its swizzle must span 32, 64 or 128 bytes";
    return swizzle && row_bytes > swizzle ? "its box's rows must fit the swizzle's span" : NULL;
}

typedef struct {
    Thread *thread;
    const Access *shared, *global;
    TensorMap map;
    int64_t corner[MAX_TENSOR_RANK];
    uint64_t rows, row_bytes;
    EngineTime in_shared, in_global;
} TileCopy;

/* The map's pointer is at `word`, and the coordinates follow it. */
static TileCopy describe_copy(Thread *thread, const Site *site, const Access *map_access, int word)
{
    TileCopy copy = {.thread = thread, .shared = site->pointers, .global = map_access + 1, .rows = 1};
    const TensorMap *map = &copy.map;
    memcpy(&copy.map,
           checked_memory(thread, thread->index, map_access, operand_pointer(thread, word), ENCODED_MAP_BYTES, NULL),
           sizeof copy.map);
    Block *block = thread->block;
    const char *refusal = map_refusal(map);
    if (refusal)
        stop(block, thread->index, site->line, "uses a tensor map that the driver would refuse: %s", refusal);
    if (map->rank != (uint32_t)site->model.variant)
        stop(block, thread->index, site->line, "gives %d coordinates for a tensor map of rank %u", site->model.variant,
             map->rank);
    copy.row_bytes = (uint64_t)map->box[0] * map->element_bytes;
    if (copy.row_bytes < map->swizzle_bytes)
        stop(block, thread->index, site->line,
             "uses a tensor map whose rows are shorter than its swizzle, which the simulator does not model");
    for (uint32_t axis = 0; axis < map->rank; axis++) {
        copy.corner[axis] = (int32_t)operand_word(thread, word + 2 + (int)axis);
        copy.rows *= axis ? map->box[axis] : 1;
    }
    if (copy.corner[0] * map->element_bytes % CHUNK_BYTES)
        stop(block, thread->index, site->line, "starts %s at element %lld of its rows, which is not 16-byte aligned",
             site->model.title, (long long)copy.corner[0]);
    return copy;
}

/* The part of one of the box's rows that lies in the tensor. */
typedef struct {
    uint64_t address, skipped, bytes;
} Span;

static Span row_span(const TileCopy *copy, uint64_t row)
{
    const TensorMap *map = &copy->map;
    int64_t first = max_i64(copy->corner[0], 0), end = min_i64(copy->corner[0] + map->box[0], (int64_t)map->extents[0]);
    uint64_t address = map->address + first * map->element_bytes;
    for (uint32_t axis = 1; axis < map->rank; row /= map->box[axis++]) {
        uint64_t index = copy->corner[axis] + row % map->box[axis];
        if (index >= map->extents[axis])
            return (Span){0};
        address += index * map->pitches[axis - 1];
    }
    if (end <= first)
        return (Span){0};
    return (Span){address, (first - copy->corner[0]) * map->element_bytes, (end - first) * map->element_bytes};
}

static char *global_row(const TileCopy *copy, Span span)
{
    Thread *thread = copy->thread;
    return engine_memory(thread, thread->index, copy->global, span.address, span.bytes, copy->in_global);
}

/* A swizzle permutes the chunks within a row, so each row is one access. */
static char *shared_row(const TileCopy *copy, uint64_t address)
{
    Thread *thread = copy->thread;
    return engine_memory(thread, thread->index, copy->shared, address, copy->row_bytes, copy->in_shared);
}

static void copy_swizzled(const TileCopy *copy, char *to, const char *from, uint64_t address)
{
    uint64_t twist = swizzled(address, copy->map.swizzle_bytes) ^ address;
    for (uint64_t at = 0; at < copy->row_bytes; at += CHUNK_BYTES)
        memcpy(to + (at ^ twist), from + at, CHUNK_BYTES);
}

static void check_tile(const TileCopy *copy, uint64_t address)
{
    Access start = *copy->shared;
    start.alignment = TILE_ALIGNMENT;
    home_of(copy->thread, &start, &address);
    checked_region(copy->thread, copy->thread->index, &start, address, copy->rows * copy->row_bytes);
}

static void load_tile(TileCopy *copy, const Site *site, uint64_t tile, uint64_t barrier, bool counts)
{
    Thread *thread = copy->thread;
    check_tile(copy, tile);
    Gate *gate = mbarrier_at(thread, &site->pointers[1], barrier, true);
    copy->in_shared = copy->in_global = (EngineTime){gate->slot, gate->phase};
    for (uint64_t row = 0; row < copy->rows; row++, tile += copy->row_bytes) {
        char values[MAX_BOX * sizeof(uint64_t)];
        Span span = row_span(copy, row);
        memset(values, 0, copy->row_bytes);
        if (span.bytes)
            memcpy(values + span.skipped, global_row(copy, span), span.bytes);
        if (span.bytes && counts)
            count_span(thread->block, copy->global, span.address, span.bytes);
        copy_swizzled(copy, shared_row(copy, tile), values, tile);
    }
    bring_bytes(thread, site, gate, (uint32_t)(copy->rows * copy->row_bytes));
}

/* (tile, mbarrier, map, coordinates, ...) */
static void run_own_load(Thread *thread, const Site *site)
{
    TileCopy copy = describe_copy(thread, site, &site->pointers[2], 4);
    uint64_t tile = operand_pointer(thread, 0), own = tile;
    const Block *home = home_of(thread, site->pointers, &own);
    load_tile(&copy, site, tile, cluster_address(operand_pointer(thread, 2), home->rank), true);
}

/* (tile, mbarrier, map, coordinates, mask of blocks, 64-bit hint, whether to use the mask, ...) */
static void run_cluster_load(Thread *thread, const Site *site)
{
    int mask_word = 6 + site->model.variant;
    if (!operand_word(thread, mask_word + 3)) {
        run_own_load(thread, site);
        return;
    }
    uint32_t mask = operand_word(thread, mask_word), blocks = thread->block->run->cluster_blocks;
    if (!mask || mask >> blocks)
        stop(thread->block, thread->index, site->line, "multicasts to the blocks %#x of a cluster of %u", mask, blocks);
    TileCopy copy = describe_copy(thread, site, &site->pointers[2], 4);
    EACH_LANE (rank, mask)
        load_tile(&copy, site, cluster_address(operand_pointer(thread, 0), rank),
                  cluster_address(operand_pointer(thread, 2), rank), rank == (uint64_t)__builtin_ctz(mask));
}

/* (tile, map, coordinates, ...) */
static void run_store(Thread *thread, const Site *site)
{
    TileCopy copy = describe_copy(thread, site, &site->pointers[1], 2);
    for (uint32_t axis = 0; axis < copy.map.rank; axis++)
        if (copy.corner[axis] < 0)
            stop(thread->block, thread->index, site->line, "gives a TMA store a negative coordinate");
    uint64_t tile = operand_pointer(thread, 0);
    check_tile(&copy, tile);
    Groups *groups = &thread->stores;
    if (!groups->slot) {
        groups->slot = new_engine(thread, thread->index, site);
        new_engine(thread, thread->index, site);
    }
    copy.in_shared = (EngineTime){groups->slot, groups->committed};
    copy.in_global = (EngineTime){groups->slot + 1, groups->committed};
    for (uint64_t row = 0; row < copy.rows; row++, tile += copy.row_bytes) {
        char values[MAX_BOX * sizeof(uint64_t)];
        copy_swizzled(&copy, values, shared_row(&copy, tile), tile);
        Span span = row_span(&copy, row);
        if (!span.bytes)
            continue;
        memcpy(global_row(&copy, span), values, span.bytes);
        count_span(thread->block, copy.global, span.address, span.bytes);
    }
}

static void commit_stores(Thread *thread, const Site *site)
{
    (void)site;
    thread->stores.committed++;
}

enum { UNTIL_READ = 1, UNTIL_WRITTEN = 2 }; /* how many of the slots */

static void wait_for_stores(Thread *thread, const Site *site)
{
    const Groups *groups = &thread->stores;
    uint32_t may_remain = operand_word(thread, 0);
    for (int i = 0; groups->slot && groups->committed > may_remain && i < site->model.variant; i++)
        learn(thread, groups->slot + i, groups->committed - may_remain);
}

#define ASYNC(what) .proxy = PROXY_ASYNC, .title = (what)
#define TILE .bytes = CHUNK_BYTES, .alignment = CHUNK_BYTES
#define MAP .bytes = ENCODED_MAP_BYTES, .alignment = ENCODED_MAP_ALIGNMENT
#define TENSOR .space = SPACE_GLOBAL, .alignment = CHUNK_BYTES

static const Access of_load[] = {{TILE, ASYNC("a TMA load"), .writes = true},
                                 {MBARRIER_ACCESS, .may_be_remote = true},
                                 {MAP},
                                 {TENSOR, ASYNC("a TMA load")},
                                 {0}};
static const Access of_store[] = {
    {TILE, ASYNC("a TMA store")}, {MAP}, {TENSOR, ASYNC("a TMA store"), .writes = true}, {0}};

#define RANK(rank, name, what, function, accesses)                                                              \
    {                                                                                                           \
        "nvvm.cp.async.bulk.tensor." name ".tile." #rank "d", HAS_SM90,                                         \
        {                                                                                                       \
            .title = (what), .run = (function), .variant = (rank), .pointers = (accesses), .needs_clocks = true \
        }                                                                                                       \
    }
#define RANKS(...) \
    RANK(1, __VA_ARGS__), RANK(2, __VA_ARGS__), RANK(3, __VA_ARGS__), RANK(4, __VA_ARGS__), RANK(5, __VA_ARGS__)

const ModelRow tma_models[] = {
    RANKS("g2s", "a TMA load", run_cluster_load, of_load),
    RANKS("g2s.cta", "a TMA load", run_own_load, of_load),
    RANKS("s2g", "a TMA store", run_store, of_store),
    {"nvvm.cp.async.bulk.commit.group", HAS_SM90, {.run = commit_stores}},
    {"nvvm.cp.async.bulk.wait.group", HAS_SM90, {.run = wait_for_stores, .variant = UNTIL_WRITTEN}},
    {"nvvm.cp.async.bulk.wait.group.read", HAS_SM90, {.run = wait_for_stores, .variant = UNTIL_READ}},
    {0},
};
