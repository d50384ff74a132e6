#include "weights.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { PARAM_W, PARAM_S, PARAM_Z, PARAM_Y, PARAM_X, PARAM_XS, PARAM_COUNT };
enum { CONSTANT_ZERO = 7 };

static DType type_of(Scalar scalar)
{
    return (DType){scalar, 1};
}

static int fields_in_word(const Format *f)
{
    return f->bits ? 8 * element_bytes(type_of(f->stored)) / f->bits : 1;
}

static int parts_of(int count, int each)
{
    return each ? (count + each - 1) / each : count;
}

/* The source ----------------------------------------------------------------------------------------------------- */

static Phrase field_text(const Format *f)
{
    const char *stored = scalar_name(f->stored), *packed = f->packs_rows ? "j" : "k";
    int each = fields_in_word(f), mask = (1 << f->bits) - 1, half = (mask + 1) / 2;
    Phrase row = phrase("j // %d", f->packs_rows ? each : 1), column = phrase("k // %d", f->packs_rows ? 1 : each);
    Phrase word = phrase("W[%s, %s]", (f->is_transposed ? column : row).text, (f->is_transposed ? row : column).text);
    if (!f->bits)
        return word;
    Phrase shifted = phrase("(%s >> T.Cast(\"%s\", %s %% %d * %d))", word.text, stored, packed, each, f->bits);
    Phrase field = phrase("T.Cast(\"int32\", %s & T.%s(%d))", shifted.text, stored, mask);
    switch (f->spelling) {
    case BY_SHIFTS: return phrase("((T.Cast(\"int32\", %s) << %d) >> %d)", shifted.text, 32 - f->bits, 32 - f->bits);
    case BY_FLIP: return phrase("((%s ^ %d) - %d)", field.text, half, half);
    case BY_CHOICE:
        return phrase("T.Select(%s >= %d, %s - %d, %s)", field.text, half, field.text, 2 * half, field.text);
    case BY_DIVISION: return phrase("(T.Cast(\"int32\", %s) %% %d)", shifted.text, mask + 1);
    default: return field;
    }
}

static Phrase weight_text(const Format *f)
{
    const char *type = scalar_name(f->computed);
    Phrase group = phrase("k // %d", f->group), row = phrase("j // %d", f->scaled_rows ? f->scaled_rows : 1);
    Phrase at = phrase("[%s, %s]", (f->is_transposed ? group : row).text, (f->is_transposed ? row : group).text);
    Phrase value = field_text(f);
    if (f->zero == INTEGER_ZERO)
        value = phrase("T.Cast(\"int32\", %s) - %d", value.text, CONSTANT_ZERO);
    if (f->zero == LOADED_ZERO)
        value = phrase("T.Cast(\"int32\", %s) - (T.Cast(\"int32\", Z%s & T.uint8(15)) + 1)", value.text, at.text);
    value = phrase("T.Cast(\"%s\", %s)", type, value.text);
    if (f->zero == FLOAT_ZERO)
        value = phrase("(%s - T.%s(%d))", value.text, type, CONSTANT_ZERO);
    if (f->zero == LOADED_FLOAT_ZERO)
        value = phrase("(%s - T.Cast(\"%s\", Z%s))", value.text, type, at.text);
    if (f->group)
        value = phrase("%s * T.Cast(\"%s\", S%s)", value.text, type, at.text);
    return phrase("T.Cast(\"%s\", %s)", scalar_name(f->result), value.text);
}

static void declare_matrix(Script *script, const char *name, Scalar type, Phrase rows, Phrase columns,
                           bool is_transposed)
{
    line(script, 1, "%s = T.match_buffer(%s_, (%s, %s), \"%s\")", name, name, (is_transposed ? columns : rows).text,
         (is_transposed ? rows : columns).text, scalar_name(type));
}

