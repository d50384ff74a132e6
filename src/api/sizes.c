/* The sizes of a call that is not made. */
#include "api/arguments.h"
#include "api/entry.h"
#include "api/executable.h"
#include "api/module.h"
#include "runtime/workspace.h"

#include <string.h>

typedef struct {
    tirc_module *module;
    const tirc_call *call;
    size_t param;
    tirc_layout *layout;
} InferLayout;

static void infer_layout(Ctx *cx, void *data)
{
    _Static_assert(sizeof(((tirc_layout){0}).shape) == MAX_PARAM_RANK * sizeof(int64_t),
                   "a tirc_layout holds any parameter's");
    const InferLayout *request = data;
    REQUIRE(cx, request, layout);
    const Plan *plan = module_interface(cx, checked_module(cx, request->module));
    int param = buffer_param(cx, plan, request->param);
    Binding binding;
    bind_partial_call(cx, &binding, plan, request->call);
    BufferLayout found = {0};
    find_layout(cx, &binding, param, &found);
    *request->layout = (tirc_layout){.rank = found.rank, .bytes = (size_t)found.bytes};
    memcpy(request->layout->shape, found.shape, sizeof found.shape);
    memcpy(request->layout->strides, found.strides, sizeof found.strides);
}

tirc_status tirc_infer_layout(tirc_module *module, const tirc_call *call, size_t param, tirc_layout *layout,
                              tirc_error *error)
{
    return enter(infer_layout, &(InferLayout){module, call, param, layout}, error);
}

typedef struct {
    const tirc_executable *executable;
    const tirc_call *call;
    size_t *bytes;
} WorkspaceRequest;

static void find_workspace_size(Ctx *cx, void *data)
{
    const WorkspaceRequest *request = data;
    REQUIRE(cx, request, bytes);
    *request->bytes = 0;
    REQUIRE(cx, request, executable);
    name_source(cx, request->executable->file);
    Binding binding;
    bind_partial_call(cx, &binding, request->executable->plan, request->call);
    *request->bytes = (size_t)total_workspace_bytes(cx, &binding);
}

tirc_status tirc_workspace_size(const tirc_executable *executable, const tirc_call *call, size_t *bytes,
                                tirc_error *error)
{
    return enter(find_workspace_size, &(WorkspaceRequest){executable, call, bytes}, error);
}
