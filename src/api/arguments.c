#include "api/arguments.h"

#include "api/entry.h"

/* The standard's codes that DLPack 0.6 has no names for. */
enum { CODE_BOOL = 6, CODE_E4M3FN = 10, CODE_E4M3FNUZ = 11, CODE_E5M2 = 12, CODE_E5M2FNUZ = 13 };

static const DLDataType dlpack_types[SCALAR_COUNT] = {
    [SCALAR_POINTER] = {kDLOpaqueHandle, 64, 1},
    [SCALAR_BOOL] = {CODE_BOOL, 8, 1},
    [SCALAR_I8] = {kDLInt, 8, 1},
    [SCALAR_I16] = {kDLInt, 16, 1},
    [SCALAR_I32] = {kDLInt, 32, 1},
    [SCALAR_I64] = {kDLInt, 64, 1},
    [SCALAR_U8] = {kDLUInt, 8, 1},
    [SCALAR_U16] = {kDLUInt, 16, 1},
    [SCALAR_U32] = {kDLUInt, 32, 1},
    [SCALAR_U64] = {kDLUInt, 64, 1},
    [SCALAR_E4M3] = {CODE_E4M3FN, 8, 1},
    [SCALAR_E5M2] = {CODE_E5M2, 8, 1},
    [SCALAR_E4M3_FNUZ] = {CODE_E4M3FNUZ, 8, 1},
    [SCALAR_E5M2_FNUZ] = {CODE_E5M2FNUZ, 8, 1},
    [SCALAR_F16] = {kDLFloat, 16, 1},
    [SCALAR_BF16] = {kDLBfloat, 16, 1},
    [SCALAR_F32] = {kDLFloat, 32, 1},
    [SCALAR_F64] = {kDLFloat, 64, 1},
};

DLDataType dlpack_type(DType type)
{
    DLDataType result = dlpack_types[type.scalar];
    result.lanes = (uint16_t)type.lanes;
    return result;
}

static bool is_scalar_type(DLDataType dtype, Scalar scalar)
{
    return dlpack_types[scalar].code == dtype.code && dlpack_types[scalar].bits == dtype.bits;
}

static DType tensor_type(Ctx *cx, const PlanParam *param, DLDataType dtype)
{
    if (is_scalar_type(dtype, param->type.scalar))
        return (DType){param->type.scalar, dtype.lanes};
    for (Scalar scalar = SCALAR_POINTER; scalar < SCALAR_COUNT; scalar++)
        if (is_scalar_type(dtype, scalar))
            return (DType){scalar, dtype.lanes};
    fail(cx, param->loc, "%s must be %s, but has DLPack's type code %d with %d bits", param->name,
         type_name(param->type).text, dtype.code, dtype.bits);
}

static const char *place_text(Ctx *cx, DLDevice place)
{
    switch (place.device_type) {
    case kDLCPU:
    case kDLCUDAHost:
    case kDLROCMHost: return "the host";
    case kDLCUDA:
    case kDLCUDAManaged: return format_text(cx, "CUDA device %d", place.device_id);
    case kDLROCM: return format_text(cx, "HIP device %d", place.device_id);
    default: return format_text(cx, "a device of DLPack's type %d", (int)place.device_type);
    }
}

/* Pinned and managed memory are within reach of the host and of all their vendor's devices. */
bool is_within_reach(DLDevice memory, DLDevice place)
{
    switch (memory.device_type) {
    case kDLCPU: return place.device_type == kDLCPU;
    case kDLCUDAHost:
    case kDLCUDAManaged: return place.device_type != kDLROCM;
    case kDLROCMHost: return place.device_type != kDLCUDA;
    default: return memory.device_type == place.device_type && memory.device_id == place.device_id;
    }
}

