/* Any file is refused, or gives a module that can be saved again, and whose plans can be sized and run. */
#include "fuzz.h"

#include "api/saved.h"
#include "runtime/run.h"
#include "runtime/saved/codec.h"

#include <string.h>

typedef struct {
    Bytes file;
    SavedModule saved;
} Job;

static void append_bytes(Codec *codec, void *item)
{
    const Bytes *bytes = item;
    text_append(codec->cx, &codec->written, bytes->at, bytes->size);
}

/* The same contents under a header with the right length and checksum. */
static Bytes sealed(Ctx *cx, Bytes file)
{
    size_t header = encode_file(cx, append_bytes, &(Bytes){"", 0}).size;
    return file.size < header ? file : encode_file(cx, append_bytes, &(Bytes){file.at + header, file.size - header});
}

static void decode(Ctx *cx, void *data)
{
    Job *job = data;
    job->saved = decode_module(cx, job->file);
}

static void seal_and_decode(Ctx *cx, void *data)
{
    Job *job = data;
    job->saved = decode_module(cx, sealed(cx, job->file));
}

/* A device that does nothing */

static DeviceAddress borrow(Ctx *cx, Device *device, size_t bytes, void *stream)
{
    (void)cx, (void)device, (void)bytes, (void)stream;
    return WORKSPACE_ALIGNMENT;
}

static void give_back(Device *device, DeviceAddress address, void *stream)
{
    (void)device, (void)address, (void)stream;
}

static void copy(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream)
{
    (void)cx, (void)device, (void)to, (void)from, (void)bytes, (void)stream;
}

static void launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *launch)
{
    (void)cx, (void)device, (void)module, (void)launch;
}

/* A sound plan may ask for any number of launches. */
static void shorten_loops(Ctx *cx, PlanSteps steps)
{
    static const Formula one = {FORMULA_CONSTANT, .value = 1};
    EACH (step, steps) {
        if (step->kind != PLAN_LOOP)
            continue;
        step->trips = ctx_copy(cx, &(Formula){FORMULA_MIN, .left = step->trips, .right = &one}, 1, sizeof(Formula));
        shorten_loops(cx, step->body);
    }
}

typedef struct {
    const Plan *plan;
    int64_t size, misalignment;
} Call;

static void make_call(Ctx *cx, void *data)
{
    static const DeviceOps ops = {.borrow = borrow, .give_back = give_back, .copy = copy, .launch = launch};
    const Call *call = data;
    const Plan *plan = call->plan;
    Binding binding;
    begin_binding(cx, &binding, plan);
    EACH (symbol, plan->symbols)
        if (symbol->kind == SYMBOL_GIVEN)
            bind_setting(cx, &binding, symbol->name, &(Argument){GIVEN_INTEGER, .integer = call->size});
    for (int i = 0; i < plan->params.count; i++)
        if (plan->params.at[i].is_buffer)
            binding.args[i] = (Argument){GIVEN_POINTER, .address = ((i + 1ULL) << 20) + (uint64_t)call->misalignment};
    bind_sizes(cx, &binding);
    total_workspace_bytes(cx, &binding);
    bind_call(cx, &binding);
    run_plan(cx, &binding, &(Device){.ops = &ops}, NULL, NULL);
}

static void use(Ctx *cx, void *data)
{
    const SavedModule *saved = data;
    EACH (target, saved->targets)
        if (!target->plan)
            return;
    Bytes first = encode_module(cx, saved);
    SavedModule again = decode_module(cx, first);
    Bytes second = encode_module(cx, &again);
    require(first.size == second.size && memcmp(first.at, second.at, first.size) == 0, "a module survives saving", "");
    EACH (target, saved->targets) {
        shorten_loops(cx, target->plan->steps);
        Call calls[] = {{target->plan, 64, 0}, {target->plan, 3, 4}, {target->plan, INT32_MAX, 0}};
        for (int i = 0; i < COUNT_OF(calls); i++)
            survives(cx, make_call, &calls[i]);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Ctx cx = {0};
    Job job = {.file = {(const char *)data, size}};
    if (survives(&cx, decode, &job) || survives(&cx, seal_and_decode, &job))
        require(protect(&cx, use, &job.saved), "a module that was read can be saved", cx.error);
    ctx_release(&cx);
    return 0;
}

static void drop_code(Ctx *cx, void *data)
{
    Job *job = data;
    decode(cx, job);
    job->saved.meaning = (Bytes){"", 0};
    EACH (target, job->saved.targets)
        target->code = target->bitcode = job->saved.meaning;
    job->file = encode_module(cx, &job->saved);
}

/* Nearly all of a real module is code, which the reader only copies. Changes there would be wasted. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    (void)seed;
    Ctx cx = {0};
    Job job = {.file = {(const char *)data, size}};
    if (protect(&cx, drop_code, &job) && job.file.size < size) {
        size = job.file.size;
        memcpy(data, job.file.at, size);
    }
    ctx_release(&cx);
    return LLVMFuzzerMutate(data, size, max_size);
}
