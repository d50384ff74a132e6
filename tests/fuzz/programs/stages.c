/* The statements of a function: maps, reductions and contractions, and loops and tests around stages.
 */
#include "nest.h"

#include <string.h>

enum { LONG_ITERATIONS = 150000, PRODUCT_ITERATIONS = 300000, MAX_STAGES = 6 };

/* A buffer that the stage is about to fill. Nothing may read it until then. */
typedef struct {
    Tensor *tensor;
    const char *element;
    bool is_old; /* then it holds something already */
} Result;

/* It has an element for each iteration of the iterators in `chosen`, a mask over those in scope. */
static Result start_result(Program *p, DType type, uint32_t chosen)
{
    Tensor *tensor = NEW(p->cx, Tensor);
    *tensor = (Tensor){fresh_name(p, "R"), type, .is_written = true};
    Iterators own = {0};
    for (int i = 0; i < p->iterators.count; i++) {
        tensor->is_param |= !p->iterators.at[i].extent.value;
        if (chosen >> i & 1 && (i >= p->outer.count || (i == tensor->open_loops && !one_in(p, 3)))) {
            tensor->open_loops += i < p->outer.count;
            PUSH(p->cx, &own, p->iterators.at[i]);
        }
    }
    if (own.count - tensor->open_loops > 1 && one_in(p, 6)) {
        Iterator last = LAST(own);
        LAST(own) = own.at[tensor->open_loops];
        own.at[tensor->open_loops] = last;
    }
    Text indices = {0};
    EACH (iterator, own) {
        PUSH(p->cx, &tensor->shape, iterator->extent);
        text_printf(p->cx, &indices, "%s%s", indices.count ? ", " : "", iterator->name);
    }
    return (Result){tensor, .element = format_text(p->cx, "%s[%s]", tensor->name, own.count ? indices.at : "()")};
}

static bool can_replace(const Tensor *old, const Tensor *tensor)
{
    bool is_alike = same_type(old->type, tensor->type) && old->shape.count == tensor->shape.count;
    for (int d = 0; is_alike && d < old->shape.count; d++)
        is_alike = strcmp(old->shape.at[d].text, tensor->shape.at[d].text) == 0;
    return is_alike;
}

static Result maybe_overwrite(Program *p, Result result)
{
    if (p->binds_loops || !p->tensors.count || (!p->overwritten && !is_quirky(p, 3)))
        return result;
    Tensor *old = p->overwritten ? p->overwritten : any_tensor(p);
    if (!can_replace(old, result.tensor))
        return result;
    old->is_param |= result.tensor->is_param || old->open_loops || old->is_partial;
    old->is_written = true;
    return (Result){old, format_text(p->cx, "%s%s", old->name, strchr(result.element, '[')), true};
}

static void finish_result(Program *p, Result result)
{
    result.tensor->is_param |= p->conditions > 0;
    result.tensor->is_read = false;
    if (!result.is_old)
        PUSH(p->cx, &p->tensors, result.tensor);
}

static int64_t usual_budget(const Program *p)
{
    EACH (extent, p->extents)
        if (extent->value > ITERATIONS / 8)
            return LONG_ITERATIONS;
    return ITERATIONS;
}

bool uses_block(Program *p)
{
    return p->has_schedule ? !one_in(p, 30) : one_in(p, 2) || is_quirky(p, 2);
}

static void maybe_open_test(Program *p, int rarity)
{
    if (!one_in(p, rarity))
        return;
    OPEN_SUITE(p, "if %s:", any_condition(p, 1));
    p->conditions++;
}

const char *any_term(Program *p, DType type)
{
    return data_expression(p, type, roll(p->dice, p->is_irregular ? 2 : 4));
}

static void maybe_bind_local(Program *p)
{
    if (!one_in(p, p->has_schedule ? 20 : 6))
        return;
    Local local = {fresh_name(p, "x"), any_type(p)};
    write_line(p, "%s = %s", local.text, any_term(p, local.type));
    PUSH(p->cx, &p->locals, local);
}

