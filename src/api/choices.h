/* The planner's decisions, as users name them: lines of `DECISION: SETTINGS`. */
#pragma once

#include "api/json.h"
#include "passes/plan/choice.h"
#include "runtime/bind.h"

/* In the order of the text. Blank lines are skipped, and any other without a colon fails. */
Picks parse_choices(Ctx *cx, const char *text);
const char *choice_text(Ctx *cx, const char *decision, const char *settings);
/* Fails, saying what there is to choose from, at a pick that names no decision or no candidate. */
void require_known(Ctx *cx, Picks picks, Decisions decisions);

/* Those that can change what the call launches, or might while it leaves sizes open. `owner` made them, with the call's
 * plan. */
Decisions decisions_that_matter(Ctx *cx, const Ctx *owner, Decisions decisions, const Binding *call);
/* As the member `decisions`. */
void add_decisions(Ctx *cx, json_t *report, Decisions decisions);
