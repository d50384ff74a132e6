#include "api/tune/search.h"

#include "api/choices.h"
#include "api/stack.h"
#include "base/host.h"
#include "ir/eval/random.h"

#include <math.h>
#include <string.h>

/* So many draws in a row that give nothing new end the search of a trace. */
enum { MAX_FRUITLESS_DRAWS = 200 };

static bool was_tried(const Search *search, const char *text)
{
    EACH (tried, search->tried)
        if (strcmp(*tried, text) == 0)
            return true;
    return false;
}

/* The planner's decisions ------------------------------------------------------------------------------------------ */

Decisions decisions_for_call(Ctx *cx, const Contender *contender, const Binding *call)
{
    if (!contender->lowered.plan)
        return (Decisions){0};
    Binding binding;
    bind_like(cx, &binding, contender->lowered.plan, call);
    bind_sizes(cx, &binding);
    return decisions_that_matter(cx, &contender->cx, contender->lowered.decisions, &binding);
}

static bool is_fixed(const Search *search, const Decision *decision)
{
    EACH (pick, search->module->choices)
        if (strcmp(pick->decision, decision->name) == 0)
            return true;
    return false;
}

/* Best predicted first. */
static Candidates untried_candidates(Ctx *cx, const Search *search, const Decision *decision)
{
    Candidates untried = {0};
    EACH (candidate, decision->candidates)
        if (!is_fixed(search, decision) && !was_tried(search, choice_text(cx, decision->name, candidate->settings)))
            PUSH(cx, &untried, *candidate);
    return untried;
}

int untried_count(Ctx *cx, const Search *search, const Contender *best)
{
    int count = 0;
    Decisions decisions = decisions_for_call(cx, best, search->call);
    EACH (decision, decisions)
        count += untried_candidates(cx, search, decision).count;
    return count;
}

/* The decision whose next candidate is predicted to be nearest to its first, or NULL. */
static const Decision *most_promising(Ctx *cx, const Search *search, Decisions decisions)
{
    const Decision *best = NULL;
    double least = INFINITY;
    EACH (decision, decisions) {
        Candidates untried = untried_candidates(cx, search, decision);
        double ratio = untried.count ? untried.at[0].seconds / decision->candidates.at[0].seconds : 0;
        if (untried.count && (!best || ratio < least)) {
            best = decision;
            least = ratio;
        }
    }
    return best;
}

static Recipes propose_choices(Ctx *cx, Search *search, const Contender *best, int most)
{
    Recipes recipes = {0};
    const Decision *decision = most_promising(cx, search, decisions_for_call(cx, best, search->call));
    Candidates untried = decision ? untried_candidates(cx, search, decision) : (Candidates){0};
    for (int i = 0; i < untried.count && i < most; i++) {
        Recipe recipe = {.label = choice_text(cx, decision->name, untried.at[i].settings),
                         .predicted = untried.at[i].seconds,
                         .preferences.likely_calls = best->recipe.preferences.likely_calls};
        EACH (pick, best->recipe.preferences.picks)
            PUSH(cx, &recipe.preferences.picks, *pick);
        PUSH(cx, &recipe.preferences.picks,
             (Pick){format_text(cx, "%s", decision->name), format_text(cx, "%s", untried.at[i].settings)});
        PUSH(cx, &search->tried, recipe.label);
        PUSH(cx, &recipes, recipe);
    }
    return recipes;
}

/* A trace's samples ------------------------------------------------------------------------------------------------ */

static const char DECISION[] = ", decision=";

/* A printed step is one line. Its call is the first on it, and a decision is the last argument. */
Texts sampling_steps(Ctx *cx, const char *trace)
{
    Texts steps = {0};
    for (const char *line = trace; *line; line = strchr(line, '\n') + 1) {
        const char *call = strstr(line, "sch.");
        if (call && call < strchr(line, '\n') && strncmp(call, "sch.sample_", strlen("sch.sample_")) == 0)
            PUSH(cx, &steps, line);
    }
    return steps;
}