/* `so_far` combined with `term`. The first few forms may be reordered; the others only look so. */
static const char *combined(Program *p, DType type, const char *so_far, const char *term, const char **identity)
{
    typedef struct {
        const char *text, *identity;
    } Update;
    const char *name = scalar_name(type.scalar), *zero = constant_text(p->cx, type, (Value){0});
    const char *one = constant_text(p->cx, type, cast_value(type, TYPE(I32), (Value){.integer = 1}));
    const char *lowest = format_text(p->cx, "T.min_value(\"%s\")", name);
    const char *highest = format_text(p->cx, "T.max_value(\"%s\")", name);
    Update sum = {"a + b", zero}, most = {"T.max(b, a)", lowest}, least = {"T.min(b, a)", highest}, update;
    if (type.scalar == SCALAR_BOOL)
        update = PICK(p->dice, Update, {"a or b", zero}, {"a and b", one}, {"a != b", zero});
    else if (is_integer(type))
        update = PICK(p->dice, Update, sum, sum, sum, sum, sum, {"b + a", zero}, most, least, {"T.max(a, b)", lowest},
                      {"a * b", one}, {"a | b", zero}, {"a & b", highest}, {"a ^ b", zero}, {"a - b", zero},
                      {"a + b + a * b", zero}, {"b - a", zero}, {"a + a + b", zero}, {"T.max(a + b, b)", zero});
    else if (!p->c.is_exact)
        update = PICK(p->dice, Update, sum, sum, sum, {"b + a", zero}, most, least, {"T.max(a, b)", lowest},
                      {"a - b", zero});
    else if (p->has_schedule || p->binds_loops) /* a schedule may treat NaN in an extreme differently */
        update = (Update){"T.Select(T.isnan(b), a, T.max(b, a))", lowest};
    else
        update =
            PICK(p->dice, Update, most, least, {"T.Select(a < b, b, a)", lowest}, {"T.Select(b <= a, b, a)", highest});
    note_trait(p, TRAIT_SPECIAL_EXTREMES, p->c.is_exact && is_float(type));
    *identity = update.identity;
    Text text = {0};
    for (const char *at = update.text; *at; at++) {
        bool stands_alone = (at == update.text || strchr("( ", at[-1])) && strchr(",) ", at[1]);
        if (stands_alone && (*at == 'a' || *at == 'b'))
            text_printf(p->cx, &text, "%s", *at == 'a' ? so_far : term);
        else
            text_append(p->cx, &text, at, 1);
    }
    return text.at;
}

void write_update(Program *p, DType type, const char *element, const char *so_far)
{
    const char *identity = NULL, *term = any_term(p, type);
    write_line(p, "%s = %s", element, combined(p, type, so_far, term, &identity));
}

/* A few more updates of the element, as many as the data says. */
static void write_while_loop(Program *p, Result result)
{
    const char *left = fresh_name(p, "left");
    write_line(p, "%s = T.alloc_buffer((1,), \"int32\", scope=\"local\")", left);
    write_line(p, "%s[0] = %s %% 4", left, any_load(p, TYPE(I32), true));
    OPEN_SUITE(p, "while %s[0] > 0:", left);
    write_update(p, result.tensor->type, result.element, result.element);
    write_line(p, "%s[0] = %s[0] - 1", left, left);
    p->depth--;
}

