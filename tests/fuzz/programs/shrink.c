#include "shrink.h"

#include <string.h>

typedef struct {
    Tape *best;
    int attempts_left, gains;
    StillFails *still_fails;
    void *data;
    Tape edited, used;
} Shrinker;

/* Spans count most, then rolls that are not 0. */
static int64_t weight_of(const Tape *tape)
{
    int64_t weight = 0;
    for (int i = 0; i < tape->count; i++)
        weight += tape->at[i] < 0 ? 1 << 12 : tape->at[i] ? (1 << 10) + tape->at[i] % (1 << 10) : 0;
    return weight;
}

/* Tries the best tape with `count` entries in place of those from `first` to `end`. */
static bool try_edit(Shrinker *s, int first, int end, const int *entries, int count)
{
    const Tape *best = s->best;
    memcpy(s->edited.at, best->at, (size_t)first * sizeof(int));
    memcpy(s->edited.at + first, entries, (size_t)count * sizeof(int));
    memcpy(s->edited.at + first + count, best->at + end, (size_t)(best->count - end) * sizeof(int));
    s->edited.count = best->count - (end - first) + count;
    if (s->attempts_left == 0 || weight_of(&s->edited) >= weight_of(best))
        return false;
    s->attempts_left--;
    if (!s->still_fails(&s->edited, &s->used, s->data) || weight_of(&s->used) >= weight_of(best))
        return false;
    *s->best = s->used;
    s->gains++;
    return true;
}

static bool drop_span(Shrinker *s, int first)
{
    return try_edit(s, first, end_of_span(s->best, first + 1), s->best->at, 0);
}

static bool empty_span(Shrinker *s, int first)
{
    return try_edit(s, first, end_of_span(s->best, first + 1), (int[]){SPAN_OPENS, SPAN_CLOSES}, 2);
}

static bool hoist_inner_span(Shrinker *s, int first)
{
    int end = end_of_span(s->best, first + 1);
    for (int inner = first + 1; inner < end; inner++) {
        if (s->best->at[inner] != SPAN_OPENS)
            continue;
        int inner_end = end_of_span(s->best, inner + 1);
        if (try_edit(s, first, end, s->best->at + inner, inner_end - inner))
            return true;
        inner = inner_end - 1;
    }
    return false;
}

/* An edit that helps is tried again at the same place. */
static void edit_spans(Shrinker *s, int max_depth, bool (*edit)(Shrinker *s, int first))
{
    for (int i = 0, depth = 0; i < s->best->count; i++) {
        while (i < s->best->count && s->best->at[i] == SPAN_OPENS && depth < max_depth && edit(s, i))
            ;
        depth += (s->best->at[i] == SPAN_OPENS) - (s->best->at[i] == SPAN_CLOSES);
    }
}

static void lower_rolls(Shrinker *s)
{
    for (int i = 0; i < s->best->count; i++) {
        if (s->best->at[i] <= 0 || try_edit(s, i, i + 1, (int[]){0}, 1))
            continue;
        while (s->best->at[i] > 1 && try_edit(s, i, i + 1, (int[]){s->best->at[i] / 2}, 1))
            ;
    }
}

void shrink(Tape *tape, int max_attempts, StillFails *still_fails, void *data)
{
    static Shrinker s;
    s = (Shrinker){tape, max_attempts, .gains = 1, .still_fails = still_fails, .data = data};
    while (s.gains && s.attempts_left) {
        s.gains = 0;
        edit_spans(&s, 2, drop_span);
        edit_spans(&s, TAPE_LENGTH, empty_span);
        edit_spans(&s, TAPE_LENGTH, hoist_inner_span);
        lower_rolls(&s);
    }
}
