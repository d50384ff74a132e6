/* Questions about a call that is not made. */
#include "api/arguments.h"
#include "api/choices.h"
#include "api/entry.h"
#include "api/json.h"
#include "api/module.h"
#include "runtime/run.h"

#include <string.h>

/* A kernel's launches of one size share an entry. */
typedef struct {
    Launch launch;
    json_t *count;
} KernelEntry;

typedef struct {
    const Binding *binding;
    json_t *kernels;
    KernelEntry *latest; /* for each kernel */
} Explainer;

static bool same_size(const Launch *a, const Launch *b)
{
    return memcmp(a->grid, b->grid, sizeof a->grid) == 0 && memcmp(a->block, b->block, sizeof a->block) == 0 &&
           a->shared_bytes == b->shared_bytes;
}

/* A number, or the formula's text if the call leaves it open. */
static json_t *formula_json(Ctx *cx, const Binding *binding, const Formula *formula)
{
    return is_known_in_call(binding, formula) ? json_integer(formula_in_call(cx, binding, formula))
                                              : json_string(formula_text(cx, binding->plan, formula));
}

static bool is_truth(const Formula *formula)
{
    if (formula->op == FORMULA_MUL || formula->op == FORMULA_MAX)
        return is_truth(formula->left) && is_truth(formula->right);
    if (formula->op == FORMULA_SUB)
        return formula->left->op == FORMULA_CONSTANT && formula->left->value == 1 && is_truth(formula->right);
    return formula->op == FORMULA_LESS || formula->op == FORMULA_EQUAL;
}

/* Formulas do logic by arithmetic on 0 and 1. */
static const char *guard_text(Ctx *cx, const Plan *plan, const Formula *guard)
{
    if (!is_truth(guard) || guard->op == FORMULA_LESS || guard->op == FORMULA_EQUAL)
        return formula_text(cx, plan, guard);
    if (guard->op == FORMULA_SUB)
        return guard->right->op == FORMULA_SUB ? guard_text(cx, plan, guard->right->right)
                                               : format_text(cx, "not (%s)", guard_text(cx, plan, guard->right));
    const char *left = guard_text(cx, plan, guard->left), *right = guard_text(cx, plan, guard->right);
    return guard->op == FORMULA_MUL ? format_text(cx, "%s and %s", left, right)
                                    : format_text(cx, "(%s or %s)", left, right);
}

static json_t *extents_json(const uint32_t extents[3])
{
    return json_pack("[III]", (json_int_t)extents[0], (json_int_t)extents[1], (json_int_t)extents[2]);
}

static json_t *add_kernel_entry(Ctx *cx, const Explainer *explainer, int index)
{
    const Binding *binding = explainer->binding;
    const PlanKernel *kernel = &binding->plan->kernels.at[index];
    json_t *entry = append(cx, explainer->kernels,
                           json_pack("{ss si s[] s[] s[]}", "name", kernel->name, "line", kernel->loc.line, "notes",
                                     "shared", "instructions"));
    EACH (note, kernel->notes)
        append(cx, json_object_get(entry, "notes"), json_pack("{ss ss}", "key", note->key, "text", note->text));
    EACH (shared, kernel->shared) {
        json_t *buffer = append(cx, json_object_get(entry, "shared"), json_pack("{ss}", "name", shared->name));
        set_member(cx, buffer, "offset", formula_json(cx, binding, shared->offset));
        set_member(cx, buffer, "bytes", formula_json(cx, binding, shared->bytes));
    }
    EACH (instruction, kernel->instructions)
        append(cx, json_object_get(entry, "instructions"), json_string(*instruction));
    return entry;
}

static void explain_launch(Ctx *cx, Launch *launch, void *data)
{
    const Explainer *explainer = data;
    KernelEntry *latest = &explainer->latest[launch->kernel];
    if (latest->count && same_size(&latest->launch, launch)) {
        json_integer_set(latest->count, json_integer_value(latest->count) + 1);
        return;
    }
    json_t *entry = add_kernel_entry(cx, explainer, launch->kernel);
    *latest = (KernelEntry){*launch, set_member(cx, entry, "launches", json_integer(1))};
    set_member(cx, entry, "grid", extents_json(launch->grid));
    set_member(cx, entry, "block", extents_json(launch->block));
    set_member(cx, entry, "shared_bytes", json_integer(launch->shared_bytes));
}

static void set_formulas(Ctx *cx, const Binding *binding, json_t *entry, const char *key,
                         const Formula *const extents[3])
{
    json_t *list = set_member(cx, entry, key, json_array());
    for (int axis = 0; axis < 3; axis++)
        append(cx, list, formula_json(cx, binding, extents[axis]));
}