static void write_map(Program *p)
{
    Extents space = any_space(p, one_in(p, 20) ? 0 : 1, 3, usual_budget(p));
    open_parallel_nest(p, space, uses_block(p) ? "SSS" : NULL);
    if (space.count && is_quirky(p, 8))
        name_an_index(p);
    maybe_bind_local(p);
    maybe_open_test(p, 12);
    for (bool goes_on = true; goes_on;) {
        Result result = maybe_overwrite(p, start_result(p, any_type(p), UINT32_MAX));
        bool branches = one_in(p, 16);
        if (branches)
            OPEN_SUITE(p, "if %s:", any_condition(p, 1));
        write_line(p, "%s = %s", result.element, any_term(p, result.tensor->type));
        if (branches) {
            p->depth--;
            OPEN_SUITE(p, "else:");
            write_line(p, "%s = %s", result.element, any_term(p, result.tensor->type));
            p->depth--;
        }
        if (one_in(p, 40))
            write_while_loop(p, result);
        finish_result(p, result);
        goes_on = (p->is_irregular || !p->has_schedule) && !p->binds_loops && one_in(p, 8);
        result.tensor->latest = result.element;
    }
    EACH (tensor, p->tensors)
        (*tensor)->latest = NULL;
}

/* The lines of a reduction. An expression of the start may use only the iterators that are not reduced. */
typedef struct {
    Result results[3]; /* a value, perhaps its position, and perhaps one that is reduced beside them */
    int count;
    bool has_position;
    const char *identities[3];
    Text update;
} Reduction;

static void write_captured(Program *p, Text lines)
{
    for (char *rest = lines.at; rest && *rest;)
        write_line(p, "%s", strsep(&rest, "\n"));
}

static void write_fold(Program *p, Reduction *r, int which)
{
    Mark mark = mark_scope(p);
    Result result = r->results[which];
    if (!p->binds_loops && is_quirky(p, 6)) {
        Result seen = r->results[roll(p->dice, r->count)];
        PUSH(p->cx, &p->locals, (Local){seen.element, seen.tensor->type});
    }
    maybe_open_test(p, 8);
    const char *term = any_term(p, result.tensor->type);
    write_line(p, "%s = %s", result.element,
               combined(p, result.tensor->type, result.element, term, &r->identities[which]));
    return_to(p, mark);
}

static void write_argmax(Program *p, Reduction *r)
{
    const char *best = r->results[0].element, *where = r->results[1].element, *x = fresh_name(p, "x");
    const char *position = format_text(p->cx, "T.int32(%s)", LAST(p->iterators).name);
    DType type = r->results[0].tensor->type;
    note_trait(p, TRAIT_SPECIAL_EXTREMES, p->is_wild && is_float(type));
    write_line(p, "%s = %s", x, data_expression(p, type, roll(p->dice, 2)));
    const char *relation = PICK(p->dice, const char *, ">", ">=", "<", "<=");
    r->identities[0] =
        format_text(p->cx, "T.%s_value(\"%s\")", *relation == '>' ? "min" : "max", scalar_name(type.scalar));
    r->identities[1] = "T.int32(-1)";
    const char *wins = format_text(p->cx, "%s %s %s", x, relation, best);
    if (!relation[1] && one_in(p, 2))
        wins = format_text(p->cx, "%s or (%s == %s and %s < %s)", wins, x, best, position, where);
    if (one_in(p, 2)) {
        write_line(p, "%s_at = T.Select(%s, %s, %s)", x, wins, position, where);
        write_line(p, "%s_best = T.Select(%s, %s, %s)", x, wins, x, best);
        position = format_text(p->cx, "%s_at", x);
        x = format_text(p->cx, "%s_best", x);
    } else {
        OPEN_SUITE(p, "if %s:", wins);
    }
    write_line(p, "%s = %s", best, x);
    write_line(p, "%s = %s", where, position);
}

/* Keeps the lines of the update, without indentation. */
static void capture_update(Program *p, Reduction *r)
{
    Text body = p->body;
    Mark mark = mark_scope(p);
    Iterators iterators = p->iterators;
    p->iterators.at = ctx_copy(p->cx, iterators.at, (size_t)iterators.capacity, sizeof(Iterator));
    p->body = (Text){0};
    p->depth = 0;
    if (is_quirky(p, 5))
        name_an_index(p);
    if (r->count > 1 + r->has_position)
        write_fold(p, r, r->count - 1);
    if (r->has_position)
        write_argmax(p, r);
    else
        write_fold(p, r, 0);
    r->update = p->body;
    p->body = body;
    p->iterators = iterators;
    return_to(p, mark);
}

