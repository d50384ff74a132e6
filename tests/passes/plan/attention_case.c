#include "attention_case.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CAP 5.0

double float_at(const char *type, const void *buffer, int64_t index)
{
    if (strcmp(type, "float16") == 0)
        return ((const _Float16 *)buffer)[index];
    float value = 0;
    uint32_t bits =
        *type == 'b' ? (uint32_t)((const uint16_t *)buffer)[index] << 16 : ((const uint32_t *)buffer)[index];
    memcpy(&value, &bits, sizeof value);
    return value;
}

void set_float(const char *type, void *buffer, int64_t index, double value)
{
    float single = (float)value;
    uint32_t bits = 0;
    memcpy(&bits, &single, sizeof bits);
    if (strcmp(type, "float16") == 0)
        ((_Float16 *)buffer)[index] = (_Float16)single;
    else if (*type == 'b')
        ((uint16_t *)buffer)[index] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    else
        ((float *)buffer)[index] = single;
}

static double rounded(const char *type, double value)
{
    uint32_t word = 0;
    set_float(type, &word, 0, value);
    return float_at(type, &word, 0);
}

static const char *result_type(const AttentionCase *c)
{
    return c->result_type ? c->result_type : c->type;
}

static int heads_of(const AttentionCase *c)
{
    return c->key_heads * c->group;
}

static int pages_of(const AttentionCase *c)
{
    return c->page ? (c->keys + c->page - 1) / c->page : 1;
}

static double scale_of(const AttentionCase *c)
{
    return (float)(1 / sqrt(c->depth));
}

/* The source ------------------------------------------------------------------------------------------------------- */

typedef struct {
    const AttentionCase *c;
    Script *script;
    Phrase queries, keys, rows; /* extents */
} Writer;

/* With a '?' in front, the block is over the keys that count, if some are skipped. */
static void write_block(const Writer *w, const char *name, const char *vars, const char *kinds, Phrase extents,
                        const char *init, Phrase target, Phrase value)
{
    bool skips = *name == '?' && w->c->lengths == SKIPPED_LENGTHS;
    Phrase loops = {""}, iters = {""};
    for (const char *var = vars; *var; var++) {
        loops = phrase("%s%s%c0", loops.text, var == vars ? "" : ", ", *var);
        iters = phrase("%s%s%c", iters.text, var == vars ? "" : ", ", *var);
    }
    line(w->script, 1, "for %s in T.grid(%s):", loops.text, extents.text);
    line(w->script, 2, "with T.block(\"%s\"):", name + (*name == '?'));
    line(w->script, 3, "%s = T.axis.remap(\"%s\", [%s])", iters.text, kinds, loops.text);
    if (init) {
        line(w->script, 3, "with T.init():");
        line(w->script, 4, "%s = %s", target.text, init);
    }
    if (skips)
        line(w->script, 3, "if j < Len[b]:");
    line(w->script, 3 + skips, "%s = %s", target.text, value.text);
}

static void write_scores_map(const Writer *w, const char *name, const char *buffer, Phrase value)
{
    write_block(w, name, "bhij", "SSSS", phrase("%s, %s", w->rows.text, w->keys.text), NULL,
                phrase("%s[b, h, i, j]", buffer), value);
}

static Phrase in_order(const AttentionCase *c, const char *batch, const char *position, const char *head,
                       const char *last, bool is_cached)
{
    if (is_cached && c->has_keys_last)
        return phrase("%s, %s, %s, %s", batch, head, last, position);
    return phrase("%s, %s, %s, %s", batch, c->has_heads_first ? head : position, c->has_heads_first ? position : head,
                  last);
}

static Phrase cached_shape(const Writer *w, int last)
{
    const AttentionCase *c = w->c;
    Phrase first = phrase("%d", c->page ? c->batches * pages_of(c) : c->batches);
    Phrase length = c->page ? phrase("%d", c->page) : w->keys;
    return in_order(c, first.text, length.text, phrase("%d", c->key_heads).text, phrase("%d", last).text, true);
}

static Phrase cached_element(const AttentionCase *c, const char *buffer)
{
    Phrase first = c->page ? phrase("Table[b, j // %d]", c->page) : phrase("b");
    Phrase position = c->page ? phrase("j %% %d", c->page) : phrase("j");
    return phrase("T.Cast(\"float32\", %s[%s])", buffer,
                  in_order(c, first.text, position.text, phrase("h // %d", c->group).text, "d", true).text);
}

