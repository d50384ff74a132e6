#include "workload.h"

#include "fatal.h"
#include "npy.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { RANDOM_SEED = 1 };

size_t find_buffer(const Source *source, const char *option, const char *name)
{
    const tirc_module_info *info = source->info;
    char buffers[1024] = "";
    for (size_t i = 0; i < info->param_count; i++) {
        const tirc_param_info *param = info->params[i];
        if (!param->is_buffer)
            continue;
        if (strcmp(param->name, name) == 0)
            return i;
        size_t used = strlen(buffers);
        snprintf(buffers + used, sizeof buffers - used, "%s%s", used ? ", " : "", param->name);
    }
    refuse(NULL, "%s %s: %s has no such buffer; it has %s", option, name, info->name, buffers[0] ? buffers : "none");
}

/* With no argument given yet. */
static Buffers new_buffers(const Workload *workload, tirc_device *device)
{
    size_t count = workload->source->info->param_count;
    Buffers buffers = {.call = call_with_settings(workload->options), .device = device};
    buffers.tensors = allocate(count, sizeof(DLTensor));
    buffers.args = allocate(count, sizeof(tirc_arg));
    buffers.call.args = buffers.args;
    buffers.call.arg_count = count;
    return buffers;
}

static void free_buffers(Buffers *buffers)
{
    for (size_t i = 0; i < buffers->call.arg_count; i++) {
        if (buffers->device)
            tirc_deallocate(buffers->device, buffers->tensors[i].data);
        else
            free(buffers->tensors[i].data);
    }
    free(buffers->tensors);
    free(buffers->args);
}

static Buffers allocate_buffers(const Workload *workload, tirc_device *device)
{
    Source *source = workload->source;
    Buffers buffers = new_buffers(workload, device);
    for (size_t i = 0; i < source->info->param_count; i++) {
        if (!source->info->params[i]->is_buffer)
            continue;
        tirc_layout *layout = &workload->layouts[i];
        DLTensor *tensor = &buffers.tensors[i];
        *tensor = (DLTensor){.device = device ? tirc_device_describe(device)->dlpack : (DLDevice){kDLCPU, 0},
                             .ndim = layout->rank,
                             .dtype = source->info->params[i]->dtype,
                             .shape = layout->shape,
                             .strides = layout->strides};
        if (device)
            must(source, tirc_allocate(device, layout->bytes, &tensor->data, &source->error));
        else
            tensor->data = allocate(layout->bytes, 1);
        buffers.args[i] = tirc_tensor(tensor);
    }
    return buffers;
}

static Buffers copy_buffers(const Workload *workload, const Buffers *from, tirc_device *device)
{
    Source *source = workload->source;
    Buffers copy = allocate_buffers(workload, device);
    for (size_t i = 0; i < from->call.arg_count; i++) {
        void *destination = copy.tensors[i].data;
        const void *origin = from->tensors[i].data;
        size_t bytes = workload->layouts[i].bytes;
        if (device)
            must(source, tirc_upload(device, destination, origin, bytes, &source->error));
        else if (from->device)
            must(source, tirc_download(from->device, destination, origin, bytes, &source->error));
        else if (bytes)
            memcpy(destination, origin, bytes);
    }
    return copy;
}

/* For each parameter; `data` is NULL where no file is given. */
static NpyArray *read_inputs(const Workload *workload)
{
    const tirc_module_info *info = workload->source->info;
    NpyArray *arrays = allocate(info->param_count, sizeof(NpyArray));
    for (size_t i = 0; i < workload->options->inputs.count; i++) {
        BufferFile input = workload->options->inputs.at[i];
        size_t param = find_buffer(workload->source, "--in", input.buffer);
        arrays[param] = decode_npy(input.path, read_file(input.path), info->params[param]->dtype);
    }
    return arrays;
}

static void infer_layouts(Workload *workload, NpyArray *inputs)
{
    Source *source = workload->source;
    size_t count = source->info->param_count;
    Buffers shapes = new_buffers(workload, NULL);
    for (size_t i = 0; i < count; i++) {
        if (!inputs[i].data)
            continue;
        shapes.tensors[i] =
            (DLTensor){.ndim = inputs[i].layout.rank, .dtype = inputs[i].dtype, .shape = inputs[i].layout.shape};
        shapes.args[i] = tirc_tensor(&shapes.tensors[i]);
    }
    workload->layouts = allocate(count, sizeof(tirc_layout));
    for (size_t i = 0; i < count; i++)
        if (source->info->params[i]->is_buffer)
            must_have_sizes(source,
                            tirc_infer_layout(source->module, &shapes.call, i, &workload->layouts[i], &source->error));
    free_buffers(&shapes);
}

