/* The parts of fuse_graph. It places the stages one by one, and each may draw on or merge with those before it. */
#pragma once

#include "passes/plan/graph/inverse.h"
#include "passes/plan/graph/stage.h"

typedef struct {
    const Stage *stage; /* NULL once it has moved or gone */
    Footprint used;
    int position;
    Map inverses; /* target -> its Inverse */
} Placed;
typedef VEC(Placed *) PlacedStages;

typedef struct {
    PlacedStages writers; /* in order */
    PlacedStages readers;
} History;

typedef struct {
    Kernel *kernel;
    Map is_scratch;
    PlacedStages placed;
    Map histories; /* by buffer */
} Fusion;

History *history_of(Fusion *self, Buffer buffer);
/* NULL if there is none. */
Placed *last_writer(Fusion *self, Buffer buffer);
const Inverse *inverse_of(Fusion *self, Placed *placed, const Output *output);
void place_last(Fusion *self, const Stage *stage);
/* The new stage does what the old one did, and more. */
void replace_placed(Fusion *self, Placed *placed, const Stage *stage);

/* A sum of products, of which some factor serves several results. */
bool is_contraction(Ctx *cx, const Stage *stage);
/* Whether its points are still independent, and its expressions of a size to work with. */
bool is_viable(Kernel *k, const Stage *stage);

/* These two give the stage with values in the place of loads. */
const Stage *absorb_inits(Fusion *self, const Stage *reduction);
const Stage *inline_producers(Fusion *self, const Stage *stage);
/* If the map is the last of several that together write all of a buffer, makes it do the work of all. */
void complete_buffer(Fusion *self, Placed *map);
/* These two place the stage within an earlier one, if they can. */
bool append_to_producer(Fusion *self, const Stage *map, bool only_to_contractions);
bool join_sibling(Fusion *self, const Stage *stage);