static Phrase head_shape(const Writer *w, int last)
{
    return in_order(w->c, phrase("%d", w->c->batches).text, w->queries.text, phrase("%d", heads_of(w->c)).text,
                    phrase("%d", last).text, false);
}

static void write_header(const Writer *w)
{
    const AttentionCase *c = w->c;
    Script *s = w->script;
    line(s, 0, "@T.prim_func");
    line(s, 0, "def attend(q: T.handle, k: T.handle, v: T.handle, out: T.handle, lengths: T.handle, table: T.handle,");
    line(s, 2, "bias: T.handle, extra: T.handle):");
    if (c->is_symbolic)
        line(s, 1, "n, m = T.int64(), T.int64()");
    line(s, 1, "Q = T.match_buffer(q, (%s), \"%s\")", head_shape(w, c->depth).text, c->type);
    line(s, 1, "K = T.match_buffer(k, (%s), \"%s\")", cached_shape(w, c->depth).text, c->type);
    line(s, 1, "V = T.match_buffer(v, (%s), \"%s\")", cached_shape(w, c->width).text, c->type);
    line(s, 1, "Out = T.match_buffer(out, (%s), \"%s\")", head_shape(w, c->width).text, result_type(c));
    line(s, 1, "Len = T.match_buffer(lengths, (%d,), \"int32\")", c->batches);
    line(s, 1, "Table = T.match_buffer(table, (%d, %d), \"int32\")", c->batches, pages_of(c));
    line(s, 1, "Bias = T.match_buffer(bias, (%s, %s), \"%s\")", w->queries.text, w->keys.text, c->type);
    line(s, 1, "Extra = T.match_buffer(extra, (%s, %d), \"float32\")", w->rows.text,
         c->extra == GATE_INPUT ? c->width : 1);
    for (const char *const *name = (const char *[]){"Dot", "Score", "Weight", "Share", NULL}; *name; name++)
        line(s, 1, "%s = T.alloc_buffer((%s, %s), \"float32\")", *name, w->rows.text, w->keys.text);
    line(s, 1, "Peak = T.alloc_buffer((%s), \"float32\")", w->rows.text);
    line(s, 1, "Mass = T.alloc_buffer((%s), \"float32\")", w->rows.text);
    line(s, 1, "Mix = T.alloc_buffer((%s, %d), \"float32\")", w->rows.text, c->width);
    line(s, 1, "Late = T.alloc_buffer((%s), \"%s\")", cached_shape(w, c->width).text, c->type);
}

static Phrase shows_condition(const Writer *w)
{
    const AttentionCase *c = w->c;
    Phrase length = c->lengths == ALL_KEYS ? w->keys : phrase("Len[b]");
    Phrase position = phrase("i + %s - %s", length.text, w->queries.text), all = {""};
    if (c->is_causal)
        all = phrase("j <= %s", position.text);
    else if (c->lengths == MASKED_LENGTHS)
        all = phrase("j < Len[b]");
    if (c->window)
        all = phrase("%s%s%s - j < %d", all.text, *all.text ? " and " : "", position.text, c->window);
    return all;
}

static void write_scores(const Writer *w)
{
    static const char *const hidden[] = {"T.min_value(\"float32\")", "T.float32(\"-inf\")", "T.min_value(\"float32\")",
                                         "T.float32(\"-inf\")", "T.float32(-1e9)"};
    const AttentionCase *c = w->c;
    Phrase scale = phrase("T.float32(%.17g)", scale_of(c)), score = phrase("Dot[b, h, i, j]");
    Phrase query = phrase("T.Cast(\"float32\", Q[%s])", in_order(c, "b", "i", "h", "d", false).text);
    if (c->scaling == SCALED_QUERIES)
        query = phrase("T.Cast(\"float32\", T.Cast(\"%s\", %s * %s))", c->type, query.text, scale.text);
    if (c->scaling == SCALED_TERMS)
        query = phrase("%s * %s", query.text, scale.text);
    write_block(w, "?dot", "bhijd", "SSSSR", phrase("%s, %s, %d", w->rows.text, w->keys.text, c->depth), "T.float32(0)",
                score, phrase("%s + %s * %s", score.text, query.text, cached_element(c, "K").text));
    if (c->rounds_scores)
        score = phrase("T.Cast(\"float32\", T.Cast(\"%s\", %s))", c->type, score.text);
    if (c->scaling == SCALED_SCORES)
        score = phrase("%s * %s", score.text, scale.text);
    if (c->scaling == DIVIDED_SCORES)
        score = phrase("%s / T.float32(%.17g)", score.text, 1 / scale_of(c));
    if (c->has_cap)
        score = phrase("T.float32(%g) * T.tanh(%s / T.float32(%g))", CAP, score.text, CAP);
    if (c->has_bias)
        score = phrase("%s + T.Cast(\"float32\", Bias[i, j])", score.text);
    Phrase shows = shows_condition(w);
    if (*shows.text && c->hiding < ADDING_MIN_VALUE)
        score = phrase("T.if_then_else(%s, %s, %s)", shows.text, score.text, hidden[c->hiding]);
    else if (*shows.text)
        score = phrase("%s + T.if_then_else(%s, T.float32(0), %s)", score.text, shows.text, hidden[c->hiding]);
    write_scores_map(w, "score", "Score", score);
}

