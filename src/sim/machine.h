/* The state of a launch while it runs. Each host worker has one Cluster, which it uses again and again. Most kernels
 * have clusters of one block. */
#pragma once

#include "sim/fiber.h"
#include "sim/program.h"

#include <stdalign.h>
#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

typedef struct Block Block;
typedef struct Cluster Cluster;
typedef struct Clocks Clocks;
typedef struct Gate Gate;
typedef struct Requests Requests;

/* Asynchronous work that is committed and awaited in groups. */
typedef struct {
    uint32_t slot; /* in the clocks; 0 until it is needed */
    uint32_t committed;
} Groups;

enum { OPERAND_BYTES = 128, RESULT_BYTES = 64 };

struct Thread {
    alignas(64) char operands[OPERAND_BYTES];
    char results[RESULT_BYTES];
    Block *block;
    Warp *warp;
    Fiber *next;          /* where to go when it must wait */
    const Site *waits_at; /* NULL once it has ended */
    char *local;
    uint32_t index;
    uint32_t oldest_copy, newest_copy, copy_groups; /* its cp.async in flight; 0 is no copy */
    Fiber fiber;
    const Gate *gate; /* that it is blocked at */
    Groups stores;    /* by TMA. The slot is for their reading, and the next one for their writing. */
    uint32_t cluster_arrivals;
};

/* Sets of lanes are bit masks. */
struct Warp {
    Thread *lanes;
    uint64_t live, here; /* those that have not ended, and those at the site in question */
    uint64_t ready, blocked, chained;
    const Thread *stuck; /* at a collective, for want of the thread `awaited` */
    uint32_t awaited;
    uint32_t time;
    bool has_learned;  /* since its common clock was worked out */
    bool lanes_differ; /* from that clock, in more than their own times */
    struct {
        Groups groups;
        uint32_t completed;
        bool is_fenced;
        const Site *last;
        uint64_t digest; /* of all that it has run */
    } wgmma;
};

