/* Layers that the planner has kernels of its own for, often with something changed that it must notice. */
#include "nest.h"

#include <limits.h>
#include <string.h>

/* Each axis has a letter. */
typedef struct {
    Program *p;
    Mark outside;
    Extent extents[CHAR_MAX];
    const char *iterators[CHAR_MAX]; /* in the stage that is being written */
} Layer;

typedef struct {
    Tensor *tensor;
    const char *axes;
} Array;

#define TEXT(layer, ...) format_text((layer)->p->cx, __VA_ARGS__)
#define SET_AXIS(layer, letter, ...) \
    ((layer)->extents[letter] = extent_of((layer)->p, PICK((layer)->p->dice, int, __VA_ARGS__)))

static Extents shape_of(const Layer *layer, const char *axes)
{
    Extents shape = {0};
    for (; *axes; axes++)
        PUSH(layer->p->cx, &shape, layer->extents[(int)*axes]);
    return shape;
}

static Array new_input(Layer *layer, const char *axes, DType type)
{
    Array input = {add_tensor(layer->p, "A", type, shape_of(layer, axes)), axes};
    input.tensor->is_param = true;
    return input;
}

static const char *element(const Layer *layer, Array array)
{
    Text indices = {0};
    for (const char *axis = array.axes; *axis; axis++)
        text_printf(layer->p->cx, &indices, "%s, ", layer->iterators[(int)*axis]);
    return TEXT(layer, "%s[%s]", array.tensor->name, indices.count ? indices.at : "()");
}

/* Rarely, it takes another element than the matching one. */
static const char *value_of(const Layer *layer, Array array, DType type)
{
    array.tensor->is_read = true;
    if (one_in(layer->p, 60))
        return load_from(layer->p, array.tensor, type);
    return converted(layer->p, element(layer, array), array.tensor->type, type);
}

static const char *perturbed(const Layer *layer, const char *text, DType type)
{
    Program *p = layer->p;
    open_span(p->dice);
    switch (one_in(p, 10) ? 1 + roll(p->dice, 6) : 0) {
    case 0: break;
    case 1: text = TEXT(layer, "(%s * %s)", text, any_constant(p, type)); break;
    case 2: text = TEXT(layer, "(%s + %s)", text, data_expression(p, type, 1)); break;
    case 3: text = TEXT(layer, "(%s * %s)", text, data_expression(p, type, 0)); break;
    case 4: text = TEXT(layer, "T.min(%s, %s)", text, any_constant(p, type)); break;
    case 5: text = TEXT(layer, "T.if_then_else(%s, %s, %s)", any_condition(p, -1), text, any_constant(p, type)); break;
    default: text = converted(p, converted(p, text, type, TYPE(BF16)), TYPE(BF16), type);
    }
    close_span(p->dice);
    return text;
}

static void open_stage(Layer *layer, const char *spatial, const char *reduced)
{
    Program *p = layer->p;
    const char *axes = TEXT(layer, "%s%s", spatial, reduced);
    const char *kinds = TEXT(layer, "%.*s%.*s", (int)strlen(spatial), "SSSSSSSS", (int)strlen(reduced), "RRRRRRRR");
    open_span(p->dice);
    open_nest(p, shape_of(layer, axes), kinds);
    for (int i = 0; axes[i]; i++)
        layer->iterators[(int)axes[i]] = p->iterators.at[layer->outside.iterators + i].name;
}

static Array new_result(Layer *layer, const char *axes, DType type)
{
    Array result = {add_tensor(layer->p, "R", type, shape_of(layer, axes)), axes};
    result.tensor->is_written = true;
    result.tensor->is_kept_inside = !one_in(layer->p, 8);
    return result;
}

static void close_stage(Layer *layer)
{
    return_to(layer->p, layer->outside);
    close_span(layer->p->dice);
}

/* These two end the stage. */
static Array store_map(Layer *layer, const char *axes, const char *value, DType type, DType stored)
{
    value = converted(layer->p, perturbed(layer, value, type), type, stored);
    Array result = new_result(layer, axes, stored);
    write_line(layer->p, "%s = %s", element(layer, result), value);
    close_stage(layer);
    return result;
}

static Array store_fold(Layer *layer, const char *axes, const char *term, DType type, bool is_maximum)
{
    Program *p = layer->p;
    term = perturbed(layer, term, type);
    const char *test = one_in(p, 30) ? any_condition(p, -1) : NULL;
    Array result = new_result(layer, axes, type);
    const char *so_far = element(layer, result), *name = scalar_name(type.scalar);
    OPEN_SUITE(p, "with T.init():");
    write_line(p, "%s = %s", so_far,
               one_in(p, 20) ? any_constant(p, type)
                             : TEXT(layer, is_maximum ? "T.min_value(\"%s\")" : "T.%s(0)", name));
    p->depth--;
    if (test)
        OPEN_SUITE(p, "if %s:", test);
    write_line(p, is_maximum ? "%s = T.max(%s, %s)" : "%s = %s + %s", so_far, so_far, term);
    close_stage(layer);
    return result;
}

