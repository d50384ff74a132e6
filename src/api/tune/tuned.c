#include "api/tune/tuned.h"

#include "api/json.h"
#include "api/module.h"
#include "api/specialize.h"
#include "api/stack.h"
#include "ir/script/script.h"

#include <string.h>
#include <unistd.h>

const char *chip_name(Ctx *cx, const tirc_device *device)
{
    const char *description = tirc_device_describe(device)->description, *driver = strrchr(description, '(');
    return format_text(cx, "%.*s", driver && driver > description ? (int)(driver - description) - 1 : INT16_MAX,
                       description);
}

RecordKey record_key(Ctx *cx, const tirc_module *module, const char *chip)
{
    return (RecordKey){module->records_path, module->written, module->trace ? print_trace(cx, module->trace) : "",
                       module->target->name, chip};
}

json_t *constants_json(Ctx *cx, const tirc_module *module)
{
    json_t *constants = keep_json(cx, json_object());
    EACH (entry, module->constants.entries)
        if (is_int(entry->value))
            set_member(cx, constants, ((Expr)entry->key)->name, json_integer(((Expr)entry->value)->integer));
    return constants;
}

Map likely_call(Ctx *cx, const tirc_module *module, json_t *sizes)
{
    Exprs vars = {0};
    EACH (symbol, module->meaning->symbols)
        PUSH(cx, &vars, *symbol);
    EACH (param, module->meaning->params)
        if (param->var && is_integer(param->var->type))
            PUSH(cx, &vars, param->var);
    Map values = {0};
    EACH (var, vars) {
        json_t *value = json_object_get(sizes, (*var)->name);
        if (value)
            map_put(cx, &values, *var,
                    constant(cx, (*var)->type, wrap_integer((*var)->type, json_integer_value(value))));
    }
    return values;
}

void add_picks(Ctx *cx, Picks *picks, json_t *choices)
{
    const char *decision = NULL;
    json_t *settings = NULL;
    json_object_foreach (choices, decision, settings)
        PUSH(cx, picks, (Pick){decision, json_string_value(settings)});
}

const Func *func_by_trace(Ctx *cx, const tirc_module *module, const char *text)
{
    Trace *trace = start_trace(cx, module->written, 0);
    replay_trace(trace, (Bytes){text, strlen(text)});
    check_thread_memory(trace->sch);
    return specialize(cx, scheduled_func(trace->sch), &module->constants);
}

/* A record's constants must be the module's too, and its sizes must not contradict them. */
static bool applies(const Record *record, json_t *constants)
{
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach (record->constants, name, value)
        if (!json_equal(value, json_object_get(constants, name)))
            return false;
    json_object_foreach (record->sizes, name, value)
        if (json_object_get(constants, name) && !json_equal(value, json_object_get(constants, name)))
            return false;
    return true;
}

static void follow_trace(Ctx *cx, void *data)
{
    tirc_module *module = data;
    module->tuned.func = func_by_trace(cx, module, module->tuned.trace);
}

static void take_trace(Ctx *cx, tirc_module *module, const Record *record)
{
    Tuned *tuned = &module->tuned;
    tuned->trace = record->trace;
    if (!record->trace[0] || !protect_on_large_stack(cx, follow_trace, module)) {
        tuned->trace = NULL;
        return;
    }
    tuned->record_count = 1;
    text_printf(cx, &tuned->identity, "%s", tuned->trace);
}

/* With constants there may be one kernel where there were variants, whose roles have suffixes: "C.map" for
 * "C.map_general". Helper kernels have longer names, so they come first and count for least. */
static void add_picks_without_variants(Ctx *cx, Picks *picks, json_t *choices)
{
    Picks named = {0};
    add_picks(cx, &named, choices);
    for (int i = named.count - 1; i >= 0; i--) {
        const char *name = named.at[i].decision, *role = strrchr(name, '.');
        const char *suffix = role ? strchr(role, '_') : NULL;
        if (suffix)
            PUSH(cx, picks, (Pick){format_text(cx, "%.*s", (int)(suffix - name), name), named.at[i].settings});
    }
}

/* Later picks and calls count for more, so the records come oldest first. */
static void take_choices(Ctx *cx, tirc_module *module, const Record *record)
{
    Tuned *tuned = &module->tuned;
    Map call = likely_call(cx, module, record->sizes);
    if (!call.entries.count && json_object_size(record->sizes))
        add_picks_without_variants(cx, &tuned->preferences.picks, record->choices);
    add_picks(cx, &tuned->preferences.picks, record->choices);
    PUSH(cx, &tuned->preferences.likely_calls, call);
    tuned->record_count++;
    text_printf(cx, &tuned->identity, "%s%s", json_text(cx, record->sizes), json_text(cx, record->choices));
}

static void settle(Ctx *cx, void *data)
{
    tirc_module *module = data;
    RecordKey key = record_key(cx, module, module->chip);
    Records records = read_records(cx, &key, &module->tuned.problem);
    json_t *constants = constants_json(cx, module);
    for (int i = 0; i < records.count && !module->tuned.trace; i++) {
        const Record *record = &records.at[module->trace ? i : records.count - 1 - i];
        if (applies(record, constants))
            (module->trace ? take_trace : take_choices)(cx, module, record);
    }
}

const Tuned *module_tuned(Ctx *cx, tirc_module *module)
{
    if (module->tuned.is_settled)
        return &module->tuned;
    module->tuned = (Tuned){.is_settled = true};
    if (module->records_path && access(module->records_path, F_OK) == 0) {
        parse_module(cx, module);
        if (module->trace || !module->info.is_scheduled)
            take_step(cx, module, settle, module, TIRC_ERROR_SOURCE);
    }
    return &module->tuned;
}