/* `around` is NULL, or the open guards of the loops that the steps are in. */
static void explain_open_steps(Ctx *cx, const Explainer *explainer, PlanSteps steps, const char *around)
{
    const Binding *binding = explainer->binding;
    EACH (step, steps) {
        const char *when = around;
        if (step->guard && !is_known_in_call(binding, step->guard)) {
            const char *guard = guard_text(cx, binding->plan, step->guard);
            when = around ? format_text(cx, "(%s) and (%s)", around, guard) : guard;
        } else if (step->guard && !formula_in_call(cx, binding, step->guard)) {
            continue;
        }
        if (step->kind == PLAN_LOOP) {
            explain_open_steps(cx, explainer, step->body, when);
            continue;
        }
        json_t *entry = add_kernel_entry(cx, explainer, step->kernel);
        set_formulas(cx, binding, entry, "grid", step->grid);
        set_formulas(cx, binding, entry, "block", step->block);
        set_member(cx, entry, "shared_bytes", formula_json(cx, binding, step->shared_bytes));
        if (when)
            set_member(cx, entry, "when", json_string(when));
    }
}

static bool are_steps_known(const Binding *binding, PlanSteps steps)
{
    bool is_known = true;
    EACH (step, steps) {
        is_known &= !step->guard || is_known_in_call(binding, step->guard);
        if (step->kind == PLAN_LOOP) {
            is_known &= is_known_in_call(binding, step->trips) && are_steps_known(binding, step->body);
            continue;
        }
        is_known &= is_known_in_call(binding, step->shared_bytes);
        for (int axis = 0; axis < 3; axis++)
            is_known &= is_known_in_call(binding, step->grid[axis]) && is_known_in_call(binding, step->block[axis]);
    }
    return is_known;
}

static bool is_plan_known(const Binding *binding)
{
    EACH (workspace, binding->plan->workspaces)
        if (!is_known_in_call(binding, workspace->bytes) ||
            (workspace->is_param && !is_known_in_call(binding, workspace->is_param)))
            return false;
    return are_steps_known(binding, binding->plan->steps);
}

static void explain_workspaces(Ctx *cx, Binding *binding, bool is_known, json_t *root)
{
    const Plan *plan = binding->plan;
    json_t *list = set_member(cx, root, "workspaces", json_array());
    for (int i = 0; i < plan->workspaces.count; i++)
        set_member(cx, append(cx, list, json_pack("{ss}", "name", plan->workspaces.at[i].name)), "bytes",
                   is_known ? json_integer(workspace_bytes(cx, binding, i))
                            : formula_json(cx, binding, plan->workspaces.at[i].bytes));
    bool has_total = is_known || !plan->workspaces.count;
    set_member(cx, root, "workspace_bytes", has_total ? json_integer(total_workspace_bytes(cx, binding)) : json_null());
}

static json_t *explanation(Ctx *cx, const tirc_module *module, Binding *binding)
{
    const Plan *plan = binding->plan;
    json_t *root = keep_json(cx, json_pack("{ss ss sb s[] s[]}", "function", plan->name, "target", plan->target->name,
                                           "scheduled", module->info.is_scheduled, "open_sizes", "kernels"));
    bool is_known = is_plan_known(binding);
    Explainer explainer = {binding, json_object_get(root, "kernels"), NEW_ARRAY(cx, KernelEntry, plan->kernels.count)};
    if (is_known)
        visit_launches(cx, binding, explain_launch, &explainer);
    else
        explain_open_steps(cx, &explainer, plan->steps, NULL);
    for (int i = 0; !is_known && i < plan->symbols.count; i++) {
        PlanSymbol symbol = plan->symbols.at[i];
        if (symbol.kind == SYMBOL_GIVEN && !binding->sources[i] && is_integer(symbol.type))
            append(cx, json_object_get(root, "open_sizes"), json_string(symbol.name));
    }
    explain_workspaces(cx, binding, is_known, root);
    if (module->tuned.record_count || module->tuned.problem)
        set_member(cx, root, "records",
                   json_pack("{so* si so*}", "file", json_string(module->records_path), "followed",
                             module->tuned.record_count, "problem", json_string(module->tuned.problem)));
    inherit_exprs(cx, &module->cx);
    add_decisions(cx, root, decisions_that_matter(cx, &module->cx, module->lowered.decisions, binding));
    return root;
}

typedef struct {
    tirc_module *module;
    const tirc_call *call;
    char **json;
} Explain;

static void explain(Ctx *cx, void *data)
{
    const Explain *request = data;
    REQUIRE(cx, request, json);
    *request->json = NULL;
    tirc_module *module = use_module(cx, request->module);
    Binding binding;
    bind_partial_call(cx, &binding, module_lowered(cx, module)->plan, request->call);
    *request->json = export_json(cx, explanation(cx, module, &binding));
}

tirc_status tirc_explain(tirc_module *module, const tirc_call *call, char **json, tirc_error *error)
{
    return enter(explain, &(Explain){module, call, json}, error);
}
