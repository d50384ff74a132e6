/* The launch plan: all that the runtime knows of a compiled function, as plain data. runtime/saved stores
 * each member, and the numbers of the enumerators, so new ones go last. */
#pragma once

#include "base/containers.h"
#include "base/dtype.h"
#include "base/target.h"

/* Integer arithmetic over the plan's symbols. Division floors, and comparisons give 0 or 1. */
typedef enum {
    FORMULA_CONSTANT,
    FORMULA_SYMBOL,
    FORMULA_ADD,
    FORMULA_SUB,
    FORMULA_MUL,
    FORMULA_DIV,
    FORMULA_MOD,
    FORMULA_MIN,
    FORMULA_MAX,
    FORMULA_LESS,
    FORMULA_EQUAL,
} FormulaOp;

typedef struct Formula {
    FormulaOp op;
    int64_t value; /* the constant, or the symbol's index */
    const struct Formula *left, *right;
} Formula;

enum { VECTOR_BYTES = 16 }; /* the widest access of any chip */

typedef enum {
    SYMBOL_GIVEN,   /* a scalar parameter, or a symbolic size or stride */
    SYMBOL_COUNTER, /* of a PLAN_LOOP */
    /* The address of parameter `param`, modulo VECTOR_BYTES. It is 0 in a question about a call without data. */
    SYMBOL_MISALIGNMENT,
    /* The device's multiprocessors, or the target's if there is no device. No workspace depends on it. */
    SYMBOL_PROCESSORS,
} SymbolKind;

/* Its value is an int64_t: the integer itself, or a float's bits. */
typedef struct {
    const char *name;
    DType type;
    SymbolKind kind;
    int param;
} PlanSymbol;

/* A symbol takes its value from a scalar parameter, or from the first extent or stride that is that symbol alone. Every
 * other extent and stride is checked. */
typedef struct {
    const char *name;
    DType type;
    bool is_buffer;
    int symbol; /* of a scalar */
    int rank;
    const Formula **shape;
    const Formula **strides; /* in elements; NULL for compact row-major */
    /* The bytes that the kernels rely on. For a buffer that is less aligned they get a copy in workspace, which is
     * copied back if they write it. One that is written and has gaps between its elements is refused instead. */
    int alignment;
    bool is_read, is_written;
    VEC(int) may_equal; /* inputs whose memory this output may share exactly: the same address, shape and strides */
    Loc loc;
} PlanParam;

/* Arithmetic on sizes that the source does in a type narrower than 64 bits. A call in which it overflows is refused. */
typedef struct {
    const Formula *value;
    DType type;
} PlanLimit;

/* Device memory that lives for one run of the plan. It starts 256-byte aligned and holds anything. */
typedef struct {
    const char *name;
    const Formula *bytes;
    /* Less than the number of workspaces. Those that are never live together may have the same, and share memory. */
    int slot;
    /* May be NULL. While this is not 0 the workspace takes no memory, and kernels get parameter `param` in its place.
     */
    const Formula *is_param;
    int param;
    bool is_lasting; /* the preparations fill it, with the same in every call; its size is constant */
} PlanWorkspace;

typedef enum { ARG_PARAM, ARG_WORKSPACE, ARG_SYMBOL, ARG_TENSOR_MAP } ArgKind;

/* A kernel takes a pointer for a buffer parameter or a workspace, a symbol as the bytes of its type, and a tensor map's
 * 128 bytes by value. */
typedef struct {
    ArgKind kind;
    int index;
} PlanArg;

/* Coordinates are int32, and a tile may start some way past the end. */
enum { MAX_TENSOR_RANK = 5, MAX_TENSOR_EXTENT = INT32_MAX - 0xFFFFF };

/* The arguments of cuTensorMapEncodeTiled, innermost axis first. What is outside the extents reads as zero bits. A map
 * is encoded only for a launch that is not skipped, and the tensor's buffer is among that kernel's arguments too. */
typedef struct {
    PlanArg tensor;        /* a parameter or a workspace */
    const Formula *offset; /* of the first element, in bytes */
    int rank, element_bytes;
    int swizzle_bytes; /* 0, 32, 64 or 128 */
    int box[MAX_TENSOR_RANK];
    const Formula *extents[MAX_TENSOR_RANK];
    const Formula *pitches[MAX_TENSOR_RANK - 1]; /* in bytes, of all axes but the first */
} PlanTensorMap;

enum { ENCODED_MAP_BYTES = 128, ENCODED_MAP_ALIGNMENT = 64 };

/* Something that the planner says of a kernel, for people. A key may come several times. */
typedef struct {
    const char *key, *text;
} PlanNote;

/* One of a kernel's shared buffers, within the block's dynamic shared memory. */
typedef struct {
    const char *name;
    const Formula *offset, *bytes;
} PlanShared;

/* In a kernel's LLVM IR, a debug location's line is the TVMScript line. For a global or shared access, its column is
 * one more than the buffer's position in `args` followed by `shared`; 0 if unknown. */
typedef struct {
    const char *name;
    VEC(PlanArg) args;
    VEC(PlanShared) shared;
    VEC(const char *) instructions; /* the machine operations in it, for people */
    VEC(PlanNote) notes;
    Loc loc;
} PlanKernel;

typedef enum { PLAN_LAUNCH, PLAN_LOOP } StepKind;

typedef struct PlanStep PlanStep;
typedef VEC(PlanStep) PlanSteps;

struct PlanStep {
    StepKind kind;
    const Formula *guard; /* the step is skipped if this is 0; may be NULL */

    /* PLAN_LAUNCH, skipped if its grid or block is empty. Sizes that depend on symbols are checked against the target.
     */
    int kernel;
    const Formula *grid[3], *block[3], *shared_bytes;
    bool is_preparation; /* it is skipped in a call that brings the lasting workspaces */

    /* PLAN_LOOP */
    int counter;
    const Formula *trips;
    PlanSteps body;
};

typedef struct {
    const char *name;
    const Target *target;
    VEC(PlanSymbol) symbols;
    VEC(PlanParam) params;
    VEC(PlanLimit) limits;
    VEC(PlanWorkspace) workspaces;
    VEC(PlanTensorMap) tensor_maps;
    VEC(PlanKernel) kernels;
    PlanSteps steps;
} Plan;

/* Fails on overflow and on division by zero. */
int64_t formula_value(Ctx *cx, const Formula *formula, const int64_t *symbols);
const char *formula_text(Ctx *cx, const Plan *plan, const Formula *formula);
