#include "api/entry.h"
#include "api/executable.h"
#include "api/json.h"
#include "sim/sim.h"

static void set_counts(Ctx *cx, json_t *object, const LineCounts *counts)
{
    static const char *const names[] = {
#define X(id, name) name,
        COUNTERS(X)
#undef X
    };
    for (int i = 0; i < COUNTER_COUNT; i++)
        set_member(cx, object, names[i], json_integer((json_int_t)counts->of[i]));
}

static void add_kernel(Ctx *cx, json_t *kernels, const char *name, KernelCounts counts)
{
    json_t *kernel = append(cx, kernels,
                            json_pack("{ss sI sI sI s{} s[]}", "kernel", name, "launches", (json_int_t)counts.launches,
                                      "blocks", (json_int_t)counts.blocks, "simulated_blocks",
                                      (json_int_t)counts.simulated_blocks, "total", "lines"));
    LineCounts total = {0};
    EACH (line, counts.lines) {
        bool is_empty = true;
        for (int i = 0; i < COUNTER_COUNT; i++) {
            is_empty &= !line->of[i];
            total.of[i] = total.of[i] + line->of[i] > INT64_MAX ? INT64_MAX : total.of[i] + line->of[i];
        }
        if (!is_empty)
            set_counts(cx, append(cx, json_object_get(kernel, "lines"), json_pack("{si}", "line", line->line)), line);
    }
    set_counts(cx, json_object_get(kernel, "total"), &total);
}

static char *export_counts(Ctx *cx, const Plan *plan, DeviceModule *simulated)
{
    json_t *kernels = keep_json(cx, json_array());
    for (int i = 0; i < plan->kernels.count; i++) {
        KernelCounts counts = simulated_counts(cx, simulated, i);
        if (counts.launches)
            add_kernel(cx, kernels, plan->kernels.at[i].name, counts);
    }
    return export_json(cx, kernels);
}

typedef struct {
    const tirc_executable *executable;
    char **json;
} CountsRequest;

static void give_counts(Ctx *cx, void *data)
{
    const CountsRequest *request = data;
    REQUIRE(cx, request, json);
    *request->json = NULL;
    REQUIRE(cx, request, executable);
    if (request->executable->device->device->kind != DEVICE_SIM)
        fail(cx, NO_LOC, "only the simulator counts");
    *request->json = export_counts(cx, request->executable->plan, request->executable->loaded);
}

tirc_status tirc_counts(const tirc_executable *executable, char **json, tirc_error *error)
{
    return enter(give_counts, &(CountsRequest){executable, json}, error);
}
