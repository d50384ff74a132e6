#include "api/saved.h"

#include "api/arguments.h"
#include "runtime/saved/saved_plan.h"

static void transfer_param_info(Codec *codec, void *item)
{
    tirc_param_info **place = (tirc_param_info **)item;
    if (codec->is_reading)
        *place = NEW(codec->cx, tirc_param_info);
    tirc_param_info *info = *place;
    DType type = TYPE(VOID);
    transfer_text(codec, &info->name);
    if (!codec->is_reading && parse_type(info->type_name, &type))
        type.lanes = info->dtype.lanes;
    transfer_type(codec, &type);
    TRANSFER(codec, info->is_buffer, 0, 1);
    TRANSFER(codec, info->is_read, 0, 1);
    TRANSFER(codec, info->is_written, 0, 1);
    TRANSFER(codec, info->rank, 0, TIRC_MAX_RANK);
    if (codec->is_reading) {
        info->type_name = scalar_name(type.scalar);
        info->dtype = dlpack_type(type);
        info->shape = info->is_buffer || info->rank ? NEW_ARRAY(codec->cx, int64_t, info->rank) : NULL;
    }
    int64_t *shape = (int64_t *)info->shape;
    for (int axis = 0; axis < info->rank; axis++)
        TRANSFER(codec, shape[axis], -1, INT64_MAX);
}

static void transfer_pointers(Codec *codec, void *items, size_t *size, Transfer *transfer)
{
    int count = (int)*size;
    transfer_list(codec, items, &count, sizeof(void *), transfer);
    if (codec->is_reading)
        *size = (size_t)count;
}

static void transfer_info(Codec *codec, void *item)
{
    tirc_module_info *info = item;
    transfer_text(codec, &info->name);
    TRANSFER(codec, info->is_scheduled, 0, 1);
    transfer_pointers(codec, (void *)&info->params, &info->param_count, transfer_param_info);
    transfer_pointers(codec, (void *)&info->symbols, &info->symbol_count, transfer_name);
}

static void transfer_plan_record(Codec *codec, void *plan)
{
    transfer_plan(codec, plan);
}

static void transfer_target(Codec *codec, void *item)
{
    SavedTarget *saved = item;
    const char *name = saved->plan ? saved->plan->target->name : NULL;
    transfer_text(codec, &name);
    const Target *target = find_target(name);
    if (!target) {
        skip_record(codec);
        return;
    }
    if (codec->is_reading)
        saved->plan = ctx_copy(codec->cx, &(Plan){.target = target}, 1, sizeof(Plan));
    transfer_record(codec, transfer_plan_record, (void *)saved->plan);
    transfer_bytes(codec, &saved->code);
    transfer_bytes(codec, &saved->bitcode);
}

static bool describes(const tirc_module_info *info, const Plan *plan)
{
    bool is_alike = info->param_count == (size_t)plan->params.count;
    for (size_t i = 0; is_alike && i < info->param_count; i++)
        is_alike = info->params[i]->is_buffer == plan->params.at[i].is_buffer &&
                   info->params[i]->rank == plan->params.at[i].rank;
    return is_alike;
}

static void transfer_module(Codec *codec, void *item)
{
    SavedModule *saved = item;
    transfer_record(codec, transfer_info, &saved->info);
    transfer_text(codec, &saved->file);
    transfer_bytes(codec, &saved->meaning);
    transfer_bytes(codec, &saved->key);
    TRANSFER_VEC(codec, saved->targets, transfer_target);
    EACH (target, saved->targets)
        expect_in_range(codec, !target->plan || describes(&saved->info, target->plan), "a parameter");
}

Bytes encode_module(Ctx *cx, const SavedModule *saved)
{
    return encode_file(cx, transfer_module, saved);
}

SavedModule decode_module(Ctx *cx, Bytes file)
{
    SavedModule saved = {0};
    decode_file(cx, file, transfer_module, &saved);
    return saved;
}
