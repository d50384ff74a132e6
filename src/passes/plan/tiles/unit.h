/* What a warp multiplies with: a matrix instruction, or else its lanes' own dot products or multiply-adds. */
#pragma once

#include "passes/plan/builder.h"
#include "passes/tile/instructions.h"

/* One piece of work: C[extents] += A * B over `depth`, which may take several instructions. */
typedef struct {
    const MatrixInstruction *instruction; /* NULL without matrix units */
    const char *name;                     /* for people */
    DType types[OPERAND_COUNT];
    int extents[2], depth;
    int repeats;                  /* instructions along k, whose operands follow one another in the registers */
    int registers[OPERAND_COUNT]; /* elements in each lane */
    Layout layouts[OPERAND_COUNT];
    int contiguous[2]; /* the axis that A and B must run along in shared memory */
    bool is_opaque;    /* there are no layouts */
    bool uses_ldmatrix;
    bool keeps_short_sums; /* so each piece is summed on its own, and then added */
    bool is_offset[2];     /* the instruction is signed, and gets these unsigned bytes less 128 */
    double macs;           /* a clock, for one processor */
    int instructions;      /* that a warp issues for a piece */
} MatrixUnit;
typedef VEC(MatrixUnit) MatrixUnits;

bool has_matrix_instruction(const Target *target, DType a, DType b);
/* There is one at least, if the types are bytes or the same. `contiguous` is how the factors would rather lie. */
MatrixUnits find_units(Ctx *cx, const Target *target, const DType types[2], const int contiguous[2]);
/* The same for sums that are taken out of it after every short run anyway. */
MatrixUnit without_short_sums(MatrixUnit unit);
/* For factors that come straight from global memory: the one with the fewest rows, one instruction deep, and no deeper
 * than `most_depth` unless that is 0. Without matrix units its lanes also share k out, and each has sums of its own. */
MatrixUnit streaming_unit(Ctx *cx, const Target *target, const DType types[2], int a_contiguous, int most_depth);
/* How many of the unit's lanes, or of a lane's registers, differ along an axis of one of its operands. */
int unit_spread(const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis);
/* Which of those the holder with this number is. */
Expr rank_in_spread(Ctx *cx, const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis, Expr number);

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
