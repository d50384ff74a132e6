/* tirc_tune: contenders are compiled in waves, and each is checked, then timed against the best so far. */
#include "api/arguments.h"
#include "api/choices.h"
#include "api/devices.h"
#include "api/entry.h"
#include "api/evaluate.h"
#include "api/tune/rig.h"
#include "api/tune/search.h"
#include "base/host.h"
#include "base/integer.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_SECONDS = 10, MAX_JOBS = 16 };

/* Of the best time: what a contender must beat for a closer look, and then to take its place. */
#define NEAR_RATIO 1.15
#define WINNING_RATIO 0.985

typedef struct {
    tirc_module *module;
    const tirc_device *device;
    const tirc_call *call;
    const tirc_tune_options *given;
    char **json;

    tirc_tune_options options;
    Binding sizes;
    json_t *report;
    Search search;
    Rig *rig;
    RecordKey key; /* without a path if nothing is stored */
    Record record; /* its constants and sizes */
    Map likely_call;
    double start;
    bool is_stopped;
    Contender *untuned; /* what a compilation without records gives */
    Contender *best;    /* what the search goes on from; its `seconds` are 0 until one has passed */
} Tuner;

static bool has_passed(const Contender *contender)
{
    return contender->seconds > 0;
}

/* Recipes ---------------------------------------------------------------------------------------------------------- */

static json_t *sizes_json(Ctx *cx, const Binding *sizes)
{
    json_t *json = keep_json(cx, json_object());
    for (int i = 0; i < sizes->plan->symbols.count; i++) {
        PlanSymbol symbol = sizes->plan->symbols.at[i];
        if (symbol.kind == SYMBOL_GIVEN && sizes->sources[i] && is_integer(symbol.type))
            set_member(cx, json, symbol.name, json_integer(sizes->symbols[i]));
    }
    return json;
}

/* `choices` may be NULL. The user's own come last, and so prevail. */
static Recipe first_recipe(Ctx *cx, const Tuner *tuner, const char *label, json_t *choices, bool knows_sizes)
{
    const tirc_module *module = tuner->module;
    Recipe recipe = {.label = label, .trace = module->trace ? print_trace(cx, module->trace) : NULL};
    add_picks(cx, &recipe.preferences.picks, choices);
    EACH (pick, module->choices)
        PUSH(cx, &recipe.preferences.picks, *pick);
    if (knows_sizes)
        PUSH(cx, &recipe.preferences.likely_calls, tuner->likely_call);
    return recipe;
}

static void add_recorded(Ctx *cx, const Tuner *tuner, Recipes *recipes)
{
    const char *problem = NULL;
    Records records = tuner->key.path ? read_records(cx, &tuner->key, &problem) : (Records){0};
    EACH (record, records) {
        if (json_equal(record->constants, tuner->record.constants) && json_equal(record->sizes, tuner->record.sizes)) {
            Recipe recipe = first_recipe(cx, tuner, "the record", record->choices, true);
            recipe.trace = tuner->module->trace ? searchable_trace(cx, tuner->module, record->trace) : NULL;
            if (recipe.trace || !tuner->module->trace)
                PUSH(cx, recipes, recipe);
            return;
        }
    }
}

/* Results ---------------------------------------------------------------------------------------------------------- */

static json_t *choices_json(Ctx *cx, const Tuner *tuner, const Contender *contender)
{
    json_t *choices = keep_json(cx, json_object());
    Decisions decisions = decisions_for_call(cx, contender, &tuner->sizes);
    EACH (decision, decisions)
        set_member(cx, choices, decision->name, json_string(decision->candidates.at[decision->taken].settings));
    return choices;
}

/* Knowing the sizes may make the model do worse, and then there is nothing to keep. */
static const Contender *winner(const Tuner *tuner)
{
    const Contender *untuned = tuner->untuned, *best = tuner->best;
    return has_passed(untuned) && (!has_passed(best) || untuned->seconds < best->seconds) ? untuned : best;
}