static Phrase parts_text(Phrase count, int each)
{
    return each > 1 ? phrase("(%s + %d) // %d", count.text, each - 1, each) : count;
}

static void declare_weights(Script *script, const Format *f, Phrase n, Phrase k)
{
    int each = fields_in_word(f);
    declare_matrix(script, "W", f->stored, parts_text(n, f->packs_rows ? each : 1),
                   parts_text(k, f->packs_rows ? 1 : each), f->is_transposed);
    Phrase rows = parts_text(n, f->scaled_rows), groups = parts_text(k, f->group);
    declare_matrix(script, "S", f->group ? f->scale : SCALAR_F16, rows, groups, f->is_transposed);
    declare_matrix(script, "Z", SCALAR_U8, rows, groups, f->is_transposed);
}

void write_layer(const Layer *layer, Script *script, Trial *trial)
{
    static const char *const names[] = {"m", "n", "d"};
    const int sizes[] = {layer->m, layer->n, layer->k};
    Phrase extents[3];
    line(script, 0, "@T.prim_func");
    line(script, 0, "def f(W_: T.handle, S_: T.handle, Z_: T.handle, Y_: T.handle, X_: T.handle, XS_: T.handle):");
    for (int i = 0, symbols = 0; i < 3; i++) {
        extents[i] = layer->is_symbolic[i] ? phrase("%s", names[i]) : phrase("%d", sizes[i]);
        if (!layer->is_symbolic[i])
            continue;
        line(script, 1, "%s = T.int64()", names[i]);
        trial->settings[symbols++] = (tirc_setting){names[i], tirc_int(sizes[i])};
    }
    const Format *f = &layer->format;
    const char *sum = is_float(type_of(f->result)) ? "float32" : "int32";
    declare_weights(script, f, extents[1], extents[2]);
    declare_matrix(script, "Y", is_float(type_of(f->result)) ? SCALAR_F32 : SCALAR_I32, extents[0], extents[1], false);
    declare_matrix(script, "X", layer->activation, extents[0], extents[2], false);
    declare_matrix(script, "XS", SCALAR_F32, extents[0], parts_text(extents[2], f->group), false);
    line(script, 1, "for a, b, c in T.grid(%s, %s, %s):", extents[0].text, extents[1].text, extents[2].text);
    line(script, 2, "with T.block(\"layer\"):");
    line(script, 3, "i, j, k = T.axis.remap(\"SSR\", [a, b, c])");
    line(script, 3, "with T.init():");
    line(script, 4, "Y[i, j] = T.%s(0)", sum);
    line(script, 3, "Y[i, j] = Y[i, j] + T.Cast(\"%s\", X[i, k])%s * T.Cast(\"%s\", %s)", sum,
         layer->scales_activations ? phrase(" * XS[i, k // %d]", f->group).text : "", sum, weight_text(f).text);
    trial->source = script->text;
}

/* The data ------------------------------------------------------------------------------------------------------- */

typedef struct {
    Scalar type;
    int rows, columns;
    bool is_transposed;
    char *bytes;
} Table;

static char *place_in(const Table *table, int row, int column)
{
    size_t index = table->is_transposed ? (size_t)column * table->rows + row : (size_t)row * table->columns + column;
    return table->bytes + index * element_bytes(type_of(table->type));
}

static uint64_t bits_at(const Table *table, int row, int column)
{
    uint64_t bits = 0;
    memcpy(&bits, place_in(table, row, column), element_bytes(type_of(table->type)));
    return bits;
}

static double number_at(const Table *table, int row, int column)
{
    DType type = type_of(table->type);
    uint64_t bits = bits_at(table, row, column);
    return is_float(type) ? float_from_bits(type, bits) : (double)wrap_integer(type, (int64_t)bits);
}

