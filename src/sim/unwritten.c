/* Reading memory that nothing has written is an error only if the value is used. So the clusters that did are run again
 * with other values there, and their results are compared. */
#include "base/integer.h"
#include "sim/grid.h"
#include "sim/races.h"

/* Beside the poison, which is NaN: zero, and a large number of either sign in every type. */
static const uint16_t other_patterns[] = {0x0000, 0x7b7b, 0xfb80};

void read_unwritten(Block *block, const Touch *touch, uint64_t offset, size_t bytes)
{
    Cluster *cluster = block->cluster;
    const Guess *guess = block->run->guess;
    uint64_t number = ++cluster->unwritten_reads;
    uint16_t pattern = guess && number <= guess->reads ? guess->pattern : POISON;
    for (uint64_t at = offset; at < offset + bytes; at++)
        touch->memory[at] = (char)(pattern >> (touch->address + at) % 2 * 8);
    if (!guess)
        block->run->suspects[cluster->ordinal] = true;
    else if (number <= guess->reads)
        cluster->last_guess = race_at(block, touch, offset, RACE_WITH_NOTHING);
}

void check_workspace_read(Block *block, const Touch *touch)
{
    const Region *region = touch->region;
    const uint8_t *states = region->states + (touch->address - region->start);
    for (uint64_t offset = 0; offset < touch->bytes; offset++)
        if (!(states[offset] & BYTE_WRITTEN) &&
            !(region->shadow && *owner_at(region->shadow, touch->address + offset) & CELL_WRITTEN))
            read_unwritten(block, touch, offset, 1);
}

static void note_written_granules(const Region *region)
{
    const Shadow *shadow = region->shadow;
    for (size_t granule = 0; find_owned_granule(shadow, &granule); granule++) {
        if (!(shadow->owners[granule] & CELL_WRITTEN))
            continue;
        uint64_t first = granule_address(shadow, granule) - region->start, end = first + (1U << shadow->shift);
        for (uint64_t at = first; at < end && at < region->bytes; at++)
            region->states[at] |= BYTE_WRITTEN;
    }
}

void note_written_workspaces(const Run *run)
{
    bool has_guessed = memchr(run->suspects, true, run->simulated);
    EACH (region, run->regions) {
        if (!region->states || !region->shadow)
            continue;
        if (region->has_unwritten)
            note_written_granules(region);
        for (uint64_t at = 0; has_guessed && at < region->bytes; at++)
            if (region->states[at] & BYTE_ARBITRARY)
                region->states[at] = 0;
    }
}

/* A region as the first run left it. */
typedef struct {
    const Region *region;
    const char *memory;
    Shadow shadow;
} Outcome;

typedef VEC(Outcome) Outcomes;

static Outcomes keep_outcomes(Ctx *cx, const Run *run)
{
    Outcomes outcomes = {0};
    for (int i = 0; i < run->kernel->plan->args.count; i++) {
        const Region *region = &run->regions.at[i];
        if (!region->shadow)
            continue;
        Outcome outcome = {region, ctx_copy(cx, global_memory(region->start), region->bytes, 1), *region->shadow};
        outcome.shadow.owners =
            ctx_copy(cx, (void *)region->shadow->owners, granule_count(region->shadow), sizeof(uint32_t));
        PUSH(cx, &outcomes, outcome);
    }
    return outcomes;
}

/* The ordinal of the cluster that wrote there, or UINT64_MAX. */
static uint64_t writer_at(const Shadow *shadow, uint64_t address)
{
    uint32_t owner = *owner_at(shadow, address);
    return owner & CELL_WRITTEN ? (owner >> CELL_FLAG_BITS) - 1 : UINT64_MAX;
}

static void undo_suspects(const Run *run, Outcomes outcomes)
{
    rewind_memory(run);
    EACH (outcome, outcomes)
        for (uint64_t at = 0, start = outcome->region->start; at < outcome->region->bytes; at++) {
            uint64_t writer = writer_at(&outcome->shadow, start + at);
            if (writer != UINT64_MAX && !run->suspects[writer])
                *global_memory(start + at) = outcome->memory[at];
        }
}

