#include "runtime/workspace.h"

#include "base/integer.h"
#include "runtime/bind_overlap.h"

#include <inttypes.h>

static bool is_param(Ctx *cx, const Binding *binding, const PlanWorkspace *workspace)
{
    return workspace->is_param && formula_in_call(cx, binding, workspace->is_param);
}

int64_t workspace_bytes(Ctx *cx, const Binding *binding, int workspace)
{
    const PlanWorkspace *planned = &binding->plan->workspaces.at[workspace];
    return is_param(cx, binding, planned) ? 0 : max_i64(formula_in_call(cx, binding, planned->bytes), 0);
}

/* Returns its offset. */
static int64_t reserve(Ctx *cx, WorkspaceLayout *layout, int64_t bytes)
{
    int64_t offset = layout->bytes;
    if (bytes > INT64_MAX - WORKSPACE_ALIGNMENT - offset)
        fail(cx, NO_LOC, "with these sizes, the workspace is too large");
    layout->bytes += round_up(bytes, WORKSPACE_ALIGNMENT);
    return offset;
}

static void place_workspaces(Ctx *cx, Binding *binding, WorkspaceLayout *layout)
{
    const PlanWorkspace *planned = binding->plan->workspaces.at;
    int count = binding->plan->workspaces.count;
    layout->places = binding_alloc(cx, binding, count, sizeof(WorkspacePlace));
    int64_t *slots = binding_alloc(cx, binding, count, sizeof(int64_t)); /* their sizes, then their offsets */
    for (int i = 0; i < count; i++) {
        if (planned[i].slot < 0 || planned[i].slot >= count)
            fail(cx, NO_LOC, "the workspace %s has slot %d of %d", planned[i].name, planned[i].slot, count);
        WorkspacePlace *place = &layout->places[i];
        place->stand_in = is_param(cx, binding, &planned[i]) ? &binding->args[planned[i].param] : NULL;
        place->bytes = workspace_bytes(cx, binding, i);
        slots[planned[i].slot] = max_i64(slots[planned[i].slot], place->bytes);
    }
    for (int slot = 0; slot < count; slot++)
        slots[slot] = reserve(cx, layout, slots[slot]);
    for (int i = 0; i < count; i++)
        layout->places[i].offset = slots[planned[i].slot];
}

WorkspaceLayout lay_out_workspace(Ctx *cx, Binding *binding)
{
    const Plan *plan = binding->plan;
    WorkspaceLayout layout = {0};
    if (plan->workspaces.count)
        place_workspaces(cx, binding, &layout);
    for (int i = 0; i < plan->params.count; i++) {
        if (!binding->args[i].is_copied)
            continue;
        if (!layout.copy_offsets)
            layout.copy_offsets = binding_alloc(cx, binding, plan->params.count, sizeof(int64_t));
        layout.copy_offsets[i] = reserve(cx, &layout, binding->args[i].bytes);
    }
    return layout;
}

int64_t total_workspace_bytes(Ctx *cx, Binding *binding)
{
    return lay_out_workspace(cx, binding).bytes;
}

void check_given_workspace(Ctx *cx, const Binding *binding, int64_t needed)
{
    Argument used = {.address = binding->workspace, .bytes = needed};
    if (!used.address || !needed)
        return;
    if (binding->workspace_bytes < (uint64_t)needed)
        fail(cx, NO_LOC, "the workspace must have %" PRId64 " bytes for this call, but has %" PRIu64, needed,
             binding->workspace_bytes);
    if (used.address % WORKSPACE_ALIGNMENT)
        fail(cx, NO_LOC, "the workspace must be aligned to %d bytes, but is at 0x%" PRIx64, WORKSPACE_ALIGNMENT,
             used.address);
    for (int i = 0; i < binding->plan->params.count; i++) {
        const PlanParam *param = &binding->plan->params.at[i];
        if (spans_intersect(&used, &binding->args[i]))
            fail(cx, param->loc, "the workspace must not overlap %s", param->name);
    }
}