/* Sees only the iterators in `chosen`, a mask over those in scope. */
static const char *expression_over(Program *p, uint32_t chosen, DType type, int depth)
{
    Iterators all = p->iterators;
    p->iterators = (Iterators){0};
    for (int i = 0; i < all.count; i++)
        if (chosen >> i & 1)
            PUSH(p->cx, &p->iterators, all.at[i]);
    const char *text = depth < 0 ? any_load(p, type, true) : data_expression(p, type, depth);
    p->iterators = all;
    return text;
}

static void write_start(Program *p, const Reduction *r, uint32_t kept)
{
    int first = r->count > 1 + r->has_position && !one_in(p, 4) ? r->count - 1 : 0;
    for (int done = 0; done < r->count; done++) {
        int i = (first + done) % r->count;
        DType type = r->results[i].tensor->type;
        int manner = one_in(p, 3) ? 1 + roll(p->dice, 2) : 0;
        note_trait(p, TRAIT_ODD_INIT, manner);
        const char *start = manner == 2 ? expression_over(p, kept, type, 0)
                            : manner    ? any_constant(p, type)
                                        : r->identities[i];
        write_line(p, "%s = %s", r->results[i].element, start);
    }
}

static uint32_t mask_of(const Program *p, const char *kinds, const char *wanted)
{
    uint32_t mask = (1U << p->outer.count) - 1;
    for (int i = p->outer.count; i < p->iterators.count; i++)
        mask |= (uint32_t)(strchr(wanted, kinds[i - p->outer.count]) != NULL) << i;
    return mask;
}

/* All results must be as many, or one would be shared by several reductions. */
static void add_result(Program *p, Reduction *r, DType type)
{
    Tensor *tensor = ctx_copy(p->cx, r->results[0].tensor, 1, sizeof(Tensor));
    tensor->name = fresh_name(p, "R");
    tensor->type = type;
    r->results[r->count++] =
        (Result){tensor, .element = format_text(p->cx, "%s%s", tensor->name, strchr(r->results[0].element, '['))};
}

static Reduction start_reduction(Program *p, DType type, bool has_position, uint32_t kept)
{
    Reduction r = {.count = 1, .has_position = has_position};
    r.results[0] = start_result(p, type, kept);
    if (has_position)
        add_result(p, &r, TYPE(I32));
    if (is_quirky(p, has_position ? 2 : 6)) {
        note_trait(p, TRAIT_SEVERAL_REDUCERS, true);
        add_result(p, &r, any_type(p));
    }
    r.results[0] = maybe_overwrite(p, r.results[0]);
    return r;
}

static void finish_reduction(Program *p, const Reduction *r)
{
    for (int i = 0; i < r->count; i++)
        finish_result(p, r->results[i]);
}

static void write_block_body(Program *p, const Reduction *r, uint32_t kept)
{
    if (!r->results[0].is_old || r->count > 1 || !one_in(p, 3)) {
        OPEN_SUITE(p, "with T.init():");
        write_start(p, r, kept);
        p->depth--;
    }
    write_captured(p, r->update);
    finish_reduction(p, r);
}

static void write_block_reduction(Program *p, Extents space, DType type, bool has_position)
{
    const char *kinds = space.count == 1   ? "R"
                        : space.count == 2 ? PICK(p->dice, const char *, "SR", "SR", "SR", "RS", "RR")
                                           : PICK(p->dice, const char *, "SSR", "SSR", "SRR", "SRS", "RSS", "RSR");
    open_parallel_nest(p, space, kinds);
    uint32_t kept = mask_of(p, kinds, "S");
    Reduction r = start_reduction(p, type, has_position, kept);
    capture_update(p, &r);
    write_block_body(p, &r, kept);
}