/* How another guess shows: as a fault, or in a byte of a result. */
typedef struct {
    uint64_t cluster;
    const Outcome *outcome;
    uint64_t offset;
} Symptom;

static bool differs(const Outcome *outcome, uint64_t offset)
{
    return *global_memory(outcome->region->start + offset) != outcome->memory[offset];
}

/* Finds by bisection the read whose value brings the symptom about. */
static _Noreturn void blame_a_read(Ctx *cx, Crew *crew, Guess *guess, Symptom symptom)
{
    const Cluster *cluster = crew->workers.at[0];
    Race culprit = {0};
    for (uint64_t harmless = 0, harmful = UINT64_MAX; harmful - harmless > 1;) {
        guess->reads = culprit.region ? harmless + (harmful - harmless) / 2 : UINT64_MAX;
        rewind_memory(crew->run);
        bool shows = run_serially(crew, symptom.cluster, symptom.cluster + 1).happened ||
                     (symptom.outcome && differs(symptom.outcome, symptom.offset));
        if (shows || !culprit.region) {
            harmful = guess->reads < cluster->unwritten_reads ? guess->reads : cluster->unwritten_reads;
            culprit = cluster->last_guess;
        } else {
            harmless = guess->reads;
        }
    }
    Fault fault = {.block = culprit.later.block, .line = culprit.later.access->line, .race = culprit};
    const char *effect = symptom.outcome ? format_text(cx, "byte %llu of %s", (unsigned long long)symptom.offset,
                                                       symptom.outcome->region->name)
                                         : "whether the kernel faults";
    fail_with_fault(cx, crew->run, &fault, format_text(cx, ", and %s depends on it", effect));
}

/* What is arbitrary in a workspace counts as unwritten from now on. */
static void compare(Ctx *cx, Crew *crew, Guess *guess, const Outcome *outcome)
{
    const Region *region = outcome->region;
    if (memcmp(global_memory(region->start), outcome->memory, region->bytes) == 0)
        return;
    for (uint64_t at = 0; at < region->bytes; at++) {
        if (!differs(outcome, at))
            continue;
        uint64_t writer = writer_at(region->shadow, region->start + at);
        if (!region->is_workspace)
            blame_a_read(cx, crew, guess,
                         (Symptom){writer == UINT64_MAX ? writer_at(&outcome->shadow, region->start + at) : writer,
                                   outcome, at});
        if (region->states)
            region->states[at] |= BYTE_ARBITRARY;
    }
}

void check_unwritten_reads(Ctx *cx, Crew *crew)
{
    Run *run = crew->run;
    if (!memchr(run->suspects, true, run->simulated))
        return;
    Outcomes outcomes = keep_outcomes(cx, run);
    Guess *guess = NEW(cx, Guess);
    run->guess = guess;
    for (int i = 0; i < COUNT_OF(other_patterns); i++) {
        *guess = (Guess){other_patterns[i], UINT64_MAX};
        undo_suspects(run, outcomes);
        Fault fault = run_in_parallel(cx, crew, 0, run->simulated);
        if (fault.happened) {
            undo_suspects(run, outcomes);
            fault = run_serially(crew, 0, run->simulated);
        }
        if (fault.happened)
            blame_a_read(cx, crew, guess, (Symptom){.cluster = fault.cluster});
        EACH (outcome, outcomes)
            compare(cx, crew, guess, outcome);
    }
    run->guess = NULL;
    EACH (outcome, outcomes) {
        const Region *region = outcome->region;
        memcpy(global_memory(region->start), outcome->memory, region->bytes);
        memcpy((void *)region->shadow->owners, (void *)outcome->shadow.owners,
               granule_count(region->shadow) * sizeof(uint32_t));
    }
}
