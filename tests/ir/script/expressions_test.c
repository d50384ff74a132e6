#include "scripts.h"

#include "base/integer.h"

#include <math.h>

/* Over the int32 a and b, int64 w, uint32 u, int8 q, float16 h, float32 x, float64 d, and bools p and r. */
static Expr parse(Ctx *cx, const char *text)
{
    const char *const names[] = {"a", "b", "w", "u", "q", "h", "x", "d", "p", "r"};
    const DType types[] = {TYPE(I32), TYPE(I32), TYPE(I64), TYPE(U32),  TYPE(I8),
                           TYPE(F16), TYPE(F32), TYPE(F64), TYPE(BOOL), TYPE(BOOL)};
    Exprs vars = {0};
    for (int i = 0; i < COUNT_OF(names); i++)
        PUSH(cx, &vars, new_var(cx, names[i], types[i]));
    return parse_expr(cx, text, vars);
}

static const Row expressions[] = {
    {"((a + b) * 2) - (a - b)", "(a + b) * 2 - (a - b)"},
    {"a // 2 % 3 * (b // 4)", NULL},
    {"a << 1 & b | (a ^ 3) >> 2", NULL},
    {"not (p or r) and not a < b", NULL},
    {"(a < b) == (not p)", NULL},
    {"a > b", "b < a"},
    {"a >= b", "b <= a"},
    {"T.GE(a, b)", "b <= a"},
    {"0 <= a < b <= 9", "0 <= a and a < b and b <= 9"},
    {"-a", "a * -1"},
    {"~a", "T.bitwise_not(a)"},
    {"-2 ** 2 + 2 ** -1", "T.float32(-3.5)"},
    {"2 ** 3 ** 2", "512"},
    {"-7 // 2 * 10 + -7 % 2", "-39"},
    {"7 / 2", "T.float32(3.5)"},
    {"0x_fF + 0b11 + 0o7 + 1_000", "1265"},
    {"1_0.5e-1 + .25 + 1.", "T.float32(2.3)"},
    {"1 << 40", "T.int64(1099511627776)"},
    {"T.int64(-9223372036854775808)", NULL},
    {"T.uint64(18446744073709551615)", NULL},
    {"w * T.int64(4) + 1", "w * 4 + 1"},
    {"w + a", "w + T.Cast(\"int64\", a)"},
    {"u + 1", "u + T.uint32(1)"},
    {"q + 1", "T.Cast(\"int32\", q) + 1"},
    {"q >> 4 & 15", "q >> T.int8(4) & T.int8(15)"},
    {"q << 8", "T.Cast(\"int32\", q) << 8"},
    {"T.clz(u) + a", NULL},
    {"T.clz(u) + u", "T.Cast(\"uint32\", T.clz(u)) + u"},
    {"q < 1", "q < T.int8(1)"},
    {"q < 300", "T.Cast(\"int64\", q) < 300"},
    {"a + 4294967296", "T.Cast(\"int64\", a) + 4294967296"},
    {"h * 2", "h * T.float16(2.0)"},
    {"h * 0.5", "T.Cast(\"float32\", h) * T.float32(0.5)"},
    {"h < 0.5", "h < T.float16(0.5)"},
    {"d * 0.1", "d * T.float64(0.1)"},
    {"a * 0.5", "T.Cast(\"float32\", a) * T.float32(0.5)"},
    {"x ** 2", "T.pow(x, T.float32(2.0))"},
    {"T.power(2, 3)", "T.float32(8.0)"},
    {"T.nearbyint(x)", "T.round(x)"},
    {"T.floor(a)", "a"},
    {"T.exp(x, dtype=\"float32\")", "T.exp(x)"},
    {"T.sqrt(a)", "T.sqrt(T.Cast(\"float32\", a))"},
    {"x // 2", "T.floor(x / T.float32(2.0))"},
    {"T.Div(a, b)", "T.truncdiv(a, b)"},
    {"T.ceildiv(a, 4)", "(a + 3) // 4"},
    {"T.FloorMod(a, 4)", "a % 4"},
    {"min(a, b, 3)", "T.min(T.min(a, b), 3)"},
    {"T.all(p, T.likely(r))", "p and r"},
    {"a if p else 0", "T.if_then_else(p, a, 0)"},
    {"a if 1 < 2 else undefined", "a"},
    {"T.Select(p, w, 0)", "T.if_then_else(p, w, 0)"},
    {"T.cast(a, \"int8\")", "T.Cast(\"int8\", a)"},
    {"a.astype(h.dtype)", "T.Cast(\"float16\", a)"},
    {"T.float32(a)", "T.Cast(\"float32\", a)"},
    {"T.reinterpret(x, dtype=\"uint32\")", "T.reinterpret(\"uint32\", x)"},
    {"T.min_value(\"float16\")", "T.float16(-65504.0)"},
    {"T.max_value(\"uint8\")", "T.uint8(255)"},
    {"T.min_value(\"int32\")", "-2147483648"},
    {"T.infinity(\"float32\")", "T.float32(\"inf\")"},
    {"T.float16(float(\"-inf\"))", "T.float16(\"-inf\")"},
    {"T.bfloat16(\"nan\")", NULL},
    {"T.float32(-0.0)", NULL},
    {"T.float32(1e-45)", NULL},
    {"T.float64(1.7976931348623157e+308)", NULL},
    {"T.float8_e5m2(\"inf\")", NULL},
    {"T.int32(1) // 0", NULL},
    {"T.ramp(w, 1, 4)", "T.Ramp(w, 1, 4)"},
    {"T.float32x4(1)", "T.Broadcast(T.float32(1.0), 4)"},
    {"T.Shuffle([T.ramp(a, 2, 2), b], [2, 0, 1])", "T.concat(b, T.Ramp(a, 2, 2))"},
    {"T.dp4a(T.reinterpret(\"int8x4\", a), u, b)",
     "T.dp4a(T.reinterpret(\"int8x4\", a), T.reinterpret(\"uint8x4\", u), b)"},
    {"T.call_pure_extern(\"__dp4a\", u, u, 0, dtype=\"uint32\")",
     "T.dp4a(T.reinterpret(\"uint8x4\", u), T.reinterpret(\"uint8x4\", u), T.uint32(0))"},
    {"T.call_extern(\"int32\", \"__dp4a\", u, a, b)",
     "T.dp4a(T.reinterpret(\"uint8x4\", u), T.reinterpret(\"int8x4\", a), b)"},
    {"T.call_llvm_pure_intrin(T.llvm_lookup_intrinsic_id(\"llvm.amdgcn.sdot4\"), T.uint32(4), a, b, 7, T.bool(1), "
     "dtype=\"int32\")",
     "T.dp4a(T.reinterpret(\"int8x4\", a), T.reinterpret(\"int8x4\", b), 7)"},
    {"T.call_llvm_pure_intrin(\"int32\", \"llvm.amdgcn.udot4\", a, b, 7, False)",
     "T.dp4a(T.reinterpret(\"uint8x4\", a), T.reinterpret(\"uint8x4\", b), 7)"},
    {"T.call_llvm_pure_intrin(\"int32\", \"llvm.amdgcn.sudot4\", False, a, True, b, 7, False)",
     "T.dp4a(T.reinterpret(\"uint8x4\", a), T.reinterpret(\"int8x4\", b), 7)"},
    {"T.call_intrin(\"int32\", \"llvm.nvvm.idp4a.s.u\", a, b, 7)",
     "T.dp4a(T.reinterpret(\"int8x4\", a), T.reinterpret(\"uint8x4\", b), 7)"},
};