/* Tame floats are finite and of similar sizes; the others are any bits. */
static Table random_table(Dice *dice, Scalar scalar, int rows, int columns, bool is_transposed, bool is_tame)
{
    DType type = type_of(scalar);
    size_t size = element_bytes(type), count = (size_t)rows * columns;
    Table table = {scalar, rows, columns, is_transposed, malloc(count * size + 1)};
    for (size_t i = 0; i < count * size; i++)
        table.bytes[i] = (char)roll(dice, 256);
    for (size_t i = 0; is_tame && is_float(type) && i < count; i++) {
        uint64_t bits = float_to_bits(type, (roll(dice, 20001) - 10000) / 5003.0);
        memcpy(table.bytes + i * size, &bits, size);
    }
    return table;
}

static void draw_weights(Dice *dice, const Format *f, int n, int k, bool is_tame, Table *tables)
{
    int each = fields_in_word(f), rows = parts_of(n, f->scaled_rows), groups = parts_of(k, f->group);
    tables[PARAM_W] = random_table(dice, f->stored, parts_of(n, f->packs_rows ? each : 1),
                                   parts_of(k, f->packs_rows ? 1 : each), f->is_transposed, is_tame);
    tables[PARAM_S] = random_table(dice, f->group ? f->scale : SCALAR_F16, rows, groups, f->is_transposed, is_tame);
    tables[PARAM_Z] = random_table(dice, SCALAR_U8, rows, groups, f->is_transposed, is_tame);
}

static double rounded(Scalar scalar, double value)
{
    DType type = type_of(scalar);
    return is_float(type) ? round_float(type, value) : (double)wrap_integer(type, (int64_t)value);
}

static double field_at(const Format *f, const Table *words, int j, int k)
{
    if (!f->bits)
        return number_at(words, j, k);
    int each = fields_in_word(f), range = 1 << f->bits;
    uint64_t word = f->packs_rows ? bits_at(words, j / each, k) : bits_at(words, j, k / each);
    int field = (int)(word >> (f->packs_rows ? j : k) % each * f->bits & (range - 1));
    return f->spelling != UNSIGNED && f->spelling != BY_DIVISION && field >= range / 2 ? field - range : field;
}

static double weight_at(const Format *f, const Table *tables, int j, int k)
{
    int row = f->scaled_rows ? j / f->scaled_rows : j, group = f->group ? k / f->group : 0;
    int loaded = (int)bits_at(&tables[PARAM_Z], row, group);
    double value = field_at(f, &tables[PARAM_W], j, k);
    value = rounded(f->computed, value - (f->zero == INTEGER_ZERO  ? CONSTANT_ZERO
                                          : f->zero == LOADED_ZERO ? loaded % 16 + 1
                                                                   : 0));
    value = rounded(f->computed, value - (f->zero == FLOAT_ZERO          ? CONSTANT_ZERO
                                          : f->zero == LOADED_FLOAT_ZERO ? loaded
                                                                         : 0));
    if (f->group)
        value = rounded(f->computed, value * rounded(f->computed, number_at(&tables[PARAM_S], row, group)));
    return rounded(f->result, value);
}

static Memory run_on_tables(Trial *trial, const Table *tables, bool is_checked)
{
    for (int i = 0; i < PARAM_COUNT; i++)
        trial->inputs[i] = tables[i].bytes;
    Memory memory;
    if (is_checked)
        expect_correct(trial, &memory);
    return is_checked ? memory : run_unchecked(trial);
}

static void free_tables(Table *tables, Memory *memory)
{
    for (int i = 0; i < PARAM_COUNT; i++)
        free(tables[i].bytes);
    free_memory(memory);
}

static void blame(const Trial *trial, int row, int column, double got, double wanted)
{
    fputs(trial->source, stderr);
    ck_abort_msg("on %s with %s, Y[%d, %d] is %a and not %a", trial->target,
                 trial->choices ? trial->choices : "the model's choices", row, column, got, wanted);
}