static Phrase exponential(const AttentionCase *c, const char *score)
{
    Phrase exponent = phrase("(%s - Peak[b, h, i])", score);
    if (c->scaling == SCALED_EXPONENTS)
        exponent = phrase("%s * T.float32(%.17g)", exponent.text, scale_of(c));
    return c->uses_exp2 ? phrase("T.exp2(%s * T.float32(%.17g))", exponent.text, M_LOG2E)
                        : phrase("T.exp(%s)", exponent.text);
}

static void write_mass(const Writer *w)
{
    Phrase init = w->c->extra == SINK_INPUT ? exponential(w->c, "Extra[b, h, i, 0]") : phrase("T.float32(0)");
    write_block(w, "?mass", "bhij", "SSSR", phrase("%s, %s", w->rows.text, w->keys.text), init.text,
                phrase("Mass[b, h, i]"), phrase("Mass[b, h, i] + Weight[b, h, i, j]"));
}

static Phrase normalized(const AttentionCase *c, const char *value)
{
    return phrase(c->takes_reciprocal ? "%s * (T.float32(1) / Mass[b, h, i])" : "%s / Mass[b, h, i]", value);
}

static void write_mix(const Writer *w)
{
    const AttentionCase *c = w->c;
    bool sums_last = c->sums_mass_last && !c->divides_first;
    Phrase extents = phrase("%s, %d", w->rows.text, c->width), result = phrase("Mix[b, h, i, d]");
    if (!sums_last)
        write_mass(w);
    if (c->copies_values_late)
        write_block(w, "late", "wxyzr", "SSSSR", phrase("%s, 2", cached_shape(w, c->width).text),
                    phrase("T.Cast(\"%s\", 0)", c->type).text, phrase("Late[w, x, y, z]"),
                    phrase("Late[w, x, y, z] + V[w, x, y, z] * T.Cast(\"%s\", r)", c->type));
    Phrase share = normalized(c, "Weight[b, h, i, j]");
    write_scores_map(w, "share", "Share",
                     c->divides_first ? phrase("T.Cast(\"float32\", T.Cast(\"%s\", %s))", result_type(c), share.text)
                                      : phrase("Weight[b, h, i, j]"));
    write_block(w, "?mix", "bhidj", "SSSSR", phrase("%s, %s", extents.text, w->keys.text), "T.float32(0)", result,
                phrase("%s + Share[b, h, i, j] * %s", result.text,
                       cached_element(c, c->copies_values_late ? "Late" : "V").text));
    if (sums_last)
        write_mass(w);
    if (c->extra == GATE_INPUT)
        result = phrase("%s * Extra[b, h, i, d]", result.text);
    write_block(
        w, "out", "bhid", "SSSS", extents, NULL, phrase("Out[%s]", in_order(c, "b", "i", "h", "d", false).text),
        phrase("T.Cast(\"%s\", %s)", result_type(c), (c->divides_first ? result : normalized(c, result.text)).text));
    if (c->extra == LOG_SUM_OUTPUT)
        write_block(w, "log_sum", "bhi", "SSS", w->rows, NULL, phrase("Extra[b, h, i, 0]"),
                    phrase("Peak[b, h, i] + T.log(Mass[b, h, i])"));
}

/* The inputs ------------------------------------------------------------------------------------------------------- */

