/* What the uses of a kernel's wmma buffers say about them. */
#pragma once

#include "passes/tile/nest.h"

/* A tile's axes are those of its layout: (m or n, k) for A and B, and (m, n) for C. */
typedef struct {
    Buffer buffer;
    MatrixOperand operand;
    const MatrixInstruction *instruction;
    int64_t extents[2];
    int64_t strides[2];      /* within the buffer */
    int64_t spans[MAX_RANK]; /* of one tile along each of the buffer's dimensions */
    int64_t tiles;

    bool is_opaque;
    Layout layout;       /* of one tile, which may take several instructions; unless it is opaque */
    int contiguous_axis; /* in the memory that an opaque A or B is loaded from; -1 while unknown */
    int registers;       /* for one tile, in each lane */
    Buffer storage;
} Fragment;

/* Buffer -> Fragment. An A or B that no mma uses is absent. */
Map find_fragments(Kernel *k, Stmt body);
/* Fails unless the tile op is a nest. */
Nest warp_nest(Kernel *k, Stmt op);

typedef struct {
    const MatrixInstruction *instruction;
    Expr elements[OPERAND_COUNT]; /* loads */
    Expr vars[OPERAND_COUNT][2];  /* along each operand's axes */
} FragmentProduct;

/* Fails unless the nest is a product of fragments that the chip can do. */
FragmentProduct read_product(Kernel *k, const Nest *nest);

/* One tile of a fragment buffer, as a tile op reaches it. */
typedef struct {
    Fragment *fragment;
    Expr vars[2];
    Expr first_register;
} FragmentTile;

/* `element` is a load. Fails unless the nest's variables sweep exactly one tile. */
FragmentTile locate_tile(Kernel *k, const Map *fragments, const Nest *nest, Expr element);

/* A copy between a tile and memory. */
typedef struct {
    FragmentTile tile;
    bool is_load;
    Expr other; /* the value that is loaded, or the element that is stored to */
} Transfer;

/* False if the copy stays within registers, or its fragment is never used. */
bool read_transfer(Kernel *k, const Map *fragments, const Nest *nest, Transfer *transfer);
/* The distinct loads of fragments in an expression. */
Exprs fragment_loads(Ctx *cx, Expr e);

/* False if the vendor's load or store cannot do the transfer. */
bool as_wmma_matrix(Kernel *k, const Nest *nest, const Transfer *transfer, WmmaMatrix *matrix);
