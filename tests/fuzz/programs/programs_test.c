/* Random programs on the simulator against the evaluator. docs/development.md says how to run many. */
#include "generate.h"
#include "judge.h"
#include "shrink.h"

#include "../../passes/lower/harness.h"

#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { BATCHES = 6, PROGRAMS = 120, CPU_SECONDS = 180, SHRINKING_ATTEMPTS = 600, SEARCHED_PROGRAMS = 3000 };

static const char *const outcome_names[OUTCOME_COUNT] = {"passed",       "refused", "unjudged", "invalid", "wrong",
                                                         "not compiled", "not run", "crashed",  "hung"};
static const char *const trait_names[TRAIT_COUNT] = {
#define X(id, name) name,
    TRAITS(X)
#undef X
};

/* Each program runs in a process of its own, which leaves this behind even if it crashes. */
typedef struct {
    Dice dice;
    const char *saved_as;   /* may be NULL */
    uint32_t needed_traits; /* unless this is 0, a program with none of them is not judged */
    Tape rolls;
    uint32_t traits;
    Judgement judgement;
} Attempt;

static void save(Ctx *cx, const Case *c, const char *path)
{
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file) {
        fputs(case_text(cx, c), file);
        fclose(file);
    }
}

static void generate_and_judge(Ctx *cx, void *data)
{
    Attempt *attempt = data;
    Case c = generate_case(cx, &attempt->dice, &attempt->traits);
    if (attempt->needed_traits && !(attempt->traits & attempt->needed_traits)) {
        attempt->judgement.outcome = UNJUDGED;
        return;
    }
    save(cx, &c, attempt->saved_as);
    if (!c.trace && roll(&attempt->dice, 2))
        c.choice = pick_choice(cx, &c, &attempt->dice);
    attempt->judgement = judge_case(cx, &c);
    save(cx, &c, attempt->saved_as);
}

static const Attempt *attempt_with(Dice dice, const char *saved_as, uint32_t needed_traits)
{
    static Attempt *attempt;
    if (!attempt)
        attempt = mmap(NULL, sizeof *attempt, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    ck_assert(attempt != MAP_FAILED);
    *attempt = (Attempt){dice, saved_as, needed_traits, .judgement.outcome = CRASHED};
    attempt->dice.record = &attempt->rolls;
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){CPU_SECONDS, CPU_SECONDS + 1});
        Ctx cx = {0};
        if (!protect(&cx, generate_and_judge, attempt))
            snprintf(attempt->judgement.cause, sizeof attempt->judgement.cause, "%s", cx.error);
        _exit(0);
    }
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGXCPU)
        attempt->judgement.outcome = HUNG;
    return attempt;
}

static bool fails_alike(const Tape *tape, Tape *used, void *outcome)
{
    const Attempt *attempt = attempt_with((Dice){.replay = tape}, NULL, 0);
    *used = attempt->rolls;
    return attempt->judgement.outcome == *(Outcome *)outcome;
}

static void save_shrunk(const Attempt *attempt, uint64_t number)
{
    static Tape tape;
    tape = attempt->rolls;
    Outcome outcome = attempt->judgement.outcome;
    shrink(&tape, outcome == HUNG ? 0 : test_setting("TIRC_SHRINK", SHRINKING_ATTEMPTS), fails_alike, &outcome);
    Phrase path = phrase("%s/fault-%d-%d.case", BUILD_DIR, (int)(number >> 32), (int)(number & INT32_MAX));
    attempt = attempt_with((Dice){.replay = &tape}, path.text, 0);
    printf("%s: %s: %s\n", path.text, outcome_names[outcome], attempt->judgement.cause);
}

typedef struct {
    int outcomes[OUTCOME_COUNT], traits[TRAIT_COUNT], faults;
    int64_t checked, total;
} Tally;

/* A roll adds a constant to the dice's state, so neighbouring numbers give unrelated programs. */
static void try_program(int number, Tally *tally)
{
    Dice dice = dice_for(number);
    const Attempt *attempt = attempt_with(dice, NULL, 0);
    Outcome outcome = attempt->judgement.outcome;
    tally->outcomes[outcome]++;
    tally->checked += attempt->judgement.checked;
    tally->total += attempt->judgement.total;
    for (int i = 0; i < TRAIT_COUNT; i++)
        tally->traits[i] += outcome == PASSED && attempt->traits >> i & 1;
    if (outcome != PASSED && test_setting("TIRC_VERBOSE", 0))
        printf("%d: %s: %s\n", number, outcome_names[outcome], attempt->judgement.cause);
    tally->faults += outcome >= WRONG;
    if (outcome >= WRONG || (outcome != PASSED && test_setting("TIRC_VERBOSE", 0) > 1))
        save_shrunk(attempt, dice.state);
}

static void print_tally(const Tally *tally)
{
    for (int i = 0; i < OUTCOME_COUNT; i++)
        printf("%6d %s\n", tally->outcomes[i], outcome_names[i]);
    for (int i = 0; i < TRAIT_COUNT; i++)
        printf("%6d passed with: %s\n", tally->traits[i], trait_names[i]);
    printf("%lld of %lld output elements were checked\n", (long long)tally->checked, (long long)tally->total);
    fflush(stdout);
}

TEST_EACH(random_programs_give_the_serial_result, BATCHES)
{
    int count = episodes(PROGRAMS), first = test_setting("TIRC_FIRST", 0);
    Tally tally = {0};
    for (int i = _i; i < count; i += BATCHES)
        try_program(first + i, &tally);
    if (count > PROGRAMS)
        print_tally(&tally);
    ck_assert_int_eq(tally.faults, 0);
    ck_assert_int_le(tally.outcomes[INVALID], 1 + count / BATCHES / 20);
}

TEST(each_known_kind_of_fault_is_reached)
{
    uint32_t missing = (1U << TRAIT_COUNT) - 1;
    for (int i = 0; missing && i < SEARCHED_PROGRAMS; i++) {
        const Attempt *attempt = attempt_with(dice_for(PROGRAMS + i), NULL, missing);
        ck_assert_msg(attempt->judgement.outcome < WRONG, "program %d: %s", PROGRAMS + i, attempt->judgement.cause);
        if (attempt->judgement.outcome == PASSED)
            missing &= ~attempt->traits;
    }
    ck_assert_msg(!missing, "no program passed with: %s", trait_names[missing ? __builtin_ctz(missing) : 0]);
}

static glob_t shrunk_cases(void)
{
    static glob_t found;
    if (!found.gl_pathc)
        glob(getenv("TIRC_CASE") ? getenv("TIRC_CASE") : SOURCE_DIR "/tests/fuzz/programs/shrunk/*.case", 0, NULL,
             &found);
    return found;
}

static void judge_file(Ctx *cx, void *path)
{
    char *text = read_text(path);
    defer(cx, free, text);
    Case c = parse_case(cx, text);
    Judgement judgement = judge_case(cx, &c);
    if (c.refusal ? !strstr(judgement.cause, c.refusal) : judgement.outcome != PASSED)
        fail(cx, NO_LOC, "%s: %s", outcome_names[judgement.outcome], judgement.cause);
}

TEST_EACH(shrunk_cases_give_their_values, shrunk_cases().gl_pathc)
{
    Ctx cx = {0};
    char *path = shrunk_cases().gl_pathv[_i];
    ck_assert_msg(protect(&cx, judge_file, path), "%s: %s", path, cx.error);
    ctx_release(&cx);
}
