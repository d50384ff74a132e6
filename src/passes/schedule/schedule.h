/* A function that is being scheduled, and the primitives that change it. docs/scheduling.md says what each does.
 * A primitive fails unless it can prove that the result stays the same. Call it through try_step, which undoes what it
 * had done by then. */
#pragma once

#include "passes/kernel.h"

/* A block, which stays the same while primitives rebuild its statement. */
typedef struct {
    int id;
} Block;
typedef VEC(Block) Blocks;
#define ROOT_BLOCK ((Block){0})

/* A loop is known by its variable. */
typedef Expr Loop;
typedef Exprs Loops;

typedef struct {
    Exprs params, results;
} IndexMap;

/* All that a step changes. */
typedef struct {
    Stmt body;       /* its loops count from 0, and each has a variable of its own */
    Buffers buffers; /* those of the root block; never changed in place */
    Attrs attrs;
    uint64_t random;
} Draft;

typedef struct {
    Ctx *cx;
    const Func *source;
    DType index_type; /* of the parameters of index maps */
    Draft draft;
    Loc step; /* where the step that is being taken stands in its trace */

    Analyzer *an;
    int lasting_facts;
    Map written_if; /* a parameter -> the condition on sizes without which the source leaves it alone */
    /* These only grow, so a step that is undone leaves nothing in them that can be reached. */
    int last_block;
    Map traits;   /* a block's name, by address -> its BlockTraits */
    Map origins;  /* a buffer -> the one that it stands in for */
    Map bound_at; /* a loop -> the Loc of the step that bound it */
} Schedule;

/* `func` has been verified in block form. */
Schedule *start_schedule(Ctx *cx, const Func *func, uint64_t seed);
/* If `step` fails, this is false, the context holds the reason, and the schedule is as it was. */
bool try_step(Schedule *sch, void (*step)(Schedule *sch, void *data), void *data);
const Func *scheduled_func(Schedule *sch);
/* Fails, at the step that bound them, if threads race or need memory that they cannot see. Steps on the way to a
 * finished schedule may. */
void check_thread_memory(Schedule *sch);

/* Lookups */
Block sch_get_block(Schedule *sch, const char *name);
Loops sch_get_loops(Schedule *sch, Block block);
Blocks sch_blocks_in_block(Schedule *sch, Block block);
Blocks sch_blocks_in_loop(Schedule *sch, Loop loop);
Blocks sch_get_producers(Schedule *sch, Block block);
Blocks sch_get_consumers(Schedule *sch, Block block);
Blocks sch_get_output_blocks(Schedule *sch, Block scope);
/* The buffers that a block reads or writes, numbered as TVM numbers them. */
Buffer sch_nth_buffer(Schedule *sch, Block block, bool is_write, int64_t index);

/* Loops. One factor may be -1, for as many as it takes. */
Loops sch_split(Schedule *sch, Loop loop, Integers factors, bool may_guard);
Loop sch_fuse(Schedule *sch, Loops loops);
void sch_reorder(Schedule *sch, Loops loops);
Loop sch_unit_loop_around_block(Schedule *sch, Block block);
Loop sch_unit_loop_around_loop(Schedule *sch, Loop loop);
void sch_bind(Schedule *sch, Loop loop, Axis axis);
/* LOOP_VECTORIZED or LOOP_UNROLLED. */
void sch_set_loop_kind(Schedule *sch, Loop loop, LoopKind kind);

/* Stages. `scope` is spelled as in TVMScript, and becomes part of the new names. */
Block sch_cache_read(Schedule *sch, Block block, Buffer buffer, const char *scope, Blocks consumers);
Block sch_cache_write(Schedule *sch, Block block, Buffer buffer, const char *scope, Blocks consumers);
Block sch_reindex(Schedule *sch, Block block, Buffer buffer, bool is_write);

/* Placement. `index` is a position among the loop's children, or one of these. */
enum { AS_LATE_AS_POSSIBLE = -1, AS_EARLY_AS_POSSIBLE = -2 };
void sch_compute_at(Schedule *sch, Block block, Loop loop, bool keeps_unit_loops, int64_t index);
void sch_reverse_compute_at(Schedule *sch, Block block, Loop loop, bool keeps_unit_loops, int64_t index);
void sch_compute_inline(Schedule *sch, Block block);
void sch_reverse_compute_inline(Schedule *sch, Block block);

/* Reductions */
Block sch_decompose_reduction(Schedule *sch, Block block, Loop loop);
Block sch_rfactor(Schedule *sch, Loop loop, int64_t axis);

/* Buffers and layouts */
void sch_storage_align(Schedule *sch, Block block, int64_t index, int64_t axis, int64_t factor, int64_t offset);
void sch_set_scope(Schedule *sch, Buffer buffer, const char *scope);
void sch_transform_layout(Schedule *sch, Buffer buffer, IndexMap map);
void sch_transform_block_layout(Schedule *sch, Block block, IndexMap map);
/* Each iterator's extent becomes a multiple of its entry. */
void sch_pad_einsum(Schedule *sch, Block block, Integers multiples);

/* Tiles */
Block sch_blockize(Schedule *sch, Loop loop);
void sch_tensorize(Schedule *sch, Block block, const char *intrinsic);
/* Gives the outermost loop of the tile that the intrinsic can do. */
Loop sch_tile_with_intrinsic(Schedule *sch, Block block, const char *intrinsic);

/* Annotations. A NULL value removes the key. */
void sch_annotate_block(Schedule *sch, Block block, const char *key, const AttrValue *value);
void sch_annotate_loop(Schedule *sch, Loop loop, const char *key, const AttrValue *value);

/* Sampling */
typedef struct {
    int64_t count;
    int64_t max_innermost;             /* or -1 */
    int64_t inner_from, inner_divisor; /* the product of the factors from that position on is a multiple of this */
} Tiling;

/* Follows `decision` as far as it divides the extent, or draws if that is empty. A first factor of -1 stands for the
 * rest of an extent that cannot be tiled so. */
Integers sch_sample_tile(Schedule *sch, Loop loop, Tiling tiling, Integers decision);
int sch_sample_position(Schedule *sch, const double *weights, int count);
