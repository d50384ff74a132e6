#include "passes/tile/instructions.h"

#include "base/integer.h"
#include "passes/stmts.h"

#include <string.h>

#define REG HELD_BY_REGISTER
#define LANE HELD_BY_LANE

/* One lane holds all four. */
static const Layout dot_input = {{{REG, 4, ALONG_K, 1}}};
static const Layout dot_sum = {{{REG, 1, ALONG_M, 1}}};

/* mma.sync's inputs, with `run` elements to a word. */
#define MMA_WORDS(run) {LANE, 4, ALONG_K, run}, {LANE, 8, ALONG_OUTER, 1}, {REG, run, ALONG_K, 1}
static const Layout mma_a8 = {{MMA_WORDS(2), {REG, 2, ALONG_OUTER, 8}}};
static const Layout mma_b8 = {{MMA_WORDS(2)}};
static const Layout mma_a16 = {{MMA_WORDS(2), {REG, 2, ALONG_OUTER, 8}, {REG, 2, ALONG_K, 8}}};
static const Layout mma_b16 = {{MMA_WORDS(2), {REG, 2, ALONG_K, 8}}};
static const Layout mma_a32 = {{MMA_WORDS(4), {REG, 2, ALONG_OUTER, 8}, {REG, 2, ALONG_K, 16}}};
static const Layout mma_b32 = {{MMA_WORDS(4), {REG, 2, ALONG_K, 16}}};
static const Layout mma_c = {
    {{LANE, 4, ALONG_N, 2}, {LANE, 8, ALONG_M, 1}, {REG, 2, ALONG_N, 1}, {REG, 2, ALONG_M, 8}}};

/* AMD's inputs: lanes run along the outer axis, and each group of them holds the next `run` of k. gfx12 interleaves its
 * 16-bit runs, but any order of k that A and B share gives the same sum, and this one loads as a single vector. */
#define AMD_INPUT(outer, groups, run)                                                           \
    {                                                                                           \
        {                                                                                       \
            {LANE, outer, ALONG_OUTER, 1}, {LANE, groups, ALONG_K, run}, {REG, run, ALONG_K, 1} \
        }                                                                                       \
    }
static const Layout mfma_16x16 = AMD_INPUT(16, 4, 4);
static const Layout mfma_16x32 = AMD_INPUT(16, 4, 8);
static const Layout mfma_32x8 = AMD_INPUT(32, 2, 4);
static const Layout mfma_32x16 = AMD_INPUT(32, 2, 8);
static const Layout mfma_16x64 = AMD_INPUT(16, 4, 16);
static const Layout mfma_32x32 = AMD_INPUT(32, 2, 16);
static const Layout rdna4_input = AMD_INPUT(16, 2, 8);
static const Layout rdna3_input = {{{LANE, 16, ALONG_OUTER, 1}, {LANE, 2, ALONG_K, 0}, {REG, 16, ALONG_K, 1}}};

static const Layout mfma_c16 = {{{LANE, 16, ALONG_N, 1}, {LANE, 4, ALONG_M, 4}, {REG, 4, ALONG_M, 1}}};
static const Layout mfma_c32 = {
    {{LANE, 32, ALONG_N, 1}, {LANE, 2, ALONG_M, 4}, {REG, 4, ALONG_M, 1}, {REG, 4, ALONG_M, 8}}};
static const Layout rdna3_c = {{{LANE, 16, ALONG_N, 1}, {LANE, 2, ALONG_M, 1}, {REG, 8, ALONG_M, 2}}};
static const Layout rdna4_c = {{{LANE, 16, ALONG_N, 1}, {LANE, 2, ALONG_M, 8}, {REG, 8, ALONG_M, 1}}};

#define SHAPE(m, n, k, a, b, c)                \
    {                                          \
        m, n, k,                               \
        {                                      \
            SCALAR_##a, SCALAR_##b, SCALAR_##c \
        }                                      \
    }
#define DOT(intrinsic, needs, a, b, arguments)                     \
    {                                                              \
        intrinsic, needs, 1, SHAPE(1, 1, 4, a, b, I32), arguments, \
        {                                                          \
            &dot_input, &dot_input, &dot_sum                       \
        }                                                          \
    }
#define WMMA_SHAPE(m, n, suffix, needs, input, sum)                   \
    {                                                                 \
        suffix, needs, 32, SHAPE(m, n, 16, input, input, sum), "abc", \
        {                                                             \
            NULL                                                      \
        }                                                             \
    }
