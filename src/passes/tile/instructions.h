/* The matrix instructions of all chips, as rows of one table. */
#pragma once

#include "base/target.h"
#include "ir/stmt.h"
#include "passes/tile/layout.h"

enum {
    DOT_BYTES = 4,     /* that one thread's instruction multiplies */
    BYTE_OFFSET = 128, /* flipping its top bit takes this from an unsigned byte, and makes it signed */
};
#define BYTE_OFFSETS 0x80808080 /* in each byte of a word */

typedef enum { OPERAND_A, OPERAND_B, OPERAND_C, OPERAND_COUNT } MatrixOperand;

/* The axes of A's and B's layouts, and of C's. */
enum { ALONG_OUTER = 0, ALONG_K = 1, ALONG_M = 0, ALONG_N = 1 };

/* C[m, n] += A[m, k] * B[k, n] */
typedef struct {
    int m, n, k;
    Scalar types[OPERAND_COUNT];
} MatrixShape;

typedef struct {
    /* The LLVM intrinsic. For NVIDIA's wmma, whose name varies with the operation, the suffix of its mma. */
    const char *intrinsic;
    uint32_t needs;
    int lanes; /* that work together */
    MatrixShape shape;
    /* The intrinsic's arguments: a, b and c are the operands, A and B whether they are signed, f is false and 0 is 0.
     */
    const char *arguments;
    /* NULL where the vendor documents none: then only the vendor's own loads and stores can reach the elements. */
    const Layout *layouts[OPERAND_COUNT];
} MatrixInstruction;

int instruction_count(void);
const MatrixInstruction *instruction_at(int index);

/* The one that does this product on so many lanes with least waste, repeated and padded if its layouts are known. Its
 * accumulator may be wider than asked. NULL if there is none. A k of 0 asks only for an accumulator of this shape. */
const MatrixInstruction *choose_instruction(const Target *target, int lanes, MatrixShape wanted);
/* The elements that each lane holds. */
int operand_registers(const MatrixInstruction *instruction, MatrixOperand operand);
const char *ptx_type_name(Scalar scalar);

/* A matrix in memory as NVIDIA's wmma takes it. */
typedef struct {
    Expr first; /* a load */
    Expr pitch;
    int contiguous_axis;
    int alignment;
} WmmaMatrix;

/* `registers` is a load of one opaque fragment. */
Stmt wmma_transfer(Ctx *cx, const MatrixInstruction *instruction, MatrixOperand operand, bool is_load, Expr registers,
                   const WmmaMatrix *matrix);
/* The name of an opaque product depends on the axes that were contiguous where A and B were loaded from. */
const char *product_intrinsic(Ctx *cx, const MatrixInstruction *instruction, int a_contiguous, int b_contiguous);
/* The new value of C. */
Expr call_instruction(Ctx *cx, const MatrixInstruction *instruction, const char *intrinsic,
                      const Expr operands[OPERAND_COUNT]);