/* The innermost loop may be triangular, or as long as the data says. */
static void write_loop_reduction(Program *p, Extents space, DType type, bool has_position)
{
    Extent reduced = space.at[--space.count];
    open_parallel_nest(p, space, NULL);
    Reduction r = start_reduction(p, type, has_position, UINT32_MAX);
    Result result = r.results[0];
    bool has_accumulator = one_in(p, 2);
    if (has_accumulator) {
        const char *name = fresh_name(p, "acc");
        write_line(p, "%s = T.alloc_buffer((1,), \"%s\", scope=\"local\")", name, scalar_name(type.scalar));
        r.results[0].element = format_text(p->cx, "%s[0]", name);
    }
    const char *end = reduced.text, *k = fresh_name(p, "k");
    if (one_in(p, 4))
        end = format_text(
            p->cx, "T.min(%s + 1, %s)",
            one_in(p, 3) ? format_text(p->cx, "%s %% 64", any_load(p, TYPE(I32), true)) : index_expression(p, 1), end);
    PUSH(p->cx, &p->iterators, (Iterator){k, reduced});
    capture_update(p, &r);
    p->iterators.count--;
    write_start(p, &r, UINT32_MAX);
    OPEN_SUITE(p, "for %s in range(%s):", k, end);
    write_captured(p, r.update);
    p->depth--;
    if (has_accumulator) {
        PUSH(p->cx, &p->locals, (Local){r.results[0].element, type});
        if (one_in(p, 2))
            write_update(p, type, result.element, r.results[0].element);
        else
            write_line(p, "%s = %s", result.element, r.results[0].element);
    }
    finish_reduction(p, &r);
}

static void write_reduction(Program *p)
{
    Extents space = any_space(p, 1, 3, usual_budget(p));
    DType type = any_type(p);
    bool has_position = one_in(p, p->is_irregular ? 3 : 5) && type.scalar != SCALAR_BOOL;
    (uses_block(p) ? write_block_reduction : write_loop_reduction)(p, space, type, has_position);
}

/* Each letter is an iterator of the batch, of the rows, of the columns or of the depth. */
static void write_contraction(Program *p)
{
    typedef struct {
        DType a, b, sum;
    } Types;
    Types types =
        PICK(p->dice, Types, {TYPE(I32), TYPE(I32), TYPE(I32)}, {TYPE(I8), TYPE(I8), TYPE(I32)},
             {TYPE(U8), TYPE(I8), TYPE(I32)}, {TYPE(U8), TYPE(U8), TYPE(I32)}, {TYPE(I8), TYPE(U8), TYPE(I16)},
             {TYPE(F16), TYPE(F16), TYPE(F32)}, {TYPE(F16), TYPE(F16), TYPE(F32)}, {TYPE(F16), TYPE(F16), TYPE(F16)},
             {TYPE(BF16), TYPE(BF16), TYPE(F32)}, {TYPE(F16), TYPE(I8), TYPE(F32)}, {TYPE(F32), TYPE(F32), TYPE(F32)},
             {TYPE(E4M3), TYPE(E5M2), TYPE(F32)}, {TYPE(E4M3_FNUZ), TYPE(E4M3_FNUZ), TYPE(F32)},
             {TYPE(F16), TYPE(BF16), TYPE(F64)});
    if ((p->c.is_exact || p->is_irregular) && is_float(types.sum))
        types = (Types){TYPE(I8), TYPE(I8), TYPE(I32)};
    const char *roles = PICK(p->dice, const char *, "mnk", "mnk", "mnk", "mkn", "bmnk", "mnkk", "mmnk", "nmk");
    char kinds[8] = {0};
    for (int i = 0; roles[i]; i++)
        kinds[i] = roles[i] == 'k' ? 'R' : 'S';
    note_trait(p, TRAIT_CONTRACTION, true);
    open_parallel_nest(p, any_space(p, (int)strlen(roles), (int)strlen(roles), PRODUCT_ITERATIONS), kinds);
    uint32_t kept = mask_of(p, kinds, "S");
    Reduction r = {.count = 1};
    r.results[0] = maybe_overwrite(p, start_result(p, types.sum, kept));
    r.identities[0] = constant_text(p->cx, types.sum, (Value){0});
    const char *a = expression_over(p, mask_of(p, roles, "bmk"), types.a, PICK(p->dice, int, -1, -1, 0, 1));
    const char *b = expression_over(p, mask_of(p, roles, "bnk"), types.b, PICK(p->dice, int, -1, -1, 0, 1));
    const char *term =
        format_text(p->cx, "%s * %s", converted(p, a, types.a, types.sum), converted(p, b, types.b, types.sum));
    if (one_in(p, 8))
        term = format_text(
            p->cx, "%s * %s", term,
            expression_over(p, mask_of(p, roles, PICK(p->dice, const char *, "", "n", "nk", "mn")), types.sum, 0));
    if (one_in(p, 8))
        text_printf(p->cx, &r.update, "if %s:\n    ", any_condition(p, -1));
    text_printf(p->cx, &r.update, "%s = %s + %s\n", r.results[0].element, r.results[0].element, term);
    write_block_body(p, &r, kept);
}