static void *random_floats(Dice *dice, const char *type, int64_t count, double size)
{
    void *buffer = calloc((size_t)count + 1, sizeof(float));
    for (int64_t i = 0; i < count; i++)
        set_float(type, buffer, i, size * (roll(dice, 4097) - 2048) / 1024.0);
    return buffer;
}

static void make_inputs(const AttentionCase *c, const void **inputs)
{
    Dice dice = {.state = c->seed + 1};
    int64_t rows = (int64_t)c->batches * heads_of(c) * c->queries;
    int pages = c->batches * pages_of(c);
    int *table = calloc((size_t)pages, sizeof *table), *lengths = calloc((size_t)c->batches, sizeof *lengths);
    int64_t cached = (int64_t)(c->page ? pages * c->page : c->batches * c->keys) * c->key_heads;
    inputs[QUERIES] = random_floats(&dice, c->type, rows * c->depth, c->loudness ? c->loudness : 1);
    inputs[KEYS] = random_floats(&dice, c->type, cached * c->depth, 1);
    inputs[VALUES] = random_floats(&dice, c->type, cached * c->width, 1);
    inputs[BIAS] = random_floats(&dice, c->type, (int64_t)c->queries * c->keys, 1);
    inputs[EXTRA] = random_floats(&dice, "float32", rows * (c->extra == GATE_INPUT ? c->width : 1), 1);
    inputs[TABLE] = table;
    inputs[LENGTHS] = lengths;
    for (int i = 0; i < pages; i++) {
        int other = roll(&dice, i + 1);
        table[i] = table[other];
        table[other] = i;
    }
    for (int b = 0; b < c->batches; b++) {
        lengths[b] = c->given_lengths ? c->given_lengths[b]
                     : roll(&dice, 6) ? c->keys - roll(&dice, c->keys + 1) * b
                                      : 0;
        /* What the source never reads may be anything. */
        for (int page = 0; c->lengths == SKIPPED_LENGTHS && c->page && page < pages_of(c); page++)
            table[b * pages_of(c) + page] -= page * c->page >= lengths[b] ? 1 << 20 : 0;
    }
}

Trial attention_trial(const AttentionCase *c, const char *target, Script *script)
{
    Writer w = {c, script, c->is_symbolic ? phrase("n") : phrase("%d", c->queries),
                .keys = c->is_symbolic ? phrase("m") : phrase("%d", c->keys)};
    w.rows = phrase("%d, %d, %s", c->batches, heads_of(c), w.queries.text);
    script->length = 0;
    write_header(&w);
    write_scores(&w);
    write_block(&w, "?peak", "bhij", "SSSR", phrase("%s, %s", w.rows.text, w.keys.text),
                c->extra == SINK_INPUT ? "Extra[b, h, i, 0]" : "T.min_value(\"float32\")", phrase("Peak[b, h, i]"),
                phrase("T.max(Peak[b, h, i], Score[b, h, i, j])"));
    write_scores_map(&w, "weight", "Weight", exponential(c, "Score[b, h, i, j]"));
    write_mix(&w);
    Trial trial = {script->text, .target = target};
    make_inputs(c, trial.inputs);
    if (c->is_symbolic) {
        trial.settings[0] = (tirc_setting){"n", tirc_int(c->queries)};
        trial.settings[1] = (tirc_setting){"m", tirc_int(c->keys)};
    }
    return trial;
}

void free_inputs(Trial *trial)
{
    for (int i = 0; i < MAX_TEST_PARAMS; i++)
        free((void *)trial->inputs[i]);
}

/* The reference ---------------------------------------------------------------------------------------------------- */

typedef struct {
    const AttentionCase *c;
    void *const *inputs;
    int b, h, i;
} Row;

static int64_t head_index(const Row *row, int size, int d)
{
    const AttentionCase *c = row->c;
    int64_t within = c->has_heads_first ? row->h * c->queries + row->i : row->i * heads_of(c) + row->h;
    return ((int64_t)row->b * heads_of(c) * c->queries + within) * size + d;
}

static double cached_number(const Row *row, AttentionParam param, int j, int d)
{
    const AttentionCase *c = row->c;
    int64_t first = c->page ? ((const int *)row->inputs[TABLE])[row->b * pages_of(c) + j / c->page] : row->b;
    int64_t length = c->page ? c->page : c->keys, at = j % length, head = row->h / c->group;
    int64_t size = param == KEYS ? c->depth : c->width;
    int64_t within = c->has_keys_last     ? (head * size + d) * length + at
                     : c->has_heads_first ? (head * length + at) * size + d
                                          : (at * c->key_heads + head) * size + d;
    return float_at(c->type, row->inputs[param], first * length * c->key_heads * size + within);
}