static DType any_half(Program *p)
{
    return PICK(p->dice, DType, TYPE(F16), TYPE(F16), TYPE(BF16), TYPE(F32));
}

typedef struct {
    Array weights, sums;
} Softmax;

/* Along the axis `k`, before the division. */
static Softmax write_weights(Layer *layer, Array scores, const char *rows)
{
    DType type = TYPE(F32);
    open_stage(layer, rows, "k");
    Array peaks = store_fold(layer, rows, value_of(layer, scores, type), type, true);
    open_stage(layer, scores.axes, "");
    const char *score = value_of(layer, scores, type), *function = one_in(layer->p, 6) ? "exp2" : "exp";
    const char *excess = perturbed(layer, TEXT(layer, "(%s - %s)", score, value_of(layer, peaks, type)), type);
    Array weights = store_map(layer, scores.axes, TEXT(layer, "T.%s(%s)", function, excess), type, type);
    open_stage(layer, rows, "k");
    return (Softmax){weights, store_fold(layer, rows, value_of(layer, weights, type), type, false)};
}

static Array write_quotient(Layer *layer, Array above, Array below, DType stored)
{
    open_stage(layer, above.axes, "");
    const char *dividend = value_of(layer, above, TYPE(F32)), *divisor = value_of(layer, below, TYPE(F32));
    return store_map(layer, above.axes, TEXT(layer, "(%s / %s)", dividend, divisor), TYPE(F32), stored);
}

static Array write_product(Layer *layer, Array a, Array b, const char *spatial, const char *reduced, DType type)
{
    open_stage(layer, spatial, reduced);
    const char *first = value_of(layer, a, type), *second = value_of(layer, b, type);
    return store_fold(layer, spatial, TEXT(layer, "%s * %s", first, second), type, false);
}

static void write_rows(Layer *layer)
{
    Program *p = layer->p;
    DType type = TYPE(F32), stored = any_half(p);
    SET_AXIS(layer, 'b', 1, 2, 3);
    SET_AXIS(layer, 'q', 2, 1, 5, 16, 33);
    SET_AXIS(layer, 'k', 3, 8, 31, 64, 100, 256, 1000, 1031, 2048);
    Array x = new_input(layer, PICK(p->dice, const char *, "bqk", "bqk", "bkq", "kbq"), stored);
    if (one_in(p, 2)) {
        Softmax softmax = write_weights(layer, x, "bq");
        write_quotient(layer, softmax.weights, softmax.sums, stored);
        return;
    }
    const char *count = TEXT(layer, "T.float32(%s)", layer->extents['k'].text);
    open_stage(layer, "bq", "k");
    Array total = store_fold(layer, "bq", value_of(layer, x, type), type, false);
    open_stage(layer, x.axes, "");
    const char *term = value_of(layer, x, type);
    Array centered =
        store_map(layer, x.axes, TEXT(layer, "(%s - %s / %s)", term, value_of(layer, total, type), count), type, type);
    Array squares = write_product(layer, centered, centered, "bq", "k", type);
    open_stage(layer, x.axes, "");
    term = value_of(layer, centered, type);
    term = TEXT(layer, "%s * T.rsqrt(T.abs(%s) / %s + T.float32(0.01))", term, value_of(layer, squares, type), count);
    store_map(layer, x.axes, TEXT(layer, "(%s * %s)", term, value_of(layer, new_input(layer, "k", stored), type)), type,
              stored);
}

static const char *masked(Layer *layer, const char *score)
{
    Program *p = layer->p;
    const char *q = layer->iterators['q'], *k = layer->iterators['k'], *test = NULL;
    switch (roll(p->dice, 7)) {
    case 0:
    case 1: return score;
    case 2: test = TEXT(layer, "%s <= %s + %d", k, q, PICK(p->dice, int, 0, 0, 1, -1, 17, 64)); break;
    case 3: test = TEXT(layer, "%s <= %s and %s - %s < %d", k, q, q, k, PICK(p->dice, int, 1, 8, 32, 40)); break;
    case 4:
        test = TEXT(layer, "%s < %s %% 128", k, value_of(layer, new_input(layer, "b", TYPE(I32)), TYPE(I32)));
        break;
    case 5: test = value_of(layer, new_input(layer, "qk", TYPE(BOOL)), TYPE(BOOL)); break;
    default: test = any_condition(p, -1);
    }
    const char *low = PICK(p->dice, const char *, "T.min_value(\"float32\")", "T.float32(\"-inf\")", "T.float32(-1e4)",
                           "T.float32(-3)");
    return one_in(p, 4) ? TEXT(layer, "(%s + T.Select(%s, T.float32(0), %s))", score, test, low)
                        : TEXT(layer, "T.if_then_else(%s, %s, %s)", test, score, low);
}

