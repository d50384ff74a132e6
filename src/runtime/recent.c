#include "runtime/recent.h"

#include "base/host.h"
#include "runtime/slots.h"

#include <string.h>

enum { SLOT_BITS = 5 };

/* `words` holds the key, and after room for the longest one, the outcome. */
typedef struct {
    atomic_bool is_busy; /* whoever finds it so does without it */
    int key_length;      /* 0 while it is empty */
    uint64_t words[];
} Slot;

struct RecentCalls {
    int longest_key;
    size_t slot_words;
    uint64_t slots[];
};

RecentCalls *new_recent_calls(Ctx *cx, const Plan *plan)
{
    int64_t longest_key = 1 + 2 * (int64_t)plan->symbols.count;
    EACH (param, plan->params)
        longest_key += 3 + 2 * (int64_t)param->rank;
    size_t outcome_bytes =
        sizeof(RunOutline) + REMEMBERED_LAUNCHES * sizeof(Launch) + (size_t)plan->symbols.count * sizeof(int64_t) +
        (size_t)plan->params.count * sizeof(BufferUse) + (size_t)plan->workspaces.count * sizeof(WorkspacePlace);
    size_t slot_words = (sizeof(Slot) + outcome_bytes) / sizeof(uint64_t) + 1 + (size_t)longest_key;
    if (longest_key >= INT32_MAX)
        fail(cx, NO_LOC, "%s has too many parameters", plan->name);
    RecentCalls *recent = heap_zeroed(cx, sizeof *recent + (slot_words * sizeof(uint64_t) << SLOT_BITS));
    recent->longest_key = (int)longest_key;
    recent->slot_words = slot_words;
    return recent;
}

typedef struct {
    uint64_t *words;
    int length;
} Key;

/* Of an address, binding sees only whether it is NULL, how it is aligned and what it overlaps. */
static uint64_t *describe_argument(uint64_t *next, const PlanParam *param, const Argument *arg)
{
    bool is_memory = arg->kind == GIVEN_TENSOR || arg->kind == GIVEN_POINTER;
    uint64_t alignment = param->alignment > VECTOR_BYTES ? (uint64_t)param->alignment : VECTOR_BYTES;
    *next++ = arg->kind | (uint64_t)(arg->strides != NULL) << 8 | (uint64_t)(arg->address == 0) << 9 |
              (uint64_t)(uint32_t)arg->rank << 32;
    *next++ = is_memory ? arg->address & (alignment - 1) : (uint64_t)arg->integer;
    if (arg->kind != GIVEN_TENSOR || arg->rank != param->rank)
        return next;
    *next++ = arg->type.scalar | (uint64_t)arg->type.lanes << 32;
    for (int axis = 0; axis < arg->rank; axis++) {
        *next++ = (uint64_t)arg->shape[axis];
        if (arg->strides)
            *next++ = (uint64_t)arg->strides[axis];
    }
    return next;
}

static Key describe_call(Ctx *cx, Binding *binding, const RecentCalls *recent)
{
    const Plan *plan = binding->plan;
    uint64_t *words = binding_alloc(cx, binding, recent->longest_key, sizeof(uint64_t)), *next = words;
    *next++ = binding->prepared != NULL;
    for (int i = 0; i < plan->params.count; i++)
        next = describe_argument(next, &plan->params.at[i], &binding->args[i]);
    for (int i = 0; i < plan->symbols.count; i++) {
        if (binding->sources[i]) {
            *next++ = (uint64_t)i;
            *next++ = (uint64_t)binding->symbols[i];
        }
    }
    return (Key){words, (int)(next - words)};
}

static Slot *slot_of(RecentCalls *recent, Key key)
{
    uint64_t sum = 0;
    for (int i = 0; i < key.length; i++)
        sum = (sum << 7 | sum >> 57) + key.words[i];
    return (Slot *)(recent->slots + hash_to_bits(sum, SLOT_BITS) * recent->slot_words);
}

typedef struct {
    char *next;
    bool is_recalling;
} Mover;

static inline void move(Mover *mover, void *part, size_t bytes)
{
    memcpy(mover->is_recalling ? part : mover->next, mover->is_recalling ? mover->next : part, bytes);
    mover->next += bytes;
}

static inline void move_outcome(const RecentCalls *recent, Slot *slot, PlanRun *run, bool is_recalling)
{
    Binding *binding = run->binding;
    const Plan *plan = binding->plan;
    Mover mover = {(char *)(slot->words + recent->longest_key), is_recalling};
    move(&mover, &run->outline, sizeof run->outline);
    move(&mover, binding->symbols, (size_t)plan->symbols.count * sizeof(int64_t));
    for (int i = 0; i < plan->params.count; i++)
        move(&mover, &binding->args[i].use, sizeof(BufferUse));
    move(&mover, run->places, (size_t)plan->workspaces.count * sizeof(WorkspacePlace));
    if (run->outline.launch_count <= REMEMBERED_LAUNCHES)
        move(&mover, run->launches, (size_t)run->outline.launch_count * sizeof(Launch));
}

static bool recall(const RecentCalls *recent, Slot *slot, Key key, PlanRun *run)
{
    if (!try_to_take(&slot->is_busy))
        return false;
    bool is_same =
        slot->key_length == key.length && memcmp(slot->words, key.words, (size_t)key.length * sizeof(uint64_t)) == 0;
    if (is_same)
        move_outcome(recent, slot, run, true);
    let_go(&slot->is_busy);
    return is_same;
}

static void remember(const RecentCalls *recent, Slot *slot, Key key, PlanRun *run)
{
    if (!try_to_take(&slot->is_busy))
        return;
    slot->key_length = key.length;
    memcpy(slot->words, key.words, (size_t)key.length * sizeof(uint64_t));
    move_outcome(recent, slot, run, false);
    let_go(&slot->is_busy);
}

void prepare_call(Ctx *cx, PlanRun *run, Binding *binding, Device *device, RecentCalls *recent)
{
    Key key = describe_call(cx, binding, recent);
    Slot *slot = slot_of(recent, key);
    begin_run(cx, run, binding, device);
    if (recall(recent, slot, key, run)) {
        binding->is_complete = true;
        check_overlaps(cx, binding);
    } else {
        bind_call(cx, binding);
        work_out_run(cx, run);
        remember(recent, slot, key, run);
    }
    check_given_workspace(cx, binding, run->outline.workspace_bytes);
}
