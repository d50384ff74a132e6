/* Scalar operations, on the oldest x86-64 and on this one. */
#include "base/dtype.h"
#include "sim/models/floats.h"
#include "trial.h"

#include <fenv.h>
#include <math.h>

/* %x, %y and %z are words of A, B and C, each as the type's low bits. %r goes to C. */
static const char *elementwise(const char *type, const char *operation, const char *result)
{
    return ir("%%x = load %s, G %%a\n %%y = load %s, G %%b\n %%z = load %s, G %%c\n store i32 0, G %%c\n %s\n store %s "
              "%%r, G %%c",
              type, type, type, operation, result);
}

typedef struct {
    const char *chip, *type, *operation;
    uint32_t x, y, z, expected;
} Sample;

#define OF_X(name) "%r = call float @llvm." name "(float %x)"
#define DOT(name, rest) "%r = call i32 @llvm." name "(i32 %x, i32 %y, i32 %z" rest ")"
#define PRODUCT_THEN(type, flags, sum) "%p = fmul " flags " " type " %x, %y\n %r = " sum
#define SIGN_THROUGH(integer, bfloat, half)                                                                     \
    "%i = bitcast " half " %x to " integer "\n %f = sitofp " integer " %i to " bfloat "\n %h = bitcast " bfloat \
    " %f to " half "\n %r = call " half " @llvm.copysign(" half " %y, " half " %h)"

static const Sample samples[] = {
    /* The bytes are 1, 2, 3, 255 (-1) and 4, 5, 254 (-2), 6. */
    {"sm_61", "i32", DOT("nvvm.idp4a.s.s", ""), 0xff030201, 0x06fe0504, 100, 100 + 14 - 6 - 6},
    {"sm_61", "i32", DOT("nvvm.idp4a.s.u", ""), 0xff030201, 0x06fe0504, 100, 100 + 14 + 762 - 6},
    {"sm_61", "i32", DOT("nvvm.idp4a.u.s", ""), 0xff030201, 0x06fe0504, 100, 100 + 14 - 6 + 1530},
    {"sm_61", "i32", DOT("nvvm.idp4a.u.u", ""), 0xff030201, 0x06fe0504, 100, 100 + 14 + 762 + 1530},
    {"gfx906", "i32", DOT("amdgcn.sdot4", ", i1 0"), 0xff030201, 0x06fe0504, INT32_MAX, 0x80000001},
    {"gfx906", "i32", DOT("amdgcn.sdot4", ", i1 1"), 0xff030201, 0x06fe0504, INT32_MAX, INT32_MAX},
    {"gfx906", "i32", DOT("amdgcn.udot4", ", i1 1"), 0xff030201, 0x06fe0504, UINT32_MAX - 5, UINT32_MAX},
    {"gfx1100", "i32", "%r = call i32 @llvm.amdgcn.sudot4(i1 0, i32 %x, i1 1, i32 %y, i32 %z, i1 0)", 0xff030201,
     0x06fe0504, 0, 14 - 6 + 1530},

    {"sm_80", "i32", "%r = sdiv i32 %x, %y", (uint32_t)-7, 2, 0, (uint32_t)-3},
    {"sm_80", "i32", "%r = sdiv i32 %x, %y", 7, UINT32_MAX, 0, (uint32_t)-7},
    {"sm_80", "i32", "%r = sdiv i32 %x, %y", 0x80000000, UINT32_MAX, 0, 0x80000000},
    {"sm_80", "i32", "%r = srem i32 %x, %y", 0x80000000, UINT32_MAX, 0, 0},
    {"sm_80", "i32", "%r = udiv i32 %x, %y", 7, 0, 0, 7},
    {"sm_80", "<2 x i16>", "%r = sdiv <2 x i16> %x, %y", 0x00090007, 0x00030000, 0, 0x00030007},

    /* (1 + 2^-12)^2 - 1 keeps its last bit only if it is fused; for half, (1 + 2^-6)^2 - 1. */
    {"sm_80", "float", PRODUCT_THEN("float", "contract", "fsub contract float %p, %z"), 0x3f800800, 0x3f800800,
     0x3f800000, 0x3a000400},
    {"sm_80", "float", PRODUCT_THEN("float", "contract", "fsub contract float %z, %p"), 0x3f800800, 0x3f800800,
     0x3f800000, 0xba000400},
    {"sm_80", "float", PRODUCT_THEN("float", "", "fsub contract float %p, %z"), 0x3f800800, 0x3f800800, 0x3f800000,
     0x3a000000},
    {"sm_80", "half", PRODUCT_THEN("half", "contract", "fadd contract half %z, %p"), 0x3c10, 0x3c10, 0xbc00, 0x2808},
    {"sm_80", "half", PRODUCT_THEN("half", "", "fadd half %z, %p"), 0x3c10, 0x3c10, 0xbc00, 0x2800},
    {"sm_80", "<2 x bfloat>", "%r = fadd <2 x bfloat> %x, %y", 0x00013f81, 0x00013b80, 0, 0x00023f82},
    /* 1.0625^2 is a tie, which a tiny addend breaks. */
    {"sm_80", "bfloat", "%r = call bfloat @llvm.fma.bf16(bfloat %x, bfloat %y, bfloat %z)", 0x3f88, 0x3f88, 0x3000,
     0x3f91},
    {"sm_80", "<2 x half>", "%r = call <2 x half> @llvm.canonicalize.v2f16(<2 x half> %x)", 0x3c000001, 0, 0,
     0x3c000001},

    /* Only the sign of -3 is used, after its bits have taken another type. */
    {"sm_80", "i16", "%f = sitofp i16 %x to bfloat\n %i = bitcast bfloat %f to i16\n %r = lshr i16 %i, 15", 0xfffd, 0,
     0, 1},
    {"sm_80", "half", SIGN_THROUGH("i16", "bfloat", "half"), 0xfffd, 0x3c00, 0, 0xbc00},
    {"sm_80", "<2 x half>", SIGN_THROUGH("<2 x i16>", "<2 x bfloat>", "<2 x half>"), 0xfffd0003, 0x3c00bc00, 0,
     0xbc003c00},

    /* 2^3, 2^-130, 1 / 2^-127 and 1 / sqrt(16) */
    {"sm_80", "float", OF_X("nvvm.ex2.approx.ftz.f32"), 0x40400000, 0, 0, 0x41000000},
    {"sm_80", "float", OF_X("nvvm.ex2.approx.ftz.f32"), 0xc3020000, 0, 0, 0},
    {"sm_80", "float", OF_X("nvvm.ex2.approx.f32"), 0xc3020000, 0, 0, 0x00080000},
    {"gfx90a", "float", OF_X("amdgcn.exp2.f32"), 0xc3020000, 0, 0, 0},
    {"gfx90a", "float", OF_X("amdgcn.rcp.f32"), 0x00400000, 0, 0, 0x7f800000},
    {"sm_80", "float", OF_X("nvvm.rsqrt.approx.f"), 0x41800000, 0, 0, 0x3e800000},
    {"gfx90a", "float", "%r = call float @llvm.ldexp.f32.i32(float %x, i32 2)", 0x3f800000, 0, 0, 0x40800000},
    {"sm_80", "float", OF_X("roundeven.f32"), 0x40200000, 0, 0, 0x40000000},
    {"sm_80", "float", "%r = call float @llvm.maximumnum.f32(float %x, float %y)", 0x7fc00000, 0x40000000, 0,
     0x40000000},
};

