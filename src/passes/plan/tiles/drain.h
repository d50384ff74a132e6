/* A group of warps sends its sums through shared memory to a sink. So the epilogue is compiled once, whatever the
 * layout of the sums, and reads and writes whole sectors. */
#pragma once

#include "passes/plan/tiles/accumulator.h"
#include "passes/plan/tiles/matrix.h"

typedef struct {
    const Accumulator *accumulator;
    int warps[2]; /* each has a contiguous part of the tile */
    Expr warp[2], lane;
    Expr thread; /* within the group */
    Stmt barrier;
    int64_t bytes; /* of shared memory that it should keep to, by making several passes */
    /* Several groups may run it side by side, each with that much memory of its own. 0 and NULL for one. */
    int groups;
    Expr group;
    /* So many such groups of warps have sums of the same tile, which are added in order; 0 stands for 1. */
    int parts;
    Expr part;
    Expr is_writer; /* unless NULL, which of the lanes that hold the same sums are heard */
} Drain;

/* It starts with a barrier, and takes its memory from the builder's shared_top on. */
Stmt drain_tile(Builder *b, const Sink *sink, const Drain *drain, const Corner *corner);
/* The bytes that it writes and reads for an element. */
double sink_bytes(Ctx *cx, const Sink *sink);
