/* The data of one call, on the host and on a device. Failures stop the command. */
#pragma once

#include "source.h"

/* Memory for every buffer parameter, and the call that passes it. */
typedef struct {
    DLTensor *tensors; /* for each parameter; unused for a scalar */
    tirc_arg *args;
    tirc_call call;
    tirc_device *device; /* NULL for the host */
} Buffers;

typedef struct {
    Source *source;
    const Options *options;
    tirc_layout *layouts; /* for each parameter */
    Buffers initial;      /* from --in, random or poisoned */
    Buffers results;      /* on the host, once it has run */
    Buffers on_device;
    tirc_executable *executable;
    tirc_prepared *prepared;
} Workload;

/* `option` is what to blame if there is none of that name. */
size_t find_buffer(const Source *source, const char *option, const char *name);

/* Only fills `initial`, and only with the --in files. Without any, sizes may be missing. */
void read_given_inputs(Workload *workload, Source *source, const Options *options);
/* Runs the function once, on the device or, if that is NULL, on the evaluator. */
void run_workload(Workload *workload, Source *source, const Options *options, tirc_device *device);
void free_workload(Workload *workload);