void expect_exact_weights(const Format *format, const char *target, Dice *dice)
{
    enum { ROWS = 64, COLUMNS = 512, PLACES = 16 };
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0, "def f(W_: T.handle, S_: T.handle, Z_: T.handle, Y_: T.handle):");
    declare_weights(&script, format, phrase("%d", ROWS), phrase("%d", COLUMNS));
    declare_matrix(&script, "Y", format->result, phrase("%d", ROWS), phrase("%d", COLUMNS), format->is_transposed);
    line(&script, 1, "for a, b in T.grid(%d, %d):", ROWS, COLUMNS);
    line(&script, 2, "with T.block(\"weights\"):");
    line(&script, 3, "j, k = T.axis.remap(\"SS\", [a, b])");
    line(&script, 3, "Y[%s] = %s", format->is_transposed ? "k, j" : "j, k", weight_text(format).text);

    Table tables[PARAM_COUNT] = {0};
    draw_weights(dice, format, ROWS, COLUMNS, false, tables);
    for (int i = 0; i < 256 * PLACES; i++)
        tables[PARAM_W].bytes[i] = (char)(i / PLACES + i % PLACES * 37);
    Trial trial = {script.text, .target = target};
    Memory memory = run_on_tables(&trial, tables, false);
    Table result = {format->result, ROWS, COLUMNS, format->is_transposed, memory.after[PARAM_Y]};
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        double got = number_at(&result, i / COLUMNS, i % COLUMNS),
               wanted = weight_at(format, tables, i / COLUMNS, i % COLUMNS);
        if (isnan(wanted) ? !isnan(got) : got != wanted || signbit(got) != signbit(wanted))
            blame(&trial, i / COLUMNS, i % COLUMNS, got, wanted);
    }
    free_tables(tables, &memory);
}

void expect_right_layer(const Layer *layer, Trial trial, Dice *dice)
{
    const Format *f = &layer->format;
    Table tables[PARAM_COUNT] = {0};
    draw_weights(dice, f, layer->n, layer->k, true, tables);
    tables[PARAM_X] = random_table(dice, layer->activation, layer->m, layer->k, false, true);
    tables[PARAM_XS] = random_table(dice, SCALAR_F32, layer->m, parts_of(layer->k, f->group), false, true);
    Memory memory = run_on_tables(&trial, tables, true);
    bool is_exact = !is_float(type_of(f->result));
    /* Enough for sums in float32, and too little for a weight that was rounded otherwise than the source says. */
    double allowed = is_exact                                                                                 ? 0
                     : is_float(type_of(layer->activation)) && element_bytes(type_of(layer->activation)) == 1 ? 1e-3
                                                                                                              : 4e-6;
    Table result = {is_exact ? SCALAR_I32 : SCALAR_F32, layer->m, layer->n, false, memory.after[PARAM_Y]};
    double *row = calloc(layer->k + 1, sizeof *row);
    for (int j = 0; j < layer->n; j++) {
        for (int k = 0; k < layer->k; k++)
            row[k] = weight_at(f, tables, j, k);
        for (int i = 0; i < layer->m; i++) {
            double sum = 0, size = 0;
            for (int k = 0; k < layer->k; k++) {
                double term = number_at(&tables[PARAM_X], i, k) * row[k] *
                              (layer->scales_activations ? number_at(&tables[PARAM_XS], i, k / f->group) : 1);
                sum += term;
                size += fabs(term);
            }
            if (!(fabs(number_at(&result, i, j) - sum) <= allowed * size))
                blame(&trial, i, j, number_at(&result, i, j), sum);
        }
    }
    free(row);
    free_tables(tables, &memory);
}

const char *any_choice_with(const Choices *choices, const char *word, Dice *dice)
{
    for (int i = 0, first = choices->count ? roll(dice, choices->count) : 0; i < choices->count; i++)
        if (strstr(choices->at[(first + i) % choices->count], word))
            return choices->at[(first + i) % choices->count];
    return NULL;
}