// NOLINTBEGIN(bugprone-macro-parentheses): the first arguments are declarators
#define EACH_LANE(lane, mask)                                                                                 \
    for (uint64_t lane##_left = (mask), lane = 0; lane##_left && (lane = __builtin_ctzll(lane##_left), true); \
         lane##_left &= lane##_left - 1)
#define EACH_WARP(warp, block) for (Warp *warp = (block)->warps; warp < (block)->warps + (block)->run->warps; warp++)
#define EACH_BLOCK(block, cluster) \
    for (Block *block = (cluster)->blocks; block < (cluster)->blocks + (cluster)->run->cluster_blocks; block++)
// NOLINTEND(bugprone-macro-parentheses)

static inline uint64_t first_lanes(int count)
{
    return count >= 64 ? UINT64_MAX : ((uint64_t)1 << count) - 1;
}

/* Who makes an access: a thread's index, or WARP_ACTORS plus a warp's, whose lanes share it in no documented way. */
typedef uint32_t Actor;
enum { WARP_ACTORS = MAX_BLOCK_THREADS };

typedef struct {
    uint64_t cluster, block; /* the one's ordinal, and the other's index in the grid */
    uint32_t rank;
    Actor actor;
    const Access *access;
} Party;

typedef enum {
    RACE_NONE,
    RACE_IN_BLOCK,
    RACE_BETWEEN_BLOCKS,
    RACE_WITH_COPY,
    RACE_BETWEEN_PROXIES,
    RACE_WITH_NOTHING, /* a read of what is unwritten */
} RaceKind;

/* The shadows are too small to name the earlier party of a race. A replay that watches the address finds it. */
typedef struct {
    RaceKind kind;
    const Region *region;
    uint64_t address;
    Party later, earlier;
} Race;

typedef struct {
    bool happened;
    uint64_t cluster, block;
    int line;
    Race race;
    char text[640]; /* unless it is a race */
} Fault;

/* What a cluster's first reads of unwritten memory give, in place of the poison. */
typedef struct {
    uint16_t pattern;
    uint64_t reads;
} Guess;

/* What all workers share. */
typedef struct {
    const Kernel *kernel;
    const Launch *launch;
    Entry entry;
    VEC(Region) regions;
    uint32_t threads, warps, cluster_blocks;
    uint64_t clusters, simulated;
    int shared_shift; /* a cell of the shared shadow stands for 2^shift bytes */
    int64_t max_trips;
    bool is_parallel, counts;
    Race *watched;
    bool *suspects; /* for each simulated cluster, whether it has read unwritten memory */
    const Guess *guess;
} Run;

/* A cp.async in flight. Its number is one more than the word of shared memory where its destination starts. */
typedef struct {
    const Site *site;
    const char *source;
    uint32_t source_bytes, group, next;
} Copy;

struct Block {
    const Region *regions;
    char *shared;
    uint32_t *shared_cells;
    int shared_shift;
    uint32_t epoch;  /* as it stands in a cell; barriers advance it */
    bool is_careful; /* no access may take a fast path */
    int64_t trips_left;
    uint16_t *writers;        /* see reuse.h */
    uint64_t written_buffers; /* those with rivals that it has written, as buffer_bits */

    const Run *run;
    Cluster *cluster;
    uint64_t index;
    uint32_t rank;
    Thread *threads;
    Warp *warps;
    Copy *copies;
    char *stacks;
    Clocks *clocks;     /* the cluster's, if the kernel needs them */
    LineCounts *counts; /* the cluster's, if they are wanted */
};

struct Cluster {
    const Run *run;
    uint64_t ordinal; /* among those that are simulated */
    Block blocks[MAX_CLUSTER_BLOCKS];
    Requests *requests;
    LineCounts *counts;
    uint64_t unwritten_reads;
    Race last_guess;
    char *stack;
    Fiber host, scheduler, abandoned;
    Fault fault;
};

static inline int lane_count(const Thread *thread)
{
    return thread->block->run->kernel->chip->lanes;
}

static inline uint64_t lane_bit(const Thread *thread)
{
    return (uint64_t)1 << (thread - thread->warp->lanes);
}

static inline Actor warp_actor(const Warp *warp)
{
    return WARP_ACTORS + (Actor)(warp - warp->lanes->block->warps);
}

static inline Party party_of(const Block *block, Actor actor, const Access *access)
{
    return (Party){block->cluster->ordinal, block->index, block->rank, actor, access};
}

static inline void count(const Block *block, int line, Counter counter, uint64_t more)
{
    if (block->counts)
        block->counts[line].of[counter] += more;
}

/* block.c */

/* Pages that cost nothing until they are touched. These two live as long as the context. */
void *map_zeros(Ctx *cx, size_t bytes) __attribute__((returns_nonnull));
Cluster *new_cluster(Ctx *cx, const Run *run);
/* False if cluster->fault happened. */
bool run_cluster(Cluster *cluster, uint64_t ordinal);

/* Bytes that are NaN in every floating-point type but the fnuz ones, and large as integers. */
enum { POISON = 0x7fff };
void fill_with_poison(char *memory, size_t bytes);

/* For models. */
uint64_t needs_no_lane(const Warp *warp, int lane);
uint64_t needs_whole_warp(const Warp *warp, int lane);
void only_meet(Warp *warp, const Site *site);
/* Lets the warp's other lanes catch up. */
void yield(Thread *thread);

/* Kernels call these. */
void sim_wait(Thread *thread, const Site *site);
void sim_count_trip(Thread *thread, const Site *site);
_Noreturn void sim_trap(Thread *thread, const Site *site);

/* deadlock.c */

/* Once no thread can run. */
void check_all_have_ended(Cluster *cluster);

/* report.c */

typedef struct {
    char text[80];
} Phrase;

/* The x, y or z of a linear index. */
uint32_t coordinate(uint64_t index, const uint32_t extents[3], int axis);
Phrase actor_name(const Run *run, Actor actor);
Phrase block_name(const Run *run, uint64_t index);
/* "at line 7", or that the line is unknown. */
Phrase at_line(int line);
const char *access_verb(const Access *access);

/* These abandon the block's fibers, and return from run_cluster. The text follows the actor's name. */
_Noreturn void stop(Block *block, Actor actor, int line, const char *format, ...) PRINTF_LIKE(4, 5);
_Noreturn void stop_at_race(Block *block, Race race);

_Noreturn void fail_with_fault(Ctx *cx, const Run *run, const Fault *fault, const char *postscript);

static inline uint32_t operand_word(const Thread *thread, int word)
{
    uint32_t value = 0;
    memcpy(&value, thread->operands + sizeof value * word, sizeof value);
    return value;
}

/* It takes two words. */
static inline uint64_t operand_pointer(const Thread *thread, int word)
{
    return operand_word(thread, word) | (uint64_t)operand_word(thread, word + 1) << 32;
}

static inline void set_result_word(Thread *thread, int word, uint32_t value)
{
    memcpy(thread->results + sizeof value * word, &value, sizeof value);
}