/* Only the final comparison with the untuned kernels can remove a record. */
static void store_best(Ctx *cx, const Tuner *tuner, bool is_final)
{
    if (!tuner->key.path || !has_passed(tuner->best) || (winner(tuner) != tuner->best && !is_final))
        return;
    Record record = tuner->record;
    record.choices = choices_json(cx, tuner, tuner->best);
    record.trace = tuner->best->recipe.trace;
    record.seconds = winner(tuner) == tuner->best ? tuner->best->seconds : 0;
    record.untuned_seconds = tuner->untuned->seconds;
    blame(cx, TIRC_ERROR_RECORDS);
    write_record(cx, &tuner->key, &record);
    blame(cx, TIRC_ERROR_DEVICE);
}

static json_t *seconds_json(double seconds)
{
    return seconds > 0 && isfinite(seconds) ? json_real(seconds) : json_null();
}

static void report_trial(Ctx *cx, const Tuner *tuner, const Contender *contender, const char *verdict, const char *why)
{
    append(cx, json_object_get(tuner->report, "trials"),
           json_pack("{ss ss so so so*}", "candidate", contender->recipe.label, "verdict", verdict, "predicted_seconds",
                     seconds_json(contender->recipe.predicted), "seconds", seconds_json(contender->seconds), "reason",
                     why ? json_string(why) : NULL));
}

static void tell_progress(Ctx *cx, Tuner *tuner)
{
    tirc_tune_progress progress = {.tried = json_array_size(json_object_get(tuner->report, "trials")),
                                   .untried = (size_t)untried_count(cx, &tuner->search, tuner->best),
                                   .elapsed_seconds = monotonic_seconds() - tuner->start,
                                   .untuned_seconds = tuner->untuned->seconds,
                                   .best_seconds = winner(tuner)->seconds};
    if (tuner->options.progress && !tuner->options.progress(tuner->options.progress_data, &progress))
        tuner->is_stopped = true;
}

/* The contest ------------------------------------------------------------------------------------------------------ */

typedef struct {
    Tuner *tuner;
    Contender *contender;
} Trial;

static void check_and_time(Ctx *cx, void *data)
{
    Tuner *tuner = ((Trial *)data)->tuner;
    Contender *contender = ((Trial *)data)->contender, *best = tuner->best;
    const char *fault = find_fault(cx, tuner->rig, contender);
    if (!fault)
        time_roughly(cx, tuner->rig, contender);
    if (!fault && contender != best && has_passed(best) && contender->seconds < NEAR_RATIO * best->seconds)
        time_in_turns(cx, tuner->rig, (Contender *[]){best, contender});
    report_trial(cx, tuner, contender, fault ? "wrong" : "timed", fault);
}

static void await_device(Ctx *cx, void *device)
{
    ((Device *)device)->ops->synchronize(cx, device, NULL);
}

/* A launch that is refused costs only its contender, but after a kernel's fault a GPU takes no more work. */
static void run_trial(Ctx *cx, Tuner *tuner, Contender *contender)
{
    if (!contender->loaded) {
        report_trial(cx, tuner, contender, "refused", contender->cx.error);
        return;
    }
    if (protect(cx, check_and_time, &(Trial){tuner, contender}))
        return;
    if (declined_to_judge(cx))
        fail_again(cx);
    const char *cause = format_text(cx, "%s", cx->error);
    if (!protect(cx, await_device, tuner->device->device))
        fail(cx, NO_LOC, "the device failed while it ran `%s`: %s", contender->recipe.label, cause);
    contender->seconds = 0;
    report_trial(cx, tuner, contender, "failed", cause);
}

static void discard(const Tuner *tuner, const Contender *contender)
{
    if (contender != tuner->untuned && contender != tuner->best)
        cleanup_now(contender->release);
}

/* Gives whether it has taken the lead. */
static bool try_contender(Ctx *cx, Tuner *tuner, Contender *contender)
{
    run_trial(cx, tuner, contender);
    Contender *former = tuner->best;
    bool leads = contender != tuner->untuned && has_passed(contender) &&
                 (!has_passed(former) || contender->seconds < WINNING_RATIO * former->seconds);
    if (leads) {
        tuner->best = contender;
        note_tried(cx, &tuner->search, contender);
    }
    discard(tuner, leads ? former : contender);
    return leads;
}

