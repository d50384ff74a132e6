/* Lets workspaces that are never live together share memory. */
#include "passes/lower/passes.h"

#include "base/integer.h"

/* In launches, counted through the plan. */
typedef struct {
    int first, last;
} Lifetime;

typedef struct {
    const Plan *plan;
    Lifetime *lifetimes;
    int time;
} Clock;

/* All that a host loop launches happens at one time, since values may pass to the next round. */
static void note_uses(Clock *clock, PlanSteps steps, bool is_in_loop)
{
    EACH (step, steps) {
        clock->time += !is_in_loop;
        if (step->kind == PLAN_LOOP) {
            note_uses(clock, step->body, true);
            continue;
        }
        EACH (arg, clock->plan->kernels.at[step->kernel].args) {
            if (arg->kind != ARG_WORKSPACE)
                continue;
            Lifetime *lifetime = &clock->lifetimes[arg->index];
            *lifetime = (Lifetime){lifetime->first ? lifetime->first : clock->time, clock->time};
        }
    }
}

typedef struct {
    int busy_until;
    int64_t bytes;
} Slot;

/* A slot is as large as its largest tenant: the best is the smallest that has room, or else the largest. */
static bool suits_better(const Slot *slot, const Slot *other, int64_t bytes)
{
    return other->bytes < bytes ? slot->bytes > other->bytes : slot->bytes >= bytes && slot->bytes < other->bytes;
}

void assign_slots(Ctx *cx, Plan *plan, const int64_t *likely_bytes)
{
    int count = plan->workspaces.count;
    Clock clock = {plan, NEW_ARRAY(cx, Lifetime, count), 0};
    note_uses(&clock, plan->steps, false);
    VEC(Slot) slots = {0};
    for (int time = 0; time <= clock.time; time++) {
        for (int i = 0; i < count; i++) {
            if (clock.lifetimes[i].first != time)
                continue;
            Slot *best = NULL;
            EACH (slot, slots)
                if (slot->busy_until < time && (!best || suits_better(slot, best, likely_bytes[i])))
                    best = slot;
            if (!best) {
                PUSH(cx, &slots, (Slot){0});
                best = &LAST(slots);
            }
            *best = (Slot){clock.lifetimes[i].last, max_i64(best->bytes, likely_bytes[i])};
            plan->workspaces.at[i].slot = (int)(best - slots.at);
        }
    }
}
