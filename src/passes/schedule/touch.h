/* The accesses of a schedule, in terms of its loop variables, and what one of them sees of another. */
#pragma once

#include "passes/schedule/tree.h"

typedef struct {
    Buffer buffer;
    Exprs indices;
    Exprs guards;  /* the clauses that hold there */
    Exprs reduced; /* the reduction iterators of the blocks around it */
    Place place;   /* of its statement */
    Place block;   /* the innermost, or NULL */
    BlockTraits traits;
    bool is_write;
    bool is_init; /* it gives a reduction its first value */
} Touch;

/* In order of execution, so their addresses can be compared. */
typedef VEC(Touch) Touches;

Touches touches_of(Schedule *sch, Buffer buffer);
/* Those in a loop or block. */
Touches touches_inside(Schedule *sch, Buffer buffer, Place place);
/* The instances of the block at this place, as a write at its iterators. */
Touch instances_of(Schedule *sch, Place block);
/* Such as `block "C"`. */
const char *toucher_name(Ctx *cx, const Touch *touch);
bool is_by(const Touch *touch, Block block);
/* The first write that is no init, if its block has a role and does all such writes; else NULL. */
const Touch *sole_write(Touches touches);
bool shares_a_loop(const Touch *a, const Touch *b);
/* Whether the loop is one of more than one iteration that adds terms to the touch's reduction. */
bool reduces_along(const Touch *touch, Place loop);

/* Whether each element gets each term once, starting with the first. Loops outside the reduction's may do it all again
 * only if it `may_start_over`. */
bool adds_terms_once(Schedule *sch, const Touch *instances, bool may_start_over);

/* The space of the loops around the touch that are inside `level`. */
Space space_inside(Schedule *sch, const Touch *touch, Place level);
/* The elements that one iteration of `level` writes: those of a box for which `condition` holds. */
typedef struct {
    Range box[MAX_RANK];
    Exprs element; /* the variables of the condition */
    Expr condition;
} Written;
/* False if they are not known exactly, or not finished by then. Focuses on the write. */
bool find_written(Schedule *sch, const Touch *write, Place level, Written *written);
/* Whether, in the end, it has written all elements below these extents. */
bool writes_all(Schedule *sch, const Touch *write, Exprs extents);
/* Whether the read sees only elements that the write finished earlier in the same iteration of their common loops. */
bool is_covered(Schedule *sch, const Touch *write, const Touch *read);
/* Refuses unless the read comes after the write, and outside its reduction. */
void require_finished(Schedule *sch, const Touch *write, const Touch *read);
/* Also unless it is covered. */
void require_handed_over(Schedule *sch, const Touch *write, const Touch *read);
/* Refuses unless only this block writes the buffer, and its values are seen only inside the function, once final. */
void require_intermediate(Schedule *sch, Touches touches, Stmt block, Buffer buffer);

/* Proves that moving the work of one block into others leaves every read with the value that it had. */
typedef struct {
    Block from;
    Buffers buffers, written;
    VEC(Touches) before;
} Move;
/* Before the draft changes. The buffers that are `left_out` are the primitive's own business. */
Move begin_move(Schedule *sch, Place block, Buffers left_out);
void check_move(Schedule *sch, const Move *move, Blocks to);
bool has_block(Blocks blocks, Block block);