static void write_sequence(Program *p, int most);

static void write_outer_loop(Program *p)
{
    Extents space = any_space(p, 1, 1, p->outer.count ? 12 : 40);
    open_nest(p, space, NULL);
    PUSH(p->cx, &p->outer, LAST(p->iterators));
    write_sequence(p, 3);
    p->outer.count--;
    EACH (tensor, p->tensors)
        if ((*tensor)->open_loops > p->outer.count)
            (*tensor)->open_loops = p->outer.count;
}

static void write_outer_test(Program *p)
{
    OPEN_SUITE(p, "if %s:", any_condition(p, 1));
    for (int branches = 1 + is_quirky(p, 3); branches > 0; branches--) {
        int first = p->tensors.count;
        write_sequence(p, 2);
        for (int i = first; i < p->tensors.count; i++)
            p->tensors.at[i]->is_partial = true;
        p->depth--;
        if (branches > 1)
            OPEN_SUITE(p, "else:");
    }
}

/* There is one stage at least. Each has a span, which says whether it is there, so that dropping one keeps the rest. */
static void write_sequence(Program *p, int most)
{
    typedef void (*Writer)(Program *p);
    for (int count = 0; count < most; count++) {
        open_span(p->dice);
        bool goes_on = roll(p->dice, 4) > (count > 1) || count == 0;
        Mark mark = mark_scope(p);
        if (goes_on && p->depth < 3 && one_in(p, p->is_irregular || p->binds_loops ? 4 : p->has_schedule ? 24 : 8))
            PICK(p->dice, Writer, write_outer_loop, write_outer_loop, write_outer_test)(p);
        else if (goes_on && p->is_irregular && !one_in(p, 3))
            PICK(p->dice, Writer, write_map, write_reduction)(p);
        else if (goes_on)
            PICK(p->dice, Writer, write_map, write_map, write_map, write_map, write_reduction, write_reduction,
                 write_reduction, write_reduction, write_in_place, write_in_place, write_in_place, write_parts,
                 write_contraction)(p);
        p->overwritten = NULL;
        return_to(p, mark);
        close_span(p->dice);
        if (!goes_on)
            break;
    }
}

void write_stages(Program *p)
{
    open_span(p->dice);
    bool has_layer = !p->binds_loops && !p->is_irregular && one_in(p, p->has_schedule ? 6 : 3);
    if (has_layer)
        write_layer(p);
    close_span(p->dice);
    if (has_layer && !one_in(p, 3))
        return;
    write_sequence(p, has_layer ? 2 : p->is_irregular ? 3 : p->has_schedule ? MAX_STAGES - 2 : MAX_STAGES);
}
