/* Random programs of several nests, spelt in the ways that users spell them, with and without dependences. They are
 * in integers, so that any order gives the same bits. */
#include "meaning.h"

#include <stdio.h>
#include <string.h>

/* Matrices are n by m, and rows have n elements. The first of each are parameters. */
static const char *const matrices[] = {"A", "B", "X", "Y", "S", "P", "Q"};
static const char *const rows[] = {"R", "U", "V"};
enum { MATRICES = 7, MATRIX_PARAMS = 4, ROWS = 3 };

typedef struct {
    Dice dice;
    Script script;
    const char *n, *m;
    bool is_square;
    bool has_matrix[MATRICES], has_row[ROWS];    /* all of it has been written */
    bool has_element[MATRICES], has_entry[ROWS]; /* [i, j], or [i], has been */
    int names;
} Author;

/* Later buffers are likelier, so that values pass along. */
static int pick_readable(Author *a, const bool *whole, const bool *own, int count)
{
    for (int choice = count - 1 - roll(&a->dice, count) * roll(&a->dice, 2);; choice = roll(&a->dice, count))
        if (whole[choice] || (own && own[choice]))
            return choice;
}

static Phrase random_load(Author *a, const char *i, const char *j)
{
    const char *any = matrices[pick_readable(a, a->has_matrix, NULL, MATRICES)], *n = a->n, *m = a->m;
    switch (roll(&a->dice, 20)) {
    case 0: return phrase("%s[%s, (%s + 1) %% %s]", any, i, j, m);
    case 1: return phrase("%s[%s - 1 - %s, %s]", any, n, i, j);
    case 2: return phrase("T.if_then_else(%s > 0, %s[%s, %s - 1], 7)", j, any, i, j);
    case 3: return phrase("T.if_then_else(%s + 1 < %s, %s[%s + 1, %s], 3)", i, n, any, i, j);
    case 4: return phrase("%s[%s, B[%s, %s] %% %s]", any, i, i, j, m);
    case 5: return phrase("%s[(%s * %s + %s) // %s, (%s * %s + %s) %% %s]", any, j, n, i, m, j, n, i, m);
    case 6: return a->is_square ? phrase("%s[%s, %s]", any, j, i) : phrase("%s[0, %s]", any, j);
    case 7: return phrase("%s[%s, %s // 2]", any, i, j);
    case 8: return phrase("%s[%s - 1 - %s]", rows[pick_readable(a, a->has_row, NULL, ROWS)], n, i);
    case 9:
    case 10:
    case 11: return phrase("%s[%s]", rows[pick_readable(a, a->has_row, a->has_entry, ROWS)], i);
    default: break;
    }
    bool is_here = strcmp(j, "j") == 0;
    return phrase("%s[%s, %s]", matrices[pick_readable(a, a->has_matrix, is_here ? a->has_element : NULL, MATRICES)], i,
                  j);
}

static Phrase random_value(Author *a, const char *i, const char *j)
{
    Phrase x = random_load(a, i, j), y = random_load(a, i, j);
    switch (roll(&a->dice, 6)) {
    case 0: return x;
    case 1: return phrase("(%s * 3 + %s)", x.text, j);
    case 2: return phrase("T.max(%s, %s)", x.text, y.text);
    case 3: return phrase("T.int32(T.int8(%s))", x.text);
    default: return phrase("(%s %c %s)", x.text, PICK(&a->dice, char, '+', '-', '*'), y.text);
    }
}

/* Opens a loop that binds `var`, perhaps split, reversed or shifted. Returns the depth inside. */
static int open_loop(Author *a, int depth, const char *var, const char *extent)
{
    Script *s = &a->script;
    switch (roll(&a->dice, 10)) {
    case 0:
        line(s, depth, "for %s_o, %s_i in T.grid((%s + 3) // 4, 4):", var, var, extent);
        line(s, depth + 1, "if %s_o * 4 + %s_i < %s:", var, var, extent);
        line(s, depth + 2, "%s = %s_o * 4 + %s_i", var, var, var);
        return depth + 2;
    case 1:
        line(s, depth, "for %s_s in range(2, %s + 2):", var, extent);
        line(s, depth + 1, "%s = %s_s - 2", var, var);
        return depth + 1;
    default: line(s, depth, "for %s in range(%s):", var, extent); return depth + 1;
    }
}

