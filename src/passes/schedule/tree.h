/* Finding and replacing the loops and blocks of a schedule. */
#pragma once

#include "passes/analysis/space.h"
#include "passes/schedule/schedule.h"

#define refuse(sch, ...) fail((sch)->cx, NO_LOC, __VA_ARGS__)

/* What is known of a block that holds no other. It is proved once, of the source, and each primitive keeps it true. */
typedef enum {
    ROLE_OPAQUE,
    ROLE_MAP,       /* each instance gives elements of its own a value that follows from other buffers */
    ROLE_REDUCTION, /* the same, but the instances that differ in reduction iterators each add one term, once */
    ROLE_INIT,      /* the two halves of a reduction that was taken apart */
    ROLE_UPDATE,
} Role;

typedef struct {
    Block block;
    Role role;
    bool commutes;          /* the order of its terms does not matter, apart from rounding */
    bool is_partial;        /* its loops or guards may skip instances on purpose */
    Buffers declared_reads; /* in the source's order */
} BlockTraits;

const BlockTraits *traits_of(const Schedule *sch, Stmt block);
/* Makes a block's statement. Traits without a block give it a new identity. */
Stmt block_with_traits(Schedule *sch, struct StmtNode node, BlockTraits traits);
Block first_block_in(Schedule *sch, Stmt s);
/* Proves the traits of the blocks that the draft starts with. */
void classify_blocks(Schedule *sch);

/* Finds the parameters that only a reduction writes which may have no terms. Whatever writes them in the end is then
 * guarded, so that no guard is in a step's way. */
void note_empty_reductions(Schedule *sch);
Stmt with_empty_reductions_skipped(Schedule *sch, Stmt body);
/* For a parameter with other writers too, a part of the reduction that leaves its loops needs this guard at once. */
Expr guard_against_no_terms(Schedule *sch, Stmt block);
/* Refuses if a copy of its results would need that guard, which later steps would drop. */
void require_copyable_results(Schedule *sch, Stmt block);
/* Refuses if a loop that a step bound stands inside another on the same axis, and cannot take that one's place; or
 * inside a vectorized one. */
void check_nested_axes(Schedule *sch);

/* A statement with those around it. NULL is the root. */
typedef const struct PlaceNode *Place;
struct PlaceNode {
    Place outer;
    Stmt stmt;
    int depth;   /* from 1 */
    Expr extent; /* of a loop; in a Touch it is over loop variables, not iterators */
};
typedef VEC(Place) Places;

Place place_inside(Ctx *cx, Place outer, Stmt s);
int depth_of(Place place);
/* These refuse what has been removed, and point cx->here at its source. */
Place block_place(Schedule *sch, Block block);
Place loop_place(Schedule *sch, Loop loop);

Place common_place(Place a, Place b);
/* The one that holds or is `place`, at this depth. */
Place place_at_depth(Place place, int depth);
bool is_inside(Place place, Place outer);
Place parent_block(Place place);
/* The loops from just inside `outer` down to `inner` itself, outermost first. */
Places loops_between(Ctx *cx, Place outer, Place inner);
Loops loop_vars(Ctx *cx, Places loops);
/* The outermost of the loops that hold the block and nothing else; the block if there is none. */
Place own_nest(Place block);
/* The same, but refuses unless that is all of its loops. */
Place sole_nest(Schedule *sch, Place block);

/* Refuses unless the block is a map or a whole reduction, and runs its whole domain wherever that is needed. */
void require_whole_block(Schedule *sch, Stmt block);
/* The one element of the buffer that each instance uses, as a load. Refuses if there is no such. */
Expr sole_element(Schedule *sch, Stmt block, Buffer buffer);

/* `nest` is loops around one block. */
Stmt with_innermost_block(Ctx *cx, Stmt nest, Stmt block);
/* Also removes the loops that this leaves empty. */
void replace_stmt(Schedule *sch, Stmt old, Stmt replacement);
void add_root_buffer(Schedule *sch, Buffer buffer);
/* NULL removes it. */
void replace_root_buffer(Schedule *sch, Buffer old, Buffer replacement);
bool is_root_buffer(const Schedule *sch, Buffer buffer);
bool is_param(const Schedule *sch, Buffer buffer);
/* A compact buffer that stands in for `origin`, named after it. */
Buffer derived_buffer(Schedule *sch, Buffer origin, const char *suffix, Scope scope, Exprs shape);
/* Whether each iteration along the axis has a copy of its own. */
bool has_copies_along(Buffer buffer, Axis axis);
Scope named_scope(Schedule *sch, const char *name);

/* Leaves the analyzer knowing just the ranges of the loops at and around the place. */
void focus_on(Schedule *sch, Place place);
/* Just the domains. */
void focus_on_iters(Schedule *sch, BlockIters iters);
/* Simplifies index arithmetic and guards, which hides from the analyses how loops were split. */
Stmt with_simple_indices(Schedule *sch, Stmt s);

Exprs iter_vars(Ctx *cx, BlockIters iters);
Exprs iter_bindings(Ctx *cx, BlockIters iters, IterKind kind);
/* Maps each variable to its value, converted to its type. */
Map pair_up(Ctx *cx, Exprs vars, Exprs values);
/* Adds the clause unless it is known to hold. */
Expr require_clause(Schedule *sch, Expr condition, Expr clause);

/* Spatial iterators v0, v1, ... over these extents, not yet bound. */
BlockIters fresh_iters(Ctx *cx, Exprs extents);
/* Puts a block inside new loops ax0, ax1, ... that run its iterators over `ranges`, or over their domains if that is
 * NULL. It is guarded where a range may leave the domain. The analyzer knows the loops around. */
Stmt in_new_loops(Schedule *sch, Stmt block, const Range *ranges, bool keeps_unit_loops);
/* A block that does the one store. */
Stmt new_map_block(Schedule *sch, const char *name, BlockIters iters, Stmt body);
/* Redirects the accesses of `from`: with a map, to the indices that it gives. */
Stmt redirected(Schedule *sch, Stmt s, Buffer from, Buffer to, const IndexMap *map);
Exprs apply_index_map(Ctx *cx, IndexMap map, Exprs indices);
/* The init of the reduction at `place`, as a block in copies of those loops inside `outer` that pick its element. */
Stmt init_nest(Schedule *sch, Place place, Place outer);

Space loop_space(Schedule *sch, Places loops, Exprs guards);
Space iter_space(Schedule *sch, BlockIters iters);
