/* A function's sizes and signature, and the call that it gets. */
#include "program.h"

#include "../../passes/lower/harness.h"

#include <string.h>

bool one_in(Program *p, int times)
{
    return roll(p->dice, times) == times - 1;
}

bool is_quirky(Program *p, int times)
{
    return p->is_irregular && one_in(p, p->is_crowded && times > 4 ? times / 2 : times);
}

void note_trait(Program *p, Trait trait, bool applies)
{
    p->traits |= (uint32_t)applies << trait;
}

const char *fresh_name(Program *p, const char *stem)
{
    return format_text(p->cx, "%s%d", stem, p->names++);
}

void write_line(Program *p, const char *format, ...)
{
    text_printf(p->cx, &p->body, "%*s", 4 * p->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(p->cx, &p->body, format, arguments);
    va_end(arguments);
    text_printf(p->cx, &p->body, "\n");
}

static DType fresh_type(Dice *dice)
{
    return PICK(dice, DType, TYPE(I32), TYPE(F32), TYPE(I32), TYPE(F32), TYPE(F32), TYPE(F16), TYPE(F16), TYPE(BF16),
                TYPE(I8), TYPE(I8), TYPE(U8), TYPE(I16), TYPE(U16), TYPE(U32), TYPE(I64), TYPE(U64), TYPE(F64),
                TYPE(BOOL), TYPE(E4M3), TYPE(E5M2), TYPE(E4M3_FNUZ), TYPE(E5M2_FNUZ));
}

DType any_type(Program *p)
{
    return one_in(p, p->is_irregular ? 24 : 3) ? fresh_type(p->dice) : p->usual_type;
}

Tensor *add_tensor(Program *p, const char *stem, DType type, Extents shape)
{
    Tensor *tensor = NEW(p->cx, Tensor);
    *tensor = (Tensor){fresh_name(p, stem), type, .shape = shape};
    PUSH(p->cx, &p->tensors, tensor);
    return tensor;
}

const char *add_setting(Program *p, const char *stem, DType type, Value value)
{
    Data data = {fresh_name(p, stem), .type = type};
    PUSH(p->cx, &data.values, value);
    PUSH(p->cx, &p->c.settings, data);
    return data.name;
}

int64_t volume(Extents shape)
{
    int64_t count = 1;
    EACH (extent, shape)
        count *= extent->value;
    return count;
}

Extent fixed_extent(Program *p, int64_t value)
{
    return (Extent){format_text(p->cx, "%lld", (long long)value), value};
}

Extent extent_of(Program *p, int64_t value)
{
    note_trait(p, TRAIT_EMPTY, value == 0);
    if (value && !one_in(p, 3))
        return fixed_extent(p, value);
    DType type = one_in(p, 2) ? TYPE(I32) : TYPE(I64);
    return (Extent){add_setting(p, "n", type, (Value){.integer = value}), value};
}

static void choose_extents(Program *p)
{
    enum { EXTENTS = 4 };
    for (int i = 0; i < EXTENTS; i++) {
        open_span(p->dice);
        int64_t value = PICK(p->dice, int64_t, 2, 3, 1, 4, 5, 6, 7, 8, 8, 12, 16, 16, 17, 24, 31, 32, 32, 33, 40, 48,
                             64, 64, 65, 96, 100, 128, 130, 256);
        if (p->is_irregular)
            value = one_in(p, 40) ? 0 : 2 + value % 7;
        else if (one_in(p, 12))
            value = PICK(p->dice, int64_t, 0, 0, 0, 0, 515, 1024, 2056, 4099, 9000, 65537, 70000);
        Extent extent = extent_of(p, value);
        PUSH(p->cx, &p->extents, extent);
        close_span(p->dice);
    }
}

/* Rows lie further apart than they are long. A vast pitch is a multiple of any vector, so that nothing copies it. */
static const char *any_strides(Program *p, const Tensor *tensor, bool *is_vast)
{
    Extents shape = tensor->shape;
    if (!shape.count || !one_in(p, 6))
        return "";
    *is_vast = shape.count > 1 && !tensor->is_written && shape.at[0].value > 2 && one_in(p, 2);
    int padded = roll(p->dice, shape.count);
    const char *strides = "";
    Extent stride = {"1", 1};
    for (int d = shape.count - 1; d >= 0; d--) {
        int gap = d == padded && !*is_vast ? PICK(p->dice, int, 1, 2, 3, 4, 8) : 0;
        if (gap)
            stride = (Extent){format_text(p->cx, "%s + %d", stride.text, gap), stride.value + gap};
        note_trait(p, TRAIT_ODD_PITCH, gap && d < shape.count - 1 && stride.value % 2);
        if (d == 0 && *is_vast) {
            int64_t last_row = (INT64_C(1) << (element_bytes(tensor->type) > 2 ? 31 : 32)) / (shape.at[0].value - 1);
            stride.value = (last_row / 64 + 1) * 64 + stride.value / 64 * 64;
            stride.text = format_text(p->cx, "T.int64(%lld)", (long long)stride.value);
            note_trait(p, TRAIT_VAST_OFFSET, true);
        }
        if ((gap || (d == 0 && *is_vast)) && one_in(p, 2))
            stride.text = add_setting(p, "pitch", TYPE(I64), (Value){.integer = stride.value});
        strides = format_text(p->cx, "%s, %s", stride.text, strides);
        stride = (Extent){format_text(p->cx, "(%s) * (%s)", stride.text, shape.at[d].text),
                          stride.value * shape.at[d].value};
    }
    return format_text(p->cx, ", strides=(%s)", strides);
}

static void add_input(Program *p, const Tensor *tensor, bool may_be_misaligned)
{
    Flavor flavor = (Flavor)roll(p->dice, p->is_wild ? FLAVOR_COUNT : SOME_SPECIAL_VALUES);
    Dice values = {.state = (uint64_t)roll(p->dice, 1000) << 32};
    Data data = {tensor->name, tensor->type, .offset = may_be_misaligned && one_in(p, 10) ? 1 + roll(p->dice, 4) : 0};
    for (int64_t i = volume(tensor->shape); i > 0; i--)
        PUSH(p->cx, &data.values, any_value(&values, tensor->type, flavor));
    PUSH(p->cx, &p->c.inputs, data);
}

static void declare(Program *p, const Tensor *tensor, Text *params, Text *declarations)
{
    Text type = {0};
    text_printf(p->cx, &type, "(");
    EACH (extent, tensor->shape)
        text_printf(p->cx, &type, "%s, ", extent->text);
    text_printf(p->cx, &type, "), \"%s\"", scalar_name(tensor->type.scalar));
    if (!tensor->is_param && tensor->is_read && (tensor->is_kept_inside || !one_in(p, 6))) {
        text_printf(p->cx, declarations, "    %s = T.sblock_alloc_buffer(%s)\n", tensor->name, type.at);
        return;
    }
    bool is_vast = false;
    const char *strides = any_strides(p, tensor, &is_vast);
    text_printf(p->cx, params, "p%s: T.handle, ", tensor->name);
    text_printf(p->cx, declarations, "    %s = T.match_buffer(p%s, %s%s)\n", tensor->name, tensor->name, type.at,
                strides);
    add_input(p, tensor, !is_vast);
}

static const char *whole_function(Program *p)
{
    Text params = {0}, declarations = {0};
    EACH (tensor, p->tensors) {
        open_span(p->dice);
        declare(p, *tensor, &params, &declarations);
        close_span(p->dice);
    }
    EACH (setting, p->c.settings)
        text_printf(p->cx, &params, "%s: T.%s, ", setting->name, scalar_name(setting->type.scalar));
    return format_text(p->cx, "@T.prim_func\ndef f(%s):\n%s%s", params.at, declarations.at, p->body.at);
}

static void in_span(Program *p, void (*part)(Program *p))
{
    open_span(p->dice);
    part(p);
    close_span(p->dice);
}

static void choose_manner(Program *p)
{
    int targets = 0;
    while (tirc_target_at((size_t)targets, &(tirc_target_info){.struct_size = sizeof(tirc_target_info)}))
        targets++;
    p->c.target = one_in(p, 2) ? target_in_turn(roll(p->dice, targets))
                               : PICK(p->dice, const char *, "sm_80", "sm_90a", "gfx942", "gfx1100");
    p->is_irregular = one_in(p, 3) || test_setting("TIRC_IRREGULAR", 0);
    p->is_crowded = is_quirky(p, 2);
    p->has_schedule = roll(p->dice, 5) >= (p->is_irregular ? 2 : 3);
    p->binds_loops = !p->has_schedule && one_in(p, p->is_irregular ? 2 : 4);
    p->is_wild = !p->is_irregular && roll(p->dice, 5) >= 3;
    p->c.is_exact = p->is_wild && one_in(p, 3);
    p->c.settings_are_constants = one_in(p, 6);
    p->c.makes_machine_code = one_in(p, 5);
    p->usual_type = p->is_irregular && !one_in(p, 8) ? TYPE(I32) : fresh_type(p->dice);
}

static void finish_function(Program *p)
{
    p->c.source = whole_function(p);
}

static void add_trace(Program *p)
{
    if (p->has_schedule)
        p->c.trace = any_trace(p);
}

Case generate_case(Ctx *cx, Dice *dice, uint32_t *traits)
{
    Program p = {cx, dice, .depth = 1};
    in_span(&p, choose_manner);
    in_span(&p, choose_extents);
    in_span(&p, write_stages);
    in_span(&p, finish_function);
    in_span(&p, add_trace);
    *traits = p.traits;
    return p.c;
}
