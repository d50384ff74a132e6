/* Finds data races. Memory is cut into granules, as large as the kernel's accesses allow, and each has a cell that says
 * who used it in the current epoch, the time since the block's last barrier. */
#pragma once

#include "sim/machine.h"

/* A cell is an epoch, an actor and these flags. */
enum {
    CELL_WRITTEN = 1 << 0,
    CELL_CROWDED = 1 << 1, /* several have read it, or stored the same value */
    CELL_UNSTABLE =
        1 << 2, /* read before it was written, or written with two values: no store by another is harmless */
    CELL_UNWRITTEN = 1 << 3, /* in shared memory, since the block began */
    CELL_FLAG_BITS = 4,
    CELL_READ_BY_MANY = CELL_CROWDED | CELL_UNSTABLE, /* with no actor */
    CELL_EPOCH = 1 << 15,
};

/* The cells of global memory. An owner is a block and the same flags, for the whole launch. */
typedef struct Shadow {
    uint64_t start, bytes;
    int shift;
    _Atomic uint32_t *owners;
    uint32_t *cells;              /* valid while one block has the granule to itself */
    char *before;                 /* what each granule held before it was first written, for replays */
    _Atomic bool *used_stretches; /* so that a launch costs nothing for the granules that it leaves alone */
} Shadow;

static inline size_t granule_count(const Shadow *shadow)
{
    return (shadow->bytes >> shadow->shift) + 2;
}

static inline _Atomic uint32_t *owner_at(const Shadow *shadow, uint64_t address)
{
    return &shadow->owners[(address >> shadow->shift) - (shadow->start >> shadow->shift)];
}

static inline uint64_t granule_address(const Shadow *shadow, size_t granule)
{
    return ((shadow->start >> shadow->shift) + granule) << shadow->shift;
}

/* Moves on to the first granule from this one that has an owner. False if none has. */
bool find_owned_granule(const Shadow *shadow, size_t *granule);

static inline char *global_memory(uint64_t address)
{
    return (char *)address; // NOLINT(performance-no-int-to-ptr)
}

/* Chooses the granules, and gives a shadow to each global region that may be written. */
void add_shadows(Ctx *cx, Run *run);
/* Undoes the kernel's writes to global memory, and forgets its owners. */
void rewind_memory(const Run *run);

size_t shared_shadow_bytes(const Run *run);
void first_epoch(Block *block);
void next_epoch(Block *block);

/* Work of an engine, which is over only for those whose clocks say so. No slot is a thread's own access. */
typedef struct {
    uint32_t slot, time;
} EngineTime;

/* An access within a region's bounds, about to be made. */
typedef struct {
    const Access *access;
    const Region *region;
    Actor actor;
    uint64_t address, bytes;
    char *memory;
    const char *new_value; /* NULL for a read, and for a copy */
    Block *home;           /* whose shared memory it is */
    EngineTime engine;
} Touch;

static inline Race race_at(const Block *block, const Touch *touch, uint64_t offset, RaceKind kind)
{
    return (Race){kind, touch->region, touch->address + offset, .later = party_of(block, touch->actor, touch->access)};
}

/* These stop the block at a race. */
void track_shared(Block *block, const Touch *touch);
void track_global(Block *block, const Touch *touch);

/* The first follows the tracking of a write. From the one to the other, any access to the destination of a copy is a
 * race. */
void track_copy_start(Block *block, Actor actor, uint64_t address, uint32_t bytes);
void track_copy_end(Block *block, Actor actor, uint64_t address, uint32_t bytes);

/* history.c does their work for kernels that need clocks. */
struct Use *map_uses(Ctx *cx);
void track_shared_history(Block *block, const Touch *touch);
void track_global_history(Block *block, const Touch *touch, uint32_t *cell, uint64_t offset, size_t bytes);
void set_copy_time(Block *block, Actor actor, uint64_t address, uint64_t bytes, bool has_landed);

/* unwritten.c puts a guess in the memory. */
void read_unwritten(Block *block, const Touch *touch, uint64_t offset, size_t bytes);
void check_workspace_read(Block *block, const Touch *touch);

static inline uint32_t *shared_cell(const Block *block, uint64_t address)
{
    return &block->shared_cells[(address - SHARED_BASE) >> block->shared_shift];
}

/* The cell of a granule's first use in an epoch, or by a block. */
static inline uint32_t first_use(uint32_t who, bool writes)
{
    return who << CELL_FLAG_BITS | (writes ? CELL_WRITTEN : CELL_UNSTABLE);
}

/* The common cases of track_shared. If these return false it must be called, and finds what they did harmless. */

typedef uint32_t FourCells __attribute__((vector_size(4 * sizeof(uint32_t)), aligned(sizeof(uint32_t)), may_alias));

static inline bool any_of(FourCells cells)
{
    uint64_t halves[2];
    memcpy(halves, &cells, sizeof halves);
    return halves[0] | halves[1];
}

ALWAYS_INLINE void set_cells(uint32_t *cells, uint32_t count, uint32_t value)
{
#pragma GCC unroll 1
    for (; count >= 4; count -= 4, cells += 4)
        *(FourCells *)cells = (FourCells){value, value, value, value};
    for (uint32_t i = 0; i < 3 && i < count; i++)
        cells[i] = value;
}

ALWAYS_INLINE bool track_one_read(uint32_t *cell, uint32_t epoch, uint32_t mine)
{
    bool is_others = *cell >= epoch && *cell != mine;
    if (*cell & (is_others ? CELL_WRITTEN | CELL_UNWRITTEN : CELL_UNWRITTEN))
        return false;
    *cell = is_others ? epoch | CELL_READ_BY_MANY : mine;
    return true;
}

ALWAYS_INLINE bool track_plain_read(Block *block, Actor actor, uint64_t address, uint32_t bytes)
{
    uint32_t epoch = block->epoch, mine = epoch | first_use(actor, false), many = epoch | CELL_READ_BY_MANY;
    uint32_t *cell = shared_cell(block, address), count = bytes >> block->shared_shift;
    if (count == 1 && *cell == many)
        return true;
    if (block->is_careful)
        return false;
    if (count == 1)
        return track_one_read(cell, epoch, mine);
#pragma GCC unroll 1
    for (; count >= 4; count -= 4, cell += 4) {
        FourCells uses = *(FourCells *)cell, are_others = (FourCells)((uses >= epoch) & (uses != mine));
        if (any_of(uses & ((are_others & CELL_WRITTEN) | CELL_UNWRITTEN)))
            return false;
        *(FourCells *)cell = (are_others & many) | (~are_others & mine);
    }
#pragma GCC unroll 1
    for (; count; count--, cell++)
        if (!track_one_read(cell, epoch, mine))
            return false;
    return true;
}

ALWAYS_INLINE bool track_plain_write(Block *block, Actor actor, uint64_t address, uint32_t bytes)
{
    uint32_t epoch = block->epoch, mine = epoch | first_use(actor, true);
    uint32_t *cells = shared_cell(block, address), count = bytes >> block->shared_shift;
    if (block->is_careful)
        return false;
    uint32_t whole = count - count % 4;
#pragma GCC unroll 1
    for (uint32_t i = 0; i < whole; i += 4)
        if (any_of((FourCells)(*(FourCells *)&cells[i] >= epoch)))
            return false;
#pragma GCC unroll 1
    for (uint32_t i = whole; i < count; i++)
        if (cells[i] >= epoch)
            return false;
    set_cells(cells, count, mine);
    return true;
}