static void write_attention(Layer *layer)
{
    Program *p = layer->p;
    DType type = TYPE(F32), stored = any_half(p);
    SET_AXIS(layer, 'b', 1, 1, 2);
    SET_AXIS(layer, 'q', 2, 1, 1, 7, 16, 40, 65, 130);
    SET_AXIS(layer, 'k', 2, 16, 33, 64, 100, 150, 260);
    layer->extents['d'] = fixed_extent(p, PICK(p->dice, int, 16, 16, 32, 24, 64));
    layer->extents['e'] = one_in(p, 4) ? fixed_extent(p, PICK(p->dice, int, 16, 8, 48)) : layer->extents['d'];
    Array queries = new_input(layer, PICK(p->dice, const char *, "bqd", "qbd"), stored);
    Array keys = new_input(layer, PICK(p->dice, const char *, "bkd", "bkd", "kbd", "kd", "bdk"), stored);
    Array products = write_product(layer, queries, keys, "bqk", "d", type);
    open_stage(layer, "bqk", "");
    const char *score = value_of(layer, products, type);
    score = TEXT(layer, "(%s * T.float32(%g))", score, PICK(p->dice, double, 0.125, 0.0625, 0.1, -0.125));
    Array scores = store_map(layer, "bqk", masked(layer, perturbed(layer, score, type)), type, type);
    Softmax softmax = write_weights(layer, scores, "bq");
    Array values = new_input(layer, PICK(p->dice, const char *, "bke", "bke", "kbe", "ke", "bek"), stored);
    if (one_in(p, 2)) {
        write_quotient(layer, write_product(layer, softmax.weights, values, "bqe", "k", type), softmax.sums, stored);
        return;
    }
    Array weights = write_quotient(layer, softmax.weights, softmax.sums, one_in(p, 2) ? stored : type);
    Array sums = write_product(layer, weights, values, "bqe", "k", type);
    open_stage(layer, "bqe", "");
    store_map(layer, "bqe", value_of(layer, sums, type), type, stored);
}

/* The input's position along an axis of the image, and the test that it exists. */
static const char *window_position(Layer *layer, const char *output_window_input, Text *guard)
{
    Program *p = layer->p;
    const char *axes = output_window_input;
    int stride = PICK(p->dice, int, 1, 1, 2), dilation = PICK(p->dice, int, 1, 1, 2, -1), padding = roll(p->dice, 3);
    const char *position = TEXT(layer, "(%s * %d + %s * %d - %d)", layer->iterators[(int)axes[0]], stride,
                                layer->iterators[(int)axes[1]], dilation, padding);
    text_printf(p->cx, guard, "%s0 <= %s and %s < %s", guard->count ? " and " : "", position, position,
                layer->extents[(int)axes[2]].text);
    return position;
}

static void write_convolution(Layer *layer)
{
    Program *p = layer->p;
    DType stored = p->c.is_exact || one_in(p, 3) ? TYPE(I8) : any_half(p),
          type = is_float(stored) ? TYPE(F32) : TYPE(I32);
    SET_AXIS(layer, 'n', 1, 2);
    SET_AXIS(layer, 'y', 2, 1, 5, 8);
    SET_AXIS(layer, 'x', 2, 7, 8, 9);
    SET_AXIS(layer, 'h', 2, 5, 9);
    SET_AXIS(layer, 'w', 2, 7, 8, 16);
    SET_AXIS(layer, 'c', 1, 3, 8, 16, 32);
    SET_AXIS(layer, 'o', 2, 8, 16, 20, 32);
    layer->extents['r'] = fixed_extent(p, 1 + roll(p->dice, 3));
    layer->extents['s'] = fixed_extent(p, 1 + roll(p->dice, 3));
    bool has_channels_last = !one_in(p, 3);
    Array image = new_input(layer, has_channels_last ? "nhwc" : "nchw", stored);
    Array filter = new_input(layer, PICK(p->dice, const char *, "orsc", "rsco", "ocrs"), stored);
    const char *spatial = has_channels_last ? "nyxo" : "noyx";
    open_stage(layer, spatial, PICK(p->dice, const char *, "rsc", "crs"));
    Text guard = {0};
    layer->iterators['h'] = window_position(layer, "yrh", &guard);
    layer->iterators['w'] = window_position(layer, "xsw", &guard);
    const char *weight = value_of(layer, filter, type);
    const char *padding = one_in(p, 4) ? any_constant(p, stored) : constant_text(p->cx, stored, (Value){0});
    const char *pixel = value_of(layer, image, stored);
    bool skips_padding = one_in(p, 3);
    if (!skips_padding)
        pixel = TEXT(layer, "T.if_then_else(%s, %s, %s)", guard.at, pixel, padding);
    const char *term = TEXT(layer, "%s * %s", converted(p, pixel, stored, type), weight);
    if (skips_padding)
        term = TEXT(layer, "T.if_then_else(%s, %s, T.%s(0))", guard.at, term, scalar_name(type.scalar));
    note_trait(p, TRAIT_PADDING, true);
    store_fold(layer, spatial, term, type, false);
}