static Contender **build_wave(Ctx *cx, const Tuner *tuner, Recipes recipes)
{
    Contender **wave = NEW_ARRAY(cx, Contender *, recipes.count);
    for (int i = 0; i < recipes.count; i++)
        wave[i] = new_contender(cx, tuner->module, tuner->device->device, recipes.at[i]);
    build_contenders(cx, wave, recipes.count);
    return wave;
}

/* These are tried whatever the time, so that a short run never replaces a record with something worse. */
static void hold_first_wave(Ctx *cx, Tuner *tuner)
{
    Recipes recipes = {0};
    PUSH(cx, &recipes, first_recipe(cx, tuner, "untuned", NULL, false));
    if (!tuner->module->trace && tuner->likely_call.entries.count)
        PUSH(cx, &recipes, first_recipe(cx, tuner, "planned for these sizes", NULL, true));
    int leader = recipes.count - 1;
    add_recorded(cx, tuner, &recipes);
    Contender **wave = build_wave(cx, tuner, recipes);
    tuner->untuned = wave[0];
    tuner->best = wave[leader];
    note_tried(cx, &tuner->search, tuner->best);
    for (int i = 0; i < recipes.count; i++)
        try_contender(cx, tuner, wave[i]);
    store_best(cx, tuner, false);
    tell_progress(cx, tuner);
}

static bool may_go_on(const Tuner *tuner)
{
    return !tuner->is_stopped && monotonic_seconds() < tuner->search.deadline;
}

/* Gives whether every candidate was tried. */
static bool hold_further_waves(Ctx *cx, Tuner *tuner)
{
    while (may_go_on(tuner)) {
        Recipes recipes = propose(cx, &tuner->search, tuner->best, tuner->options.jobs);
        if (!recipes.count)
            return may_go_on(tuner);
        Contender **wave = build_wave(cx, tuner, recipes);
        for (int i = 0; i < recipes.count; i++) {
            if (i > 0 && !may_go_on(tuner))
                return false;
            if (try_contender(cx, tuner, wave[i]))
                store_best(cx, tuner, false);
            tell_progress(cx, tuner);
        }
    }
    return false;
}

static void conclude(Ctx *cx, Tuner *tuner, bool is_complete)
{
    if (tuner->best != tuner->untuned && has_passed(tuner->best) && has_passed(tuner->untuned))
        time_in_turns(cx, tuner->rig, (Contender *[]){tuner->untuned, tuner->best});
    store_best(cx, tuner, true);
    const Contender *best = winner(tuner);
    if (!has_passed(best)) {
        const json_t *first = json_array_get(json_object_get(tuner->report, "trials"), 0);
        fail(cx, NO_LOC, "no candidate gave the right results; the first: %s",
             json_string_value(json_object_get(first, "reason")));
    }
    set_member(cx, tuner->report, "best",
               json_pack("{so sO ss*}", "seconds", seconds_json(best->seconds), "choices",
                         choices_json(cx, tuner, best), "trace", best->recipe.trace));
    set_member(cx, tuner->report, "untuned_seconds", seconds_json(tuner->untuned->seconds));
    set_member(cx, tuner->report, "is_complete", json_boolean(is_complete));
    if (tuner->key.path && best == tuner->best)
        set_member(cx, tuner->report, "records", json_string(tuner->key.path));
}