static int open_grid(Author *a, int depth)
{
    Script *s = &a->script;
    switch (roll(&a->dice, 6)) {
    case 0:
        line(s, depth, "for f in range(%s * %s):", a->n, a->m);
        line(s, depth + 1, "i = f // %s", a->m);
        line(s, depth + 1, "j = f %% %s", a->m);
        return depth + 1;
    case 1: return open_loop(a, open_loop(a, depth, "j", a->m), "i", a->n);
    default: return open_loop(a, open_loop(a, depth, "i", a->n), "j", a->m);
    }
}

static Phrase combined(const char *target, int operation, const char *term)
{
    return operation == 0   ? phrase("%s = T.max(%s, %s)", target, target, term)
           : operation == 1 ? phrase("%s = %s - %s", target, target, term)
                            : phrase("%s = %s + %s", target, target, term);
}

static void write_block_reduction(Author *a, int depth, Phrase target, Phrase update, Phrase first)
{
    Script *s = &a->script;
    line(s, depth, "for r in range(%s):", a->m);
    line(s, depth + 1, "with T.block(\"sum%d\"):", a->names++);
    line(s, depth + 2, "k = T.axis.reduce(%s, r)", a->m);
    line(s, depth + 2, "with T.init():");
    line(s, depth + 3, "%s = %s", target.text, first.text);
    line(s, depth + 2, "%s", update.text);
}

/* Reduces over k into the target, which it reads first only if it `has_value`. */
static void write_reduction(Author *a, int depth, Phrase target, Phrase term, bool has_value)
{
    Script *s = &a->script;
    Phrase first = roll(&a->dice, 3) ? phrase("%d", roll(&a->dice, 3)) : phrase("A[i, 0]");
    int operation = roll(&a->dice, 4), spelling = roll(&a->dice, 7);
    Phrase total = spelling == 2 ? phrase("acc[0]") : spelling == 3 ? phrase("t%d[0]", a->names++) : target;
    Phrase update = combined(total.text, operation, term.text);
    if (spelling == 0) {
        write_block_reduction(a, depth, target, update, first);
        return;
    }
    if (spelling == 3)
        line(s, depth, "t%d = T.alloc_buffer((1,), \"int32\", scope=\"local\")", a->names - 1);
    if (spelling == 4 && has_value)
        line(s, depth, "%s = %s * 5", target.text, target.text);
    else if (spelling != 1 && (spelling != 5 || !has_value))
        line(s, depth, "%s = %s", total.text, first.text);
    int inner =
        open_loop(a, depth, "k", spelling != 1 && !roll(&a->dice, 5) ? phrase("T.min(i, %s)", a->m).text : a->m);
    if (spelling == 1) {
        line(s, inner, "if k == 0:");
        line(s, inner + 1, "%s = %s", target.text, first.text);
    }
    if (!roll(&a->dice, 5))
        line(s, inner++, "if %s:", PICK(&a->dice, const char *, "k % 2 == 1", "B[i, k] > 0", "i > 1", "k <= i"));
    line(s, inner, "%s", update.text);
    if (spelling == 2 || spelling == 3)
        line(s, depth, "%s = %s + 1", target.text, total.text);
}

static int pick_target(Author *a)
{
    return roll(&a->dice, 8) ? 2 + roll(&a->dice, MATRICES - 2) : roll(&a->dice, 2);
}

