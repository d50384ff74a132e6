/* What a warp multiplies with: a matrix instruction, or else its lanes' own dot products or multiply-adds. */
#pragma once

#include "passes/kernel.h"
#include "passes/tile/instructions.h"

/* Without matrix units, a lane has so many rows and columns of a piece. */
enum { LANE_SIDE = 4 };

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
/* The first of them for two factors of one type that both run along k. */
const MatrixUnit *plain_unit(Ctx *cx, const Target *target, DType type);
/* For sums that are taken out of the unit after every short run anyway. */
MatrixUnit without_short_sums(MatrixUnit unit);
/* For factors that come straight from global memory: the one with the fewest rows, one instruction deep, and no deeper
 * than `most_depth` unless that is 0. Without matrix units its lanes also share k out, and each has sums of its own. */
MatrixUnit streaming_unit(Ctx *cx, const Target *target, const DType types[2], int a_contiguous, int most_depth);
/* The 32-bit registers in which a lane holds so many pieces of the operand. */
int operand_words(const MatrixUnit *unit, MatrixOperand operand, int pieces);
/* How many of the unit's lanes, or of a lane's registers, differ along an axis of one of its operands. */
int unit_spread(const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis);
/* Which of those the holder with this number is. */
Expr rank_in_spread(Ctx *cx, const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis, Expr number);