static void hold_contest(Ctx *cx, Tuner *tuner)
{
    tirc_module *module = tuner->module;
    blame(cx, TIRC_ERROR_DEVICE);
    require_runs(cx, tuner->device->device, module->target);
    tuner->key = record_key(cx, module, chip_name(cx, tuner->device));
    set_member(cx, tuner->report, "chip", json_string(tuner->key.chip));
    blame(cx, TIRC_ERROR_RECORDS);
    if (tuner->key.path)
        require_writable_records(cx, tuner->key.path);
    tuner->rig = set_up_rig(cx, module, tuner->device, tuner->call, &tuner->sizes);
    /* However long the reference took, half of the time is left for the search. */
    double seconds = tuner->options.seconds;
    tuner->search =
        (Search){module, &tuner->sizes, .deadline = fmax(tuner->start + seconds, monotonic_seconds() + seconds / 2)};
    if (!module->lowered.plan && !module->driver_plan)
        module->tuned.is_settled = false;
    hold_first_wave(cx, tuner);
    conclude(cx, tuner, hold_further_waves(cx, tuner));
}

/* The request ------------------------------------------------------------------------------------------------------ */

static void read_options(Ctx *cx, Tuner *tuner)
{
    tirc_tune_options *options = &tuner->options;
    read_tagged(cx, options, sizeof *options, tuner->given, "tirc_tune_options");
    if (!(options->seconds >= 0) || options->jobs < 0)
        fail(cx, NO_LOC, "`seconds` and `jobs` must not be negative");
    if (!options->jobs)
        options->jobs = usable_cores();
    options->jobs = (int)min_i64(options->jobs, MAX_JOBS);
    options->seconds = options->seconds > 0 ? options->seconds : DEFAULT_SECONDS;
}

/* Gives whether there is anything to try. A trace's own decisions need not be ones that compile. */
static bool list_candidates(Ctx *cx, Tuner *tuner)
{
    const tirc_module *module = tuner->module;
    Recipe recipe = first_recipe(cx, tuner, "", NULL, true);
    Texts steps = recipe.trace ? sampling_steps(cx, recipe.trace) : (Texts){0};
    json_t *samples = set_member(cx, tuner->report, "samples", json_array());
    EACH (step, steps) {
        const char *line = *step + strspn(*step, " ");
        append(cx, samples, json_stringn(line, strcspn(line, "\n")));
    }
    Contender *model = new_contender(cx, module, NULL, recipe);
    build_contenders(cx, &model, 1);
    blame(cx, TIRC_ERROR_SOURCE);
    if (!model->lowered.plan && !steps.count)
        fail(cx, model->cx.error_loc, "%s", model->cx.error);
    blame(cx, TIRC_ERROR_ARGUMENT);
    require_known(cx, module->choices, model->lowered.decisions);
    Decisions decisions = decisions_for_call(cx, model, &tuner->sizes);
    add_decisions(cx, tuner->report, decisions);
    cleanup_now(model->release);
    return steps.count || decisions.count;
}

static void tune(Ctx *cx, void *data)
{
    Tuner *tuner = data;
    tuner->start = monotonic_seconds();
    REQUIRE(cx, tuner, json);
    *tuner->json = NULL;
    read_options(cx, tuner);
    tirc_module *module = use_module(cx, tuner->module);
    require_compiled(cx, module, "function to tune");
    bind_partial_call(cx, &tuner->sizes, module_signature(cx, module), tuner->call);
    inherit_exprs(cx, &module->cx);
    tuner->record = (Record){.constants = constants_json(cx, module), .sizes = sizes_json(cx, &tuner->sizes)};
    tuner->likely_call = likely_call(cx, module, tuner->record.sizes);
    tuner->report = keep_json(cx, json_pack("{ss ss sO s[]}", "function", module->info.name, "target",
                                            module->target->name, "sizes", tuner->record.sizes, "trials"));
    if (list_candidates(cx, tuner) && tuner->device && tuner->device->device->ops->time)
        hold_contest(cx, tuner);
    *tuner->json = export_json(cx, tuner->report);
}

static void tune_or_decline(Ctx *cx, void *data)
{
    run_evaluation(cx, tune, data);
}

tirc_status tirc_tune(tirc_module *module, tirc_device *device, const tirc_call *call, const tirc_tune_options *options,
                      char **json, tirc_error *error)
{
    return enter(tune_or_decline, &(Tuner){module, device, call, options, .json = json}, error);
}