#define WMMA(...) WMMA_SHAPE(16, 16, __VA_ARGS__), WMMA_SHAPE(32, 8, __VA_ARGS__), WMMA_SHAPE(8, 32, __VA_ARGS__)
#define MMA(k, suffix, needs, a, b, sum)                                                            \
    {                                                                                               \
        "llvm.nvvm.mma.m16n8k" #k ".row.col." suffix, needs, 32, SHAPE(16, 8, k, a, b, sum), "abc", \
        {                                                                                           \
            &mma_a##k, &mma_b##k, &mma_c                                                            \
        }                                                                                           \
    }
#define MIXED_MFMA(name, needs, size, k, a, b, sum)                                     \
    {                                                                                   \
        "llvm.amdgcn.mfma." name, needs, 64, SHAPE(size, size, k, a, b, sum), "abc000", \
        {                                                                               \
            &mfma_##size##x##k, &mfma_##size##x##k, &mfma_c##size                       \
        }                                                                               \
    }
#define MFMA(name, needs, size, k, input, sum) MIXED_MFMA(name, needs, size, k, input, input, sum)
#define MFMA_FLOAT8(formats, a, b, needs)                          \
    MIXED_MFMA("f32.32x32x16." formats, needs, 32, 16, a, b, F32), \
        MIXED_MFMA("f32.16x16x32." formats, needs, 16, 32, a, b, F32)
#define RDNA_FLOAT8(formats, a, b, generation) \
    RDNA(generation, "f32.16x16x16." formats ".v8f32.v2i32", a, b, F32, "abc")
#define FLOAT8_PAIRS(ROWS, e4m3, e5m2, chip)                                                                 \
    ROWS("fp8.fp8", e4m3, e4m3, chip), ROWS("fp8.bf8", e4m3, e5m2, chip), ROWS("bf8.fp8", e5m2, e4m3, chip), \
        ROWS("bf8.bf8", e5m2, e5m2, chip)
#define RDNA(generation, name, a, b, sum, arguments)                                                      \
    {                                                                                                     \
        "llvm.amdgcn.wmma." name, CAP_WMMA_RDNA##generation, 32, SHAPE(16, 16, 16, a, b, sum), arguments, \
        {                                                                                                 \
            &rdna##generation##_input, &rdna##generation##_input, &rdna##generation##_c                   \
        }                                                                                                 \
    }
#define RDNA_BYTES(generation, name)                                                              \
    RDNA(generation, name, I8, I8, I32, "AaBbcf"), RDNA(generation, name, I8, U8, I32, "AaBbcf"), \
        RDNA(generation, name, U8, I8, I32, "AaBbcf"), RDNA(generation, name, U8, U8, I32, "AaBbcf")

