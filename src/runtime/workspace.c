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
static int64_t reserve(Ctx *cx, int64_t *total, int64_t bytes)
{
    int64_t offset = *total;
    if (bytes > INT64_MAX - WORKSPACE_ALIGNMENT - offset)
        fail(cx, NO_LOC, "with these sizes, the workspace is too large");
    *total += round_up(bytes, WORKSPACE_ALIGNMENT);
    return offset;
}

int64_t lay_out_workspace(Ctx *cx, Binding *binding, WorkspacePlace *places)
{
    const PlanWorkspace *planned = binding->plan->workspaces.at;
    int count = binding->plan->workspaces.count;
    int64_t *slots = binding_alloc(cx, binding, count, sizeof(int64_t)); /* their sizes, then their offsets */
    for (int i = 0; i < count; i++) {
        if (planned[i].slot < 0 || planned[i].slot >= count)
            fail(cx, NO_LOC, "the workspace %s has slot %d of %d", planned[i].name, planned[i].slot, count);
        places[i] = (WorkspacePlace){.is_prepared = planned[i].is_lasting && binding->prepared};
        if (places[i].is_prepared || binding->is_preparing)
            continue;
        places[i].is_param = is_param(cx, binding, &planned[i]);
        places[i].bytes = workspace_bytes(cx, binding, i);
        slots[planned[i].slot] = max_i64(slots[planned[i].slot], places[i].bytes);
    }
    int64_t total = 0;
    for (int slot = 0; slot < count; slot++)
        slots[slot] = reserve(cx, &total, slots[slot]);
    int64_t prepared = 0;
    for (int i = 0; i < count; i++) {
        places[i].bytes = places[i].is_prepared ? workspace_bytes(cx, binding, i) : places[i].bytes;
        places[i].offset = places[i].is_prepared ? reserve(cx, &prepared, places[i].bytes) : slots[planned[i].slot];
    }
    for (int i = 0; i < binding->plan->params.count; i++) {
        BufferUse *use = &binding->args[i].use;
        if (use->is_copied)
            use->copy_offset = reserve(cx, &total, use->bytes);
    }
    return total;
}

int64_t lasting_bytes(Ctx *cx, const Binding *binding)
{
    int64_t total = 0;
    for (int i = 0; i < binding->plan->workspaces.count; i++)
        if (binding->plan->workspaces.at[i].is_lasting)
            reserve(cx, &total, workspace_bytes(cx, binding, i));
    return total;
}

int64_t total_workspace_bytes(Ctx *cx, Binding *binding)
{
    return lay_out_workspace(cx, binding,
                             binding_alloc(cx, binding, binding->plan->workspaces.count, sizeof(WorkspacePlace)));
}

void check_given_workspace(Ctx *cx, const Binding *binding, int64_t needed)
{
    Argument used = {.address = binding->workspace, .use.bytes = needed};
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
