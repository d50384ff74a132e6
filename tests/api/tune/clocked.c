#include "clocked.h"

#include "api/devices.h"
#include "cli/shell.h"

#include <math.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

const char RECORDS[] = "data/tuning.sqlite";
Clock clock_setting = {.unit_seconds = 1e-3};

static DeviceOps simulator, clocked;
static double now;
static bool is_timing;

/* Launches that are only timed need not be simulated. */
static void launch(Ctx *cx, Device *device, DeviceModule *module, const Launch *what)
{
    int threads = (int)(what->block[0] * what->block[1] * what->block[2]);
    now += clock_setting.unit_seconds * (1 + fabs(log2((double)threads / clock_setting.favourite_threads)));
    if (!is_timing && threads != clock_setting.idle_threads && clock_setting.idle_threads != -1)
        simulator.launch(cx, device, module, what);
}

static void count_copy(Ctx *cx, Device *device, DeviceAddress to, DeviceAddress from, size_t bytes, void *stream)
{
    (void)cx, (void)device, (void)to, (void)from, (void)bytes, (void)stream;
    clock_setting.copies++;
}

static double time_launches(Ctx *cx, Device *device, void *stream, void (*enqueue)(Ctx *cx, void *data), void *data)
{
    (void)device, (void)stream;
    double start = now;
    is_timing = true;
    enqueue(cx, data);
    is_timing = false;
    return now - start;
}

tirc_device *open_clocked(void)
{
    tirc_device *device = NULL;
    OK(tirc_device_open, &(tirc_device_options){sizeof(tirc_device_options), .kind = TIRC_DEVICE_SIM}, &device);
    clocked = simulator = *device->device->ops;
    clocked.launch = launch;
    clocked.copy = count_copy;
    clocked.time = time_launches;
    device->device->ops = &clocked;
    return device;
}

void pose_as_gpu(tirc_device *device, const char *description)
{
    device->info.kind = TIRC_DEVICE_CUDA;
    device->info.description = description;
}

#define CALL_WITH(n) (&(tirc_call){sizeof(tirc_call), .settings = &(tirc_setting){"n", tirc_int(n)}, (n) != 0})

static json_t *parsed(char *text)
{
    json_t *json = json_loads(text, 0, NULL);
    ck_assert_ptr_nonnull(json);
    tirc_free(text);
    return json;
}

int threads_of(tirc_module *module, int n)
{
    char *text = NULL;
    OK(tirc_explain, module, CALL_WITH(n), &text);
    json_t *plan = parsed(text);
    int x = 0, y = 0, z = 0;
    ck_assert_int_eq(json_unpack(plan, "{s[{s[iii]}]}", "kernels", "block", &x, &y, &z), 0);
    json_decref(plan);
    return x * y * z;
}

tirc_module *compile_with(const char *source, const char *trace, tirc_compile_options options)
{
    write_file("entered", "", 0);
    options.struct_size = sizeof options;
    options.target = options.target ? options.target : "sm_80";
    options.records = options.records ? options.records : RECORDS;
    options.lazy = true;
    tirc_module *module = NULL;
    OK(tirc_compile, source, strlen(source), &options, &module);
    if (trace)
        OK(tirc_schedule, module, trace, strlen(trace), NULL);
    return module;
}

const json_t *tuned(const char *source, const char *trace, int n, const tirc_tune_options *options)
{
    static json_t *report;
    static const tirc_tune_options patient = {sizeof patient, .seconds = 1e4, .jobs = 3};
    tirc_module *module = compile_with(source, trace, (tirc_compile_options){0});
    tirc_device *device = open_clocked();
    char *text = NULL;
    OK(tirc_tune, module, device, CALL_WITH(n), options ? options : &patient, &text);
    tirc_device_close(device);
    tirc_module_free(module);
    json_decref(report);
    return report = parsed(text);
}

int planned_threads(const char *source, const char *trace, int n)
{
    tirc_module *module = compile_with(source, trace, (tirc_compile_options){0});
    int threads = threads_of(module, n);
    tirc_module_free(module);
    return threads;
}

int count_verdicts(const json_t *report, const char *verdict)
{
    int count = 0;
    size_t i = 0;
    const json_t *trial = NULL;
    json_array_foreach (json_object_get(report, "trials"), i, trial)
        count += strcmp(json_string_value(json_object_get(trial, "verdict")), verdict) == 0;
    return count;
}

static int keep_number(void *number, int columns, char **values, char **names)
{
    (void)columns, (void)names;
    *(long long *)number = strtoll(values[0], NULL, 10);
    return 0;
}

long long query(const char *sql)
{
    sqlite3 *database = NULL;
    long long number = 0;
    ck_assert_int_eq(sqlite3_open(RECORDS, &database), SQLITE_OK);
    ck_assert_msg(sqlite3_exec(database, sql, keep_number, &number, NULL) == SQLITE_OK, "%s", sqlite3_errmsg(database));
    sqlite3_close(database);
    return number;
}