/* NaN in floats, and all ones in integers. A bool must stay 0 or 1. */
static void poison(const tirc_param_info *param, void *data, size_t bytes)
{
    int byte = strcmp(param->type_name, "bool") == 0 ? 1 : strstr(param->type_name, "fnuz") ? 0x80 : 0xFF;
    memset(data, byte, bytes);
}

/* Strides may put several elements at one address. Copying back shows whether that lost any. */
static void place_input(const tirc_param_info *param, void *data, const tirc_layout *layout, const NpyArray *input)
{
    size_t element_bytes = param->dtype.bits / 8;
    copy_elements(data, layout, input->data, &input->layout, element_bytes);
    if (memcmp(layout->strides, input->layout.strides, (size_t)layout->rank * sizeof(int64_t)) == 0)
        return;
    void *again = allocate(input->layout.bytes, 1);
    copy_elements(again, &input->layout, data, layout, element_bytes);
    bool is_intact = memcmp(again, input->data, input->layout.bytes) == 0;
    free(again);
    if (!is_intact)
        refuse(NULL, "the strides of %s make its elements overlap, so it cannot hold its --in data", param->name);
}

static void refuse_unless_host_holds(const Workload *workload)
{
    double gibibytes = 0;
    for (size_t i = 0; i < workload->source->info->param_count; i++)
        gibibytes += (double)workload->layouts[i].bytes / (1 << 30);
    if (gibibytes > (double)(TIRC_MAX_SIMULATED_BYTES >> 30))
        refuse(NULL, "with these sizes the buffers take %.1f GiB, and without a GPU they may take %zu", gibibytes,
               TIRC_MAX_SIMULATED_BYTES >> 30);
}

static Buffers prepare_data(Workload *workload, bool fills_the_rest, bool runs_on_host)
{
    Source *source = workload->source;
    NpyArray *inputs = read_inputs(workload);
    infer_layouts(workload, inputs);
    if (runs_on_host)
        refuse_unless_host_holds(workload);
    Buffers initial = allocate_buffers(workload, NULL);
    for (size_t i = 0; i < source->info->param_count; i++) {
        const tirc_param_info *param = source->info->params[i];
        void *data = initial.tensors[i].data;
        if (inputs[i].data)
            place_input(param, data, &workload->layouts[i], &inputs[i]);
        else if (!fills_the_rest)
            initial.args[i].kind = TIRC_ARG_NONE;
        else if (param->is_written && !param->is_read)
            poison(param, data, workload->layouts[i].bytes);
        else if (param->is_buffer)
            must_have_sizes(source,
                            tirc_fill_random(source->module, &initial.call, i, RANDOM_SEED + i, &source->error));
        free(inputs[i].file.at);
    }
    free(inputs);
    return initial;
}

void read_given_inputs(Workload *workload, Source *source, const Options *options)
{
    *workload = (Workload){.source = source, .options = options};
    workload->initial = options->inputs.count ? prepare_data(workload, false, false) : new_buffers(workload, NULL);
}

void run_workload(Workload *workload, Source *source, const Options *options, tirc_device *device)
{
    *workload = (Workload){.source = source, .options = options};
    if (device)
        must(source, tirc_load(source->module, device, &workload->executable, &source->error));
    workload->initial = prepare_data(workload, true, !device || tirc_device_describe(device)->kind == TIRC_DEVICE_SIM);
    if (!device) {
        workload->results = copy_buffers(workload, &workload->initial, NULL);
        must_have_sizes(source, tirc_evaluate(source->module, &workload->results.call, &source->error));
        return;
    }
    workload->on_device = copy_buffers(workload, &workload->initial, device);
    must(source, tirc_prepare(workload->executable, &workload->on_device.call, &workload->prepared, &source->error));
    workload->on_device.call.prepared = workload->prepared;
    must_have_sizes(source, tirc_launch(workload->executable, &workload->on_device.call, &source->error));
    must(source, tirc_synchronize(device, NULL, &source->error));
    workload->results = copy_buffers(workload, &workload->on_device, NULL);
}

void free_workload(Workload *workload)
{
    tirc_prepared_free(workload->prepared);
    tirc_executable_free(workload->executable);
    free_buffers(&workload->on_device);
    free_buffers(&workload->results);
    free_buffers(&workload->initial);
    free(workload->layouts);
}
