/* A warp's factors and sums in registers, and the products of a unit between them. */
#pragma once

#include "passes/plan/builder.h"
#include "passes/plan/tiles/unit.h"

/* A row of pieces of A or B, along its outer axis. */
typedef struct {
    Buffer registers;
    int pieces;
} Fragments;

Fragments new_fragments(Builder *b, const MatrixUnit *unit, MatrixOperand operand, int pieces);

/* A warp's sums. Piece (m, n) is number m * pieces[ALONG_N] + n. */
typedef struct {
    const MatrixUnit *unit;
    int pieces[2];
    Buffer sums;
    Buffer totals[3]; /* for is_offset: the sums of A's rows, of B's columns, and of ones */
} Accumulator;

Accumulator new_accumulator(Builder *b, const MatrixUnit *unit, const int pieces[2]);
/* Of all its pieces; meaningless for an opaque unit. */
Layout warp_layout(Ctx *cx, const Accumulator *accumulator);
/* The registers of a piece, as a load. */
Expr piece_sums(Ctx *cx, const Accumulator *accumulator, int m, int n);
Stmt clear_sums(Ctx *cx, const Accumulator *accumulator);
Stmt multiply_fragments(Ctx *cx, const Accumulator *accumulator, Fragments a, Fragments b);
/* After the last product, before the sums are used. */
Stmt settle_sums(Ctx *cx, const Accumulator *accumulator);
/* Of one lane. */
int register_count(const Accumulator *accumulator);