static uint32_t result_of(const Sample *sample, SimOptions options)
{
    Memory *memory = fresh_memory();
    memory->a.u32[0] = sample->x;
    memory->b.u32[0] = sample->y;
    memory->c.u32[0] = sample->z;
    Trial trial = {elementwise(sample->type, sample->operation, sample->type), sample->chip, .options = options};
    return passing(trial, memory)->c.u32[0];
}

TEST_EACH(operations_give_the_chips_results, COUNT_OF(samples))
{
    for (int i = 0; i < 4; i++) {
        SimOptions options = {.is_host_baseline = i & 1, .always_optimizes = i & 2};
        ck_assert_uint_eq(result_of(&samples[_i], options), samples[_i].expected);
    }
}

TEST(the_callers_rounding_mode_is_neither_used_nor_lost)
{
    fesetround(FE_UPWARD);
    uint32_t sum =
        result_of(&(Sample){"sm_80", "float", "%r = fadd float %x, %y", 0x3f800000, 1, 0, 0}, (SimOptions){0});
    int mode = fegetround();
    fesetround(FE_TONEAREST);
    ck_assert_uint_eq(sum, 0x3f800000);
    ck_assert_int_eq(mode, FE_UPWARD);
}

static void assert_narrows(DType type, double value, uint32_t bits)
{
    if (isnan(value) ? !isnan(float_from_bits(type, bits)) : bits != float_to_bits(type, value))
        ck_abort_msg("%a became %#x as %s", value, bits, type_name(type).text);
}

/* Every 16-bit value, and the floats at and around the tie above it. */
TEST(the_software_conversions_agree_with_the_base_room)
{
    for (uint32_t bits = 0; bits <= UINT16_MAX; bits++) {
        assert_narrows(TYPE(F16), half_to_float((uint16_t)bits), bits);
        float low = (float)float_from_bits(TYPE(F16), bits),
              high = (float)float_from_bits(TYPE(F16), (bits + 1) & UINT16_MAX);
        if (!isnan(low) && float_bits(half_to_float((uint16_t)bits)) != float_bits(low))
            ck_abort_msg("half %#x is widened wrongly", bits);
        float tie = isinf(high) ? copysignf(65520, high) : (low + high) / 2;
        for (uint32_t step = 0; step < 3; step++) {
            float near_half = float_with_bits(float_bits(tie) + step - 1),
                  near_bfloat = float_with_bits(bits << 16 | (0x7fff + step));
            assert_narrows(TYPE(F16), near_half, float_to_half(near_half));
            assert_narrows(TYPE(BF16), near_bfloat, float_to_bfloat(near_bfloat));
        }
    }
}

/* All exponents, with ties and near ties. The step through double adds a bit that rounding twice would lose. */
TEST_EACH(kernels_narrow_rightly_on_any_host, 8)
{
    bool is_half = _i & 1, is_from_double = _i & 2;
    const char *narrow = is_half ? "half" : "bfloat";
    const char *operation = is_from_double ? ir("%%d = fpext float %%x to double\n %%e = fmul double %%d, "
                                                "0x3FF0000000000100\n %%r = fptrunc double %%e to %s",
                                                narrow)
                                           : ir("%%r = fptrunc float %%x to %s", narrow);
    Memory *memory = fresh_memory();
    uint32_t tie = is_half ? 0x1000 : 0x8000;
    for (uint32_t i = 0; i < 1024; i++)
        memory->a.u32[i] = i / 4 << 23 | (uint32_t[]){tie, 3 * tie, tie + 1, 0x807fffff}[i % 4];
    passing((Trial){elementwise("float", operation, narrow), .block = {1024}, .options.is_host_baseline = _i & 4},
            memory);
    for (int i = 0; i < 1024; i++)
        assert_narrows(is_half ? TYPE(F16) : TYPE(BF16), memory->a.f32[i] * (is_from_double ? 1 + 0x1p-44 : 1),
                       memory->c.u32[i]);
}