/* Their decisions, on one line. */
static const char *sampled_text(Ctx *cx, const char *trace)
{
    Text text = {0};
    Texts steps = sampling_steps(cx, trace);
    EACH (step, steps) {
        const char *value = strstr(*step, DECISION) + strlen(DECISION);
        text_printf(cx, &text, "%s%.*s", text.count ? " " : "", (int)strcspn(value, ")"), value);
    }
    return text.count ? text.at : "";
}

typedef struct {
    const tirc_module *module;
    const char *trace;
    uint64_t seed;
} Draw;

static void replay_and_print(Ctx *cx, void *data)
{
    Draw *draw = data;
    inherit_exprs(cx, &draw->module->cx);
    Trace *trace = start_trace(cx, draw->module->written, draw->seed);
    replay_trace(trace, (Bytes){draw->trace, strlen(draw->trace)});
    draw->trace = print_trace(cx, trace);
}

/* Draws one or two of the decisions again, and now and then all of them. */
static void redraw(Ctx *cx, void *data)
{
    Draw *draw = data;
    Texts steps = sampling_steps(cx, draw->trace);
    uint64_t state = draw->seed, count = (uint64_t)steps.count;
    uint64_t first = next_random(&state) % count, second = next_random(&state) % (2 * count);
    bool redraws_all = next_random(&state) % 4 == 0;
    Text text = {0};
    const char *rest = draw->trace;
    for (uint64_t i = 0; i < count; i++) {
        if (!redraws_all && i != first && i != second)
            continue;
        const char *decision = strstr(steps.at[i], DECISION);
        text_append(cx, &text, rest, (size_t)(decision - rest));
        rest = strchr(decision, ')');
    }
    text_printf(cx, &text, "%s", rest);
    *draw = (Draw){draw->module, text.at, next_random(&state)};
    replay_and_print(cx, draw);
}

static void release_scratch(void *scratch)
{
    ctx_release(scratch);
}

/* NULL if that fails. */
static const char *drawn_trace(Ctx *cx, void (*work)(Ctx *cx, void *draw), Draw draw)
{
    Ctx *scratch = NEW(cx, Ctx);
    Cleanup *release = defer(cx, release_scratch, scratch);
    const char *trace = protect_on_large_stack(scratch, work, &draw) ? format_text(cx, "%s", draw.trace) : NULL;
    cleanup_now(release);
    return trace;
}

const char *searchable_trace(Ctx *cx, const tirc_module *module, const char *text)
{
    const char *printed = drawn_trace(cx, replay_and_print, (Draw){module, text, 0});
    return printed && sampling_steps(cx, printed).count ? printed : NULL;
}

static Recipes propose_traces(Ctx *cx, Search *search, const Contender *best, int most)
{
    Recipes recipes = {0};
    for (int fruitless = 0;
         recipes.count < most && fruitless < MAX_FRUITLESS_DRAWS && monotonic_seconds() < search->deadline;) {
        const char *trace = drawn_trace(cx, redraw, (Draw){search->module, best->recipe.trace, ++search->draws});
        const char *label = trace ? sampled_text(cx, trace) : NULL;
        fruitless = label && !was_tried(search, label) ? 0 : fruitless + 1;
        if (!fruitless) {
            PUSH(cx, &search->tried, label);
            PUSH(cx, &recipes, (Recipe){.label = label, .trace = trace});
        }
    }
    return recipes;
}

/* Both ------------------------------------------------------------------------------------------------------------- */

Recipes propose(Ctx *cx, Search *search, const Contender *best, int most)
{
    return best->recipe.trace ? propose_traces(cx, search, best, most) : propose_choices(cx, search, best, most);
}

void note_tried(Ctx *cx, Search *search, const Contender *contender)
{
    if (contender->recipe.trace)
        PUSH(cx, &search->tried, sampled_text(cx, contender->recipe.trace));
    Decisions decisions = decisions_for_call(cx, contender, search->call);
    EACH (decision, decisions)
        PUSH(cx, &search->tried, choice_text(cx, decision->name, decision->candidates.at[decision->taken].settings));
}