static double score_of(const Row *row, int j, int length)
{
    static const double hidden[] = {-FLT_MAX, -INFINITY, -FLT_MAX, -INFINITY, -1e9};
    const AttentionCase *c = row->c;
    double score = 0, scale = scale_of(c);
    for (int d = 0; d < c->depth; d++) {
        double query = float_at(c->type, row->inputs[QUERIES], head_index(row, c->depth, d));
        score +=
            (c->scaling == SCALED_QUERIES ? rounded(c->type, query * scale) : query) * cached_number(row, KEYS, j, d);
    }
    score *= c->scaling == SCALED_QUERIES || c->scaling == SCALED_EXPONENTS ? 1 : scale;
    score = c->has_cap ? CAP * tanh(score / CAP) : score;
    score += c->has_bias ? float_at(c->type, row->inputs[BIAS], (int64_t)row->i * c->keys + j) : 0;
    int position = row->i + length - c->queries;
    bool shows = (c->is_causal ? j <= position : j < length) && (!c->window || position - j < c->window);
    return shows ? score : c->hiding < ADDING_MIN_VALUE ? hidden[c->hiding] : (float)(score + hidden[c->hiding]);
}

static double error_over(double actual, double expected, double allowed)
{
    if (actual == expected || (isnan(actual) && isnan(expected)))
        return 0;
    return isfinite(actual - expected) ? fabs(actual - expected) / allowed : INFINITY;
}

static double row_error(const Row *row, void *const *outputs, double *weights)
{
    const AttentionCase *c = row->c;
    int length = c->lengths == ALL_KEYS ? c->keys : ((const int *)row->inputs[LENGTHS])[row->b];
    int count = c->lengths == SKIPPED_LENGTHS ? length : c->keys;
    int64_t number = ((int64_t)row->b * heads_of(c) + row->h) * c->queries + row->i;
    double sink = c->extra == SINK_INPUT ? float_at("float32", row->inputs[EXTRA], number) : -INFINITY;
    double peak = fmax(sink, -FLT_MAX), rate = c->scaling == SCALED_EXPONENTS ? scale_of(c) : 1;
    for (int j = 0; j < count; j++)
        peak = fmax(peak, weights[j] = score_of(row, j, length));
    double mass = exp((sink - peak) * rate), worst = 0;
    for (int j = 0; j < count; j++)
        mass += weights[j] = exp((weights[j] - peak) * rate);

    double unit = *c->type == 'b' ? 0x1p-8 : 0x1p-11,
           slack = c->rounds_scores ? 16 * unit : 1e-5 * fmax(c->loudness, 1);
    unit = strcmp(result_type(c), "float32") == 0 ? 0 : unit;
    for (int d = 0; d < c->width; d++) {
        double mix = count || c->divides_first ? 0 : 0 / mass, magnitudes = 0;
        double gate = c->extra == GATE_INPUT ? float_at("float32", row->inputs[EXTRA], number * c->width + d) : 1;
        for (int j = 0; j < count; j++) {
            double term = weights[j] / mass * cached_number(row, VALUES, j, d) * gate;
            mix += term;
            magnitudes += fabs(term);
        }
        double actual = float_at(result_type(c), outputs[RESULT], head_index(row, c->width, d));
        worst = fmax(worst, error_over(actual, mix, unit * fabs(mix) + (unit + slack) * magnitudes + 1e-6));
    }
    if (c->extra != LOG_SUM_OUTPUT)
        return worst;
    double log_sum = peak + log(mass);
    return fmax(worst, error_over(float_at("float32", outputs[EXTRA], number), log_sum, slack * (1 + fabs(log_sum))));
}

double attention_error(const AttentionCase *c, const Memory *memory)
{
    double *weights = calloc((size_t)c->keys + 1, sizeof *weights), worst = 0;
    for (int number = 0; number < c->batches * heads_of(c) * c->queries; number++) {
        Row row = {c, memory->before, number / c->queries / heads_of(c), number / c->queries % heads_of(c),
                   number % c->queries};
        worst = fmax(worst, row_error(&row, memory->after, weights));
    }
    free(weights);
    return worst;
}