/* Inside loops over i and j. */
static void write_element(Author *a, int depth)
{
    Script *s = &a->script;
    int chosen = pick_target(a), form = roll(&a->dice, 12);
    bool has_value = a->has_matrix[chosen] || a->has_element[chosen];
    Phrase target = phrase("%s[i, j]", matrices[chosen]), value = random_value(a, "i", "j");
    const char *test = PICK(&a->dice, const char *, "j < 2", "i == j", "A[i, j] > 0", "(i + j) % 2 == 0", "j <= i");
    if (form <= 1) {
        write_reduction(a, depth, target, phrase("%s * W[k, j]", random_load(a, "i", "k").text), has_value);
    } else if (form <= 3) {
        line(s, depth, "if %s:", test);
        line(s, depth + 1, "%s = %s", target.text, value.text);
        if (form == 2 || !has_value) {
            line(s, depth, "else:");
            line(s, depth + 1, "acc[0] = %s", random_value(a, "i", "j").text);
            line(s, depth + 1, "%s = acc[0] * acc[0]", target.text);
        }
    } else if (form == 4) {
        int name = a->names++;
        line(s, depth, "v%d = %s", name, value.text);
        line(s, depth, "Y[i, j] = %s", random_value(a, "i", "j").text);
        line(s, depth, "%s = v%d + 2", target.text, name);
    } else if (form == 5 && a->has_matrix[chosen]) {
        line(s, depth, "%s[i, %s] += %s", matrices[chosen], PICK(&a->dice, const char *, "j // 2", "B[i, j] % 2"),
             value.text);
    } else if (form == 6) {
        line(s, depth, "with T.block(\"map%d\"):", a->names++);
        if (has_value)
            line(s, depth + 1, "T.where(j != 1)");
        line(s, depth + 1, "%s = %s", target.text, value.text);
    } else {
        line(s, depth, "%s = %s", target.text, value.text);
    }
    a->has_element[chosen] = true;
}

static void close_loop(bool *whole, bool *own, int count)
{
    for (int i = 0; i < count; i++) {
        whole[i] |= own[i];
        own[i] = false;
    }
}

static void write_argmax(Author *a, int depth)
{
    Script *s = &a->script;
    Phrase key = random_load(a, "i", "k");
    line(s, depth, "U[i] = -1");
    line(s, depth, "V[i] = -5");
    depth = open_loop(a, depth, "k", a->m);
    line(s, depth, "if %s %% 3 %s V[i]:", key.text, PICK(&a->dice, const char *, ">", ">="));
    line(s, depth + 1, "V[i] = %s %% 3", key.text);
    line(s, depth + 1, "U[i] = k");
    a->has_entry[1] = a->has_entry[2] = true;
}

/* Inside a loop over i. */
static void write_row(Author *a, int depth)
{
    int chosen = roll(&a->dice, ROWS), form = roll(&a->dice, 8);
    if (form == 0) {
        write_argmax(a, depth);
    } else if (form <= 2) {
        write_element(a, open_loop(a, depth, "j", a->m));
    } else if (form == 3) {
        line(&a->script, depth, "%s[i] = %s", rows[chosen], random_value(a, "i", "0").text);
        a->has_entry[chosen] = true;
    } else {
        write_reduction(a, depth, phrase("%s[i]", rows[chosen]), random_value(a, "i", "k"),
                        a->has_row[chosen] || a->has_entry[chosen]);
        a->has_entry[chosen] = true;
    }
}

static void write_concatenation(Author *a, int depth)
{
    int chosen = pick_target(a);
    for (int part = 0; part < 2; part++) {
        line(&a->script, depth, "for i in range(%s):", a->n);
        line(&a->script, depth + 1,
             "for j in range(%s):", part ? phrase("%s // 2, %s", a->m, a->m).text : phrase("%s // 2", a->m).text);
        line(&a->script, depth + 2, "%s[i, j] = %s", matrices[chosen], random_value(a, "i", "j").text);
    }
    a->has_matrix[chosen] = true;
}