TEST_EACH(expressions_mean, COUNT_OF(expressions))
{
    Ctx cx = {0};
    Row row = expressions[_i];
    ck_assert_str_eq(print_expr(&cx, parse(&cx, row.given)), row.expected ? row.expected : row.given);
    ctx_release(&cx);
}

TEST(every_plain_operation_parses_by_its_name)
{
    Ctx cx = {0};
    for (Op op = 0; op < OP_COUNT; op++) {
        const OpInfo *info = op_info(op);
        if (info->takes == TAKES_SPECIAL)
            continue;
        const char *operands = info->takes == TAKES_FLOATS ? "x, x, x" : info->takes == TAKES_BOOLS ? "p, r" : "a, b";
        ck_assert_int_eq(parse(&cx, format_text(&cx, "T.%s(%.*s)", info->name, 3 * info->arity - 2, operands))->op, op);
    }
    ctx_release(&cx);
}

TEST(every_narrow_float_prints_exactly)
{
    const DType types[] = {TYPE(E4M3), TYPE(E5M2), TYPE(E4M3_FNUZ), TYPE(E5M2_FNUZ), TYPE(F16), TYPE(BF16)};
    for (int i = 0; i < COUNT_OF(types); i++) {
        Ctx cx = {0};
        bool is_byte = element_bytes(types[i]) == 1;
        for (uint64_t bits = 0; bits < (is_byte ? 0x100 : 0x10000); bits += is_byte ? 1 : 31) {
            Expr e = value_constant(&cx, types[i], value_from_bits(types[i], bits));
            const char *text = print_expr(&cx, e);
            if (parse_expr(&cx, text, (Exprs){0}) != e)
                ck_abort_msg("%s is not %a", text, e->real);
        }
        ctx_release(&cx);
    }
}

/* The reference is x * y * 2 ** (s - 31), rounded half up, in floating point that is wide enough to be exact. */
TEST(fixed_point_products_round_half_up)
{
    Ctx cx = {0};
    const int multipliers[] = {1 << 30, 1457763971, -1234567};
    for (int x = -1003; x < 1000; x += 59)
        for (int s = -5; s <= 3; s++) {
            int y = multipliers[floor_mod(x, COUNT_OF(multipliers))];
            int64_t expected = (int64_t)floor(ldexp((double)x * y, s - 31) + 0.5);
            ck_assert_int_eq(parse(&cx, format_text(&cx, "T.q_multiply_shift(%d, %d, 31, %d)", x, y, s))->integer,
                             expected);
            const char *per_axis = format_text(&cx, "T.q_multiply_shift_per_axis(%d, %d, %d, %d, 31, %s, True)", x, y,
                                               s > 0 ? s : 9, s > 0 ? 0 : -s, s > 0 ? "True" : "False");
            ck_assert_int_eq(parse(&cx, per_axis)->integer, expected);
        }
    ctx_release(&cx);
}