static void write_linear(Layer *layer)
{
    Program *p = layer->p;
    DType type = TYPE(F32), stored = any_half(p), scale_type = one_in(p, 3) ? type : stored;
    SET_AXIS(layer, 'm', 1, 1, 3, 16, 40, 130);
    SET_AXIS(layer, 'n', 2, 8, 24, 64, 72, 129);
    SET_AXIS(layer, 'k', 8, 32, 64, 100, 128, 256, 520);
    Array weights = new_input(layer, one_in(p, 2) ? "kn" : "nk", stored);
    if (!one_in(p, 3)) {
        int group = PICK(p->dice, int, 32, 32, 64, 128, 8, 24);
        Extent depth = layer->extents['k'];
        layer->extents['g'] =
            (Extent){TEXT(layer, "((%s + %d) // %d)", depth.text, group - 1, group), (depth.value + group - 1) / group};
        Array scales = new_input(layer, one_in(p, 2) ? "gn" : "ng", scale_type);
        open_stage(layer, weights.axes, "");
        layer->iterators['g'] = TEXT(layer, "%s // %d", layer->iterators['k'], group);
        const char *field = packed_field(p, scale_type);
        weights = store_map(layer, weights.axes, TEXT(layer, "(%s * %s)", field, value_of(layer, scales, scale_type)),
                            scale_type, scale_type);
    }
    Array sums = write_product(layer, new_input(layer, one_in(p, 4) ? "km" : "mk", stored), weights, "mn", "k", type);
    open_stage(layer, "mn", "");
    const char *sum = value_of(layer, sums, type);
    store_map(layer, "mn", TEXT(layer, "(%s + %s)", sum, value_of(layer, new_input(layer, "n", stored), type)), type,
              stored);
}

static void write_matmul(Layer *layer)
{
    Program *p = layer->p;
    DType stored = TYPE(F16), type = TYPE(F32);
    SET_AXIS(layer, 'm', 16, 1, 32, 50, 64, 97);
    SET_AXIS(layer, 'n', 16, 8, 32, 33, 64, 72);
    SET_AXIS(layer, 'k', 16, 5, 32, 40, 64, 99);
    p->c.target =
        PICK(p->dice, const char *, "sm_80", "sm_70", "sm_75", "sm_90a", "gfx908", "gfx942", "gfx1100", "gfx1201");
    p->matmul.exists = true;
    p->matmul.is_transposed = one_in(p, 2);
    Array a = new_input(layer, "mk", stored), b = new_input(layer, p->matmul.is_transposed ? "nk" : "kn", stored);
    if (one_in(p, 2)) {
        open_stage(layer, "mk", "");
        a = store_map(layer, "mk", data_expression(p, stored, 1), stored, stored);
        p->matmul.position++;
    }
    Array sums = write_product(layer, a, b, "mn", "k", type);
    if (one_in(p, 2)) {
        open_stage(layer, "mn", "");
        const char *sum = value_of(layer, sums, type);
        store_map(layer, "mn", TEXT(layer, "(%s + %s)", sum, data_expression(p, type, 1)), type, any_half(p));
    }
}

void write_layer(Program *p)
{
    typedef void (*Writer)(Layer *layer);
    Layer layer = {p, .outside = mark_scope(p)};
    Writer write = PICK(p->dice, Writer, write_convolution, write_rows, write_linear, write_linear, write_attention,
                        write_attention, write_attention);
    /* docs/numerics.md lets these differ where an unscaled sum overflows, or a masked value is not finite. */
    if (write == write_linear || write == write_attention)
        p->is_wild = p->c.is_exact;
    if (!p->has_schedule && one_in(p, 4))
        p->c.target = "sm_90a"; /* it has the most kernels of its own */
    if (p->has_schedule && !one_in(p, 3))
        write = write_matmul;
    (p->c.is_exact ? write_convolution : write)(&layer);
    p->last_space = LAST(p->tensors)->shape;
}