static void write_nest(Author *a, int depth)
{
    int form = roll(&a->dice, 12), statements = PICK(&a->dice, int, 1, 1, 1, 2, 3);
    if (form == 0 && depth == 1) {
        line(&a->script, depth, "for step in range(2):");
        write_nest(a, depth + 1);
        write_nest(a, depth + 1);
    } else if (form == 1) {
        write_concatenation(a, depth);
    } else {
        int inner = form < 7 ? open_grid(a, depth) : open_loop(a, depth, "i", a->n);
        for (int i = 0; i < statements; i++)
            (form < 7 ? write_element : write_row)(a, inner);
    }
    close_loop(a->has_matrix, a->has_element, MATRICES);
    close_loop(a->has_row, a->has_entry, ROWS);
}

static void write_program(Author *a)
{
    Script *s = &a->script;
    line(s, 0, "@T.prim_func");
    line(s, 0, "def program(a: T.handle, b: T.handle, x: T.handle, y: T.handle, w: T.handle, r_: T.handle):");
    line(s, 1, "n, m = T.int32(), T.int32()");
    for (int i = 0; i < MATRIX_PARAMS; i++) {
        line(s, 1, "%s = T.match_buffer(%c, (%s, %s), \"int32\")", matrices[i], "abxy"[i], a->n, a->m);
        a->has_matrix[i] = true;
    }
    line(s, 1, "W = T.match_buffer(w, (%s, %s), \"int32\")", a->m, a->m);
    line(s, 1, "R = T.match_buffer(r_, (%s,), \"int32\")", a->n);
    a->has_row[0] = true;
    for (int i = MATRIX_PARAMS; i < MATRICES; i++)
        line(s, 1, "%s = T.alloc_buffer((%s, %s), \"int32\", scope=\"%s\")", matrices[i], a->n, a->m,
             PICK(&a->dice, const char *, "global", "global", "shared", "local"));
    for (int i = 1; i < ROWS; i++)
        line(s, 1, "%s = T.alloc_buffer((%s,), \"int32\")", rows[i], a->n);
    line(s, 1, "acc = T.alloc_buffer((1,), \"int32\", scope=\"local\")");
    for (int nests = 1 + roll(&a->dice, 5); nests > 0; nests--)
        write_nest(a, 1);
    int depth = open_grid(a, 1);
    line(s, depth, "X[i, j] %s %s", PICK(&a->dice, const char *, "=", "+="), random_value(a, "i", "j").text);
}

static void try_program(int number, void (*judge)(const Trial *trial))
{
    Author a = {.dice = dice_for(number)};
    int n = PICK(&a.dice, int, 1, 2, 5, 6, 8), m = PICK(&a.dice, int, 2, 5, 6, 8), symbols = 0;
    Phrase n_text = phrase("%d", n), m_text = phrase("%d", m);
    Trial trial = {a.script.text, warp_kinds[number % 3], .function = NULL};
    a.n = n_text.text;
    a.m = m_text.text;
    if (!roll(&a.dice, 3))
        trial.settings[symbols++] = (tirc_setting){a.n = "n", tirc_int(roll(&a.dice, 12) ? n : 0)};
    if (!roll(&a.dice, 4))
        trial.settings[symbols++] = (tirc_setting){a.m = "m", tirc_int(m)};
    a.is_square = strcmp(a.n, a.m) == 0;
    write_program(&a);
    judge(&trial);
}

enum { SHARES = 4 };

TEST_EACH(fused_programs_mean_the_same, SHARES)
{
    for (int number = _i; number < episodes(60); number += SHARES)
        try_program(number, expect_same_meaning);
}

/* In place, if the plan allows that. */
static void simulate(const Trial *trial)
{
    Trial run = *trial;
    Planned planned;
    run.target = "sm_80";
    plan_script(&planned, trial->source);
    for (int output = 0; output < MATRIX_PARAMS; output++)
        EACH (input, planned.plan->params.at[output].may_equal)
            if (*input < MATRIX_PARAMS)
                run.in_place = (__typeof__(run.in_place)){output, *input};
    ctx_release(&planned.cx);
    expect_correct(run.in_place.output == run.in_place.input ? trial : &run, NULL);
}

TEST_EACH(planned_programs_run_right, SHARES)
{
    for (int number = _i; number < episodes(60) / 10; number += SHARES)
        try_program(1000000 + number, simulate);
}
