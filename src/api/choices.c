#include "api/choices.h"

#include "ir/script/script.h"
#include "ir/walk.h"

#include <math.h>
#include <string.h>

static const char *trimmed(Ctx *cx, const char *first, const char *end)
{
    while (first < end && strchr(" \t\r", *first))
        first++;
    while (first < end && strchr(" \t\r", end[-1]))
        end--;
    return format_text(cx, "%.*s", (int)(end - first), first);
}

Picks parse_choices(Ctx *cx, const char *text)
{
    Picks picks = {0};
    while (*text) {
        const char *end = strchrnul(text, '\n');
        const char *line = trimmed(cx, text, end);
        text = *end ? end + 1 : end;
        if (!*line)
            continue;
        /* A decision is named after a block, whose name may hold a colon. */
        const char *colon = strrchr(line, ':');
        if (!colon)
            fail(cx, NO_LOC, "a choice has the form `DECISION: SETTINGS`, and `%s` has no colon", line);
        PUSH(cx, &picks, (Pick){trimmed(cx, line, colon), trimmed(cx, colon + 1, strchr(colon, '\0'))});
    }
    return picks;
}

const char *choice_text(Ctx *cx, const char *decision, const char *settings)
{
    return format_text(cx, "%s: %s", decision, settings);
}

static const Decision *named_decision(Ctx *cx, Decisions decisions, const char *name)
{
    Text names = {0};
    EACH (decision, decisions) {
        if (strcmp(decision->name, name) == 0)
            return decision;
        text_printf(cx, &names, "%s%s", names.count ? ", " : "", decision->name);
    }
    if (!decisions.count)
        fail(cx, NO_LOC, "there is no decision `%s`: the planner decides nothing for this function", name);
    fail(cx, NO_LOC, "there is no decision `%s`; the decisions are %s", name, names.at);
}

static void require_candidate(Ctx *cx, const Decision *decision, const char *settings)
{
    EACH (candidate, decision->candidates)
        if (strcmp(candidate->settings, settings) == 0)
            return;
    fail(cx, NO_LOC, "%s has no candidate `%s`; `explain` lists its %d as JSON, and the first is `%s`", decision->name,
         settings, decision->candidates.count, decision->candidates.at[0].settings);
}

void require_known(Ctx *cx, Picks picks, Decisions decisions)
{
    EACH (pick, picks)
        require_candidate(cx, named_decision(cx, decisions, pick->decision), pick->settings);
}

typedef struct {
    const Ctx *owner;
    const Binding *call;
    Expr condition;
    bool is_false;
} Question;

static void fold_condition(Ctx *cx, void *data)
{
    Question *question = data;
    const Binding *call = question->call;
    inherit_exprs(cx, question->owner);
    Exprs vars = {0};
    collect_vars(cx, question->condition, &vars);
    Map values = {0};
    EACH (var, vars) {
        for (int i = 0; i < call->plan->symbols.count; i++) {
            PlanSymbol symbol = call->plan->symbols.at[i];
            bool has_value = symbol.kind == SYMBOL_GIVEN ? call->sources[i] != NULL : symbol.kind != SYMBOL_COUNTER;
            if (has_value && is_integer((*var)->type) && strcmp(symbol.name, (*var)->name) == 0)
                map_put(cx, &values, *var, constant(cx, (*var)->type, call->symbols[i]));
        }
    }
    question->is_false = equals_int(substitute(cx, question->condition, &values), 0);
}

static bool may_launch(Ctx *cx, const Binding *call, PlanSteps steps, const Decision *decision)
{
    EACH (step, steps) {
        if (step->guard && is_known_in_call(call, step->guard) && !formula_in_call(cx, call, step->guard))
            continue;
        if (step->kind == PLAN_LOOP && may_launch(cx, call, step->body, decision))
            return true;
        EACH (name, decision->kernels)
            if (step->kind == PLAN_LAUNCH && strcmp(*name, call->plan->kernels.at[step->kernel].name) == 0)
                return true;
    }
    return false;
}

Decisions decisions_that_matter(Ctx *cx, const Ctx *owner, Decisions decisions, const Binding *call)
{
    Decisions result = {0};
    EACH (decision, decisions) {
        Question question = {owner, call, decision->condition, equals_int(decision->condition, 0)};
        Ctx scratch = {0};
        if (!is_int(decision->condition))
            protect(&scratch, fold_condition, &question);
        ctx_release(&scratch);
        if (!question.is_false && (!decision->kernels.count || may_launch(cx, call, call->plan->steps, decision)))
            PUSH(cx, &result, *decision);
    }
    return result;
}

static json_t *candidate_json(const Candidate *candidate)
{
    return json_pack("{ss so}", "settings", candidate->settings, "predicted_seconds",
                     isfinite(candidate->seconds) ? json_real(candidate->seconds) : json_null());
}

void add_decisions(Ctx *cx, json_t *report, Decisions decisions)
{
    json_t *list = set_member(cx, report, "decisions", json_array());
    EACH (decision, decisions) {
        json_t *entry = append(cx, list,
                               json_pack("{ss ss s[]}", "name", decision->name, "taken",
                                         decision->candidates.at[decision->taken].settings, "candidates"));
        if (!is_int(decision->condition))
            set_member(cx, entry, "when", json_string(print_expr(cx, decision->condition)));
        EACH (candidate, decision->candidates)
            append(cx, json_object_get(entry, "candidates"), candidate_json(candidate));
    }
}