static Argument tensor_argument(Ctx *cx, const PlanParam *param, const DLTensor *tensor, const DLDevice *place)
{
    if (!tensor)
        fail(cx, param->loc, "%s was given a NULL tensor", param->name);
    if (tensor->ndim > 0 && !tensor->shape)
        fail(cx, param->loc, "%s was given a tensor whose shape is NULL", param->name);
    if (place && !is_within_reach(tensor->device, *place))
        fail(cx, param->loc, "%s must be on %s, but is on %s", param->name, place_text(cx, *place),
             place_text(cx, tensor->device));
    return (Argument){.kind = GIVEN_TENSOR,
                      .type = tensor_type(cx, param, tensor->dtype),
                      .rank = tensor->ndim,
                      .shape = tensor->shape,
                      .strides = tensor->strides,
                      .address = tensor->data ? (uintptr_t)tensor->data + tensor->byte_offset : 0};
}

Argument number_argument(tirc_arg arg)
{
    switch (arg.kind) {
    case TIRC_ARG_INT: return (Argument){.kind = GIVEN_INTEGER, .integer = arg.integer};
    case TIRC_ARG_UINT: return (Argument){.kind = GIVEN_UNSIGNED, .integer = (int64_t)arg.unsigned_integer};
    case TIRC_ARG_FLOAT: return (Argument){.kind = GIVEN_REAL, .real = arg.real};
    default: return (Argument){.kind = GIVEN_NOTHING};
    }
}

static Argument param_argument(Ctx *cx, const PlanParam *param, tirc_arg arg, const DLDevice *place)
{
    if (arg.kind == TIRC_ARG_TENSOR)
        return tensor_argument(cx, param, arg.tensor, place);
    if (arg.kind == TIRC_ARG_POINTER)
        return (Argument){.kind = GIVEN_POINTER, .address = (uintptr_t)arg.pointer};
    Argument number = number_argument(arg);
    if (number.kind == GIVEN_NOTHING && arg.kind != TIRC_ARG_NONE)
        fail(cx, param->loc, "%s was given an argument of the unknown kind %d", param->name, (int)arg.kind);
    return number;
}

/* Without a place, the call may be incomplete. */
static void *read_call(Ctx *cx, Binding *binding, const Plan *plan, const tirc_call *given, const DLDevice *place)
{
    tirc_call call;
    blame(cx, TIRC_ERROR_USAGE);
    read_tagged(cx, &call, sizeof call, given, "tirc_call");
    if (call.arg_count)
        REQUIRE(cx, &call, args);
    if (call.setting_count)
        REQUIRE(cx, &call, settings);

    blame(cx, TIRC_ERROR_ARGUMENT);
    if (call.arg_count != (size_t)plan->params.count && (place || call.arg_count))
        fail(cx, NO_LOC, "%s takes %d arguments, but was given %zu", plan->name, plan->params.count, call.arg_count);
    begin_binding(cx, binding, plan);
    binding->workspace = (uintptr_t)call.workspace;
    binding->workspace_bytes = call.workspace_bytes;
    binding->prepared = (const Prepared *)call.prepared;
    for (size_t i = 0; i < call.arg_count; i++)
        binding->args[i] = param_argument(cx, &plan->params.at[i], call.args[i], place);
    for (size_t i = 0; i < call.setting_count; i++) {
        REQUIRE(cx, &call.settings[i], name);
        Argument value = number_argument(call.settings[i].value);
        bind_setting(cx, binding, call.settings[i].name, &value);
    }
    return call.stream;
}

void *read_whole_call(Ctx *cx, Binding *binding, const Plan *plan, const tirc_call *call, DLDevice place)
{
    return read_call(cx, binding, plan, call, &place);
}

void bind_partial_call(Ctx *cx, Binding *binding, const Plan *plan, const tirc_call *call)
{
    read_call(cx, binding, plan, call, NULL);
    bind_sizes(cx, binding);
}

int buffer_param(Ctx *cx, const Plan *plan, size_t param)
{
    if (param >= (size_t)plan->params.count || !plan->params.at[param].is_buffer) {
        blame(cx, TIRC_ERROR_USAGE);
        fail(cx, NO_LOC, "%s has no buffer as its parameter number %zu", plan->name, param);
    }
    return (int)param;
}
