/* A ring of tiles in shared memory, laid out so that neither filling nor reading them meets a bank conflict. */
#pragma once

#include "passes/plan/tiles/accumulator.h"

/* A row runs along the contiguous axis. Rows are cut into panels of at most a line, which lie one after another. The
 * swizzle is that of TMA and wgmma. */
typedef struct {
    Buffer buffer;
    DType type;
    int extents[2], contiguous, slots;
    int panel, pitch, panel_stride, slot_stride; /* in elements */
    bool is_swizzled;
    /* For a transposing write: of each `twisted` rows that are `twist` apart, each starts in another part of a line. */
    int twist, twisted;
} SharedTile;

/* Only the layout; an opaque unit's loads cannot follow a swizzle, so its tiles are padded instead. */
SharedTile lay_out_tile(DType type, const int extents[2], int contiguous, int slots, bool is_swizzled);
int64_t tile_bytes(const SharedTile *tile);
void place_tile(Builder *b, SharedTile *tile, const char *name);
/* A load of `lanes` elements along the contiguous axis, which stay within 16 bytes. */
Expr tile_element(Builder *b, const SharedTile *tile, Expr slot, const Expr position[2], int lanes);

/* The warp loads its pieces of A or B, of which the first starts at `first`. */
Stmt load_fragments(Builder *b, const MatrixUnit *unit, MatrixOperand operand, Fragments to, const SharedTile *from,
                    Expr slot, const Expr first[2], Expr lane);