static const MatrixInstruction instructions[] = {
    DOT("llvm.nvvm.idp4a.s.s", CAP_DP4A, I8, I8, "abc"),
    DOT("llvm.nvvm.idp4a.s.u", CAP_DP4A, I8, U8, "abc"),
    DOT("llvm.nvvm.idp4a.u.s", CAP_DP4A, U8, I8, "abc"),
    DOT("llvm.nvvm.idp4a.u.u", CAP_DP4A, U8, U8, "abc"),
    DOT("llvm.amdgcn.sdot4", CAP_DOT4, I8, I8, "abcf"),
    DOT("llvm.amdgcn.udot4", CAP_DOT4, U8, U8, "abcf"),
    DOT("llvm.amdgcn.sudot4", CAP_SUDOT4, I8, U8, "AaBbcf"),
    DOT("llvm.amdgcn.sudot4", CAP_SUDOT4, U8, I8, "AaBbcf"),

    WMMA("f16.f16", CAP_WMMA_F16, F16, F16),
    WMMA("f32.f32", CAP_WMMA_F16, F16, F32),
    WMMA("bf16", CAP_WMMA_BF16, BF16, F32),
    WMMA("s8", CAP_WMMA_INT8, I8, I32),
    WMMA("u8", CAP_WMMA_INT8, U8, I32),
    MMA(16, "f32.f32", CAP_WMMA_BF16, F16, F16, F32),
    MMA(8, "f32.f32", CAP_WMMA_INT8, F16, F16, F32),
    MMA(16, "bf16", CAP_WMMA_BF16, BF16, BF16, F32),
    MMA(32, "s8", CAP_WMMA_BF16, I8, I8, I32),
    MMA(32, "s8.u8", CAP_WMMA_BF16, I8, U8, I32),
    MMA(32, "u8.s8", CAP_WMMA_BF16, U8, I8, I32),
    MMA(32, "u8", CAP_WMMA_BF16, U8, U8, I32),
    MMA(32, "f32.e4m3.e4m3.f32", CAP_MMA_FLOAT8, E4M3, E4M3, F32),
    MMA(32, "f32.e4m3.e5m2.f32", CAP_MMA_FLOAT8, E4M3, E5M2, F32),
    MMA(32, "f32.e5m2.e4m3.f32", CAP_MMA_FLOAT8, E5M2, E4M3, F32),
    MMA(32, "f32.e5m2.e5m2.f32", CAP_MMA_FLOAT8, E5M2, E5M2, F32),

    MFMA("f32.32x32x16.f16", CAP_MFMA_DEEP, 32, 16, F16, F32),
    MFMA("f32.16x16x32.f16", CAP_MFMA_DEEP, 16, 32, F16, F32),
    MFMA("f32.32x32x16.bf16", CAP_MFMA_DEEP, 32, 16, BF16, F32),
    MFMA("f32.16x16x32.bf16", CAP_MFMA_DEEP, 16, 32, BF16, F32),
    MFMA("i32.32x32x32.i8", CAP_MFMA_DEEP, 32, 32, I8, I32),
    MFMA("i32.16x16x64.i8", CAP_MFMA_DEEP, 16, 64, I8, I32),
    MFMA("f32.32x32x8f16", CAP_MFMA, 32, 8, F16, F32),
    MFMA("f32.16x16x16f16", CAP_MFMA, 16, 16, F16, F32),
    MFMA("f32.32x32x8bf16.1k", CAP_MFMA_BF16, 32, 8, BF16, F32),
    MFMA("f32.16x16x16bf16.1k", CAP_MFMA_BF16, 16, 16, BF16, F32),
    MFMA("i32.32x32x8i8", CAP_MFMA_I8_K16, 32, 8, I8, I32),
    MFMA("i32.16x16x16i8", CAP_MFMA_I8_K16, 16, 16, I8, I32),
    MFMA("i32.32x32x16.i8", CAP_MFMA_I8_K32, 32, 16, I8, I32),
    MFMA("i32.16x16x32.i8", CAP_MFMA_I8_K32, 16, 32, I8, I32),
    FLOAT8_PAIRS(MFMA_FLOAT8, E4M3, E5M2, CAP_MFMA_FLOAT8),
    FLOAT8_PAIRS(MFMA_FLOAT8, E4M3_FNUZ, E5M2_FNUZ, CAP_MFMA_FLOAT8_FNUZ),

    RDNA(3, "f32.16x16x16.f16.v8f32.v16f16", F16, F16, F32, "abc"),
    RDNA(3, "f32.16x16x16.bf16.v8f32.v16i16", BF16, BF16, F32, "abc"),
    RDNA_BYTES(3, "i32.16x16x16.iu8.v8i32.v4i32"),
    RDNA(4, "f32.16x16x16.f16.v8f32.v8f16", F16, F16, F32, "abc"),
    RDNA(4, "f32.16x16x16.bf16.v8f32.v8i16", BF16, BF16, F32, "abc"),
    RDNA_BYTES(4, "i32.16x16x16.iu8.v8i32.v2i32"),
    FLOAT8_PAIRS(RDNA_FLOAT8, E4M3, E5M2, 4),
};

int instruction_count(void)
{
    return COUNT_OF(instructions);
}

const MatrixInstruction *instruction_at(int index)
{
    return &instructions[index];
}

static bool suits(const MatrixInstruction *row, MatrixShape wanted)
{
    const MatrixShape *own = &row->shape;
    Scalar sum = wanted.types[OPERAND_C], own_sum = own->types[OPERAND_C];
    bool is_opaque = !row->layouts[OPERAND_C];
    bool widens = own_sum == SCALAR_F32 && (sum == SCALAR_F16 || sum == SCALAR_BF16);
    if (own_sum != sum && !widens && !(own_sum == SCALAR_I32 && sum == SCALAR_U32))
        return false;
    if (wanted.k &&
        (own->types[OPERAND_A] != wanted.types[OPERAND_A] || own->types[OPERAND_B] != wanted.types[OPERAND_B]))
        return false;
    return !is_opaque || (own->m == wanted.m && own->n == wanted.n && (own->k == wanted.k || !wanted.k));
}

const MatrixInstruction *choose_instruction(const Target *target, int lanes, MatrixShape wanted)
{
    const MatrixInstruction *best = NULL;
    int64_t least_work = INT64_MAX;
    for (const MatrixInstruction *row = instructions; row != instructions + COUNT_OF(instructions); row++) {
        if (row->lanes != lanes || !target_has(target, row->needs) || !suits(row, wanted))
            continue;
        const MatrixShape *own = &row->shape;
        int64_t work =
            round_up(wanted.m, own->m) * round_up(wanted.n, own->n) * (wanted.k ? round_up(wanted.k, own->k) : 1);
        if (work < least_work) { /* of equals, the table has the better first */
            best = row;
            least_work = work;
        }
    }
    return best;
}

/* NVIDIA's float16 inputs take 16 registers in every shape, some of them twice. */
int operand_registers(const MatrixInstruction *instruction, MatrixOperand operand)
{
    const MatrixShape *shape = &instruction->shape;
    if (instruction->layouts[operand])
        return layout_count(instruction->layouts[operand], HELD_BY_REGISTER);
    if (operand == OPERAND_C)
        return shape->m * shape->n / instruction->lanes;
    int outer = operand == OPERAND_A ? shape->m : shape->n;
    return shape->types[operand] == SCALAR_F16 ? 16 : outer * shape->k / instruction->lanes;
}

static const char *wmma_name(Ctx *cx, const MatrixInstruction *instruction, const char *operation)
{
    const MatrixShape *shape = &instruction->shape;
    return format_text(cx, "llvm.nvvm.wmma.m%dn%dk%d.%s", shape->m, shape->n, shape->k, operation);
}

/* Row-major means that k is contiguous for A, but n for B and C. */
static const char *major_name(MatrixOperand operand, int contiguous_axis)
{
    return contiguous_axis == (operand == OPERAND_B ? ALONG_OUTER : 1) ? "row" : "col";
}

const char *ptx_type_name(Scalar scalar)
{
    static const char *const names[SCALAR_COUNT] = {
        [SCALAR_F16] = "f16", [SCALAR_BF16] = "bf16", [SCALAR_F32] = "f32",   [SCALAR_I8] = "s8",
        [SCALAR_U8] = "u8",   [SCALAR_I32] = "s32",   [SCALAR_E4M3] = "e4m3", [SCALAR_E5M2] = "e5m2"};
    return names[scalar];
}

const char *product_intrinsic(Ctx *cx, const MatrixInstruction *instruction, int a_contiguous, int b_contiguous)
{
    if (instruction->layouts[OPERAND_C])
        return instruction->intrinsic;
    return wmma_name(cx, instruction,
                     format_text(cx, "mma.%s.%s.%s", major_name(OPERAND_A, a_contiguous),
                                 major_name(OPERAND_B, b_contiguous), instruction->intrinsic));
}

Stmt wmma_transfer(Ctx *cx, const MatrixInstruction *instruction, MatrixOperand operand, bool is_load, Expr registers,
                   const WmmaMatrix *matrix)
{
    Buffer memory = matrix->first->buffer;
    const char *operation =
        format_text(cx, "%s.%c.%s.stride.%s.p%d", is_load ? "load" : "store", is_load ? 'a' + operand : 'd',
                    major_name(operand, matrix->contiguous_axis), ptx_type_name(instruction->shape.types[operand]),
                    memory->scope == SCOPE_SHARED ? 3 : 1);
    const char *name = wmma_name(cx, instruction, operation);
    Expr address = address_of(cx, memory, operands_of(matrix->first));
    Expr pitch = cast(cx, TYPE(I32), matrix->pitch);
    if (!is_load)
        return machine_effect(cx, name, EXPRS(cx, address, registers, pitch));
    return assign_element(cx, registers, machine(cx, registers->type, name, EXPRS(cx, address, pitch)));
}

Expr call_instruction(Ctx *cx, const MatrixInstruction *instruction, const char *intrinsic,
                      const Expr operands[OPERAND_COUNT])
{
    Exprs arguments = {0};
    for (const char *code = instruction->arguments; *code; code++) {
        if (strchr("abc", *code))
            PUSH(cx, &arguments, operands[*code - 'a']);
        else if (strchr("AB", *code))
            PUSH(cx, &arguments, boolean(cx, is_signed(operands[*code - 'A']->type)));
        else
            PUSH(cx, &arguments, constant(cx, *code == 'f' ? TYPE(BOOL) : TYPE(I32), 0));
    }
    return machine(cx, operands[OPERAND_C]->type, intrinsic, arguments);
}
