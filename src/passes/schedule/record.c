#include "passes/schedule/record.h"

#include "ir/script/literals.h"
#include "ir/script/script.h"

static void print_value(Ctx *cx, Text *out, const TraceValue *value);

static void print_items(Ctx *cx, Text *out, const TraceValue *list)
{
    for (int i = 0; i < list->list.count; i++) {
        text_printf(cx, out, "%s", i ? ", " : "");
        print_value(cx, out, &list->list.at[i]);
    }
}

static void print_map(Ctx *cx, Text *out, IndexMap map)
{
    text_printf(cx, out, "lambda");
    for (int i = 0; i < map.params.count; i++)
        text_printf(cx, out, "%s %s", i ? "," : "", print_expr(cx, map.params.at[i]));
    text_printf(cx, out, ": (");
    for (int i = 0; i < map.results.count; i++)
        text_printf(cx, out, "%s%s,", i ? " " : "", print_expr(cx, map.results.at[i]));
    text_printf(cx, out, ")");
}

static void print_value(Ctx *cx, Text *out, const TraceValue *value)
{
    if (value->name) {
        text_printf(cx, out, "%s", value->name);
        return;
    }
    /* TVM takes ("read", 0) only as a tuple. */
    bool is_tuple =
        value->list.count == 2 && value->list.at[0].kind == TRACE_STRING && value->list.at[1].kind == TRACE_INT;
    switch (value->kind) {
    case TRACE_BOOL: text_printf(cx, out, "%s", value->integer ? "True" : "False"); break;
    case TRACE_INT: text_printf(cx, out, "%lld", (long long)value->integer); break;
    case TRACE_REAL: write_real(cx, out, TYPE(F64), value->real); break;
    case TRACE_STRING: write_string(cx, out, value->string); break;
    case TRACE_MAP: print_map(cx, out, value->map); break;
    case TRACE_LIST:
        text_printf(cx, out, "%s", is_tuple ? "(" : "[");
        print_items(cx, out, value);
        text_printf(cx, out, "%s", is_tuple ? ")" : "]");
        break;
    default: text_printf(cx, out, "None");
    }
}

static void name_result(Trace *trace, TraceValue *value)
{
    const char *letter = value->kind == TRACE_BLOCK ? "b" : value->kind == TRACE_LOOP ? "l" : "v";
    value->name = format_text(trace->sch->cx, "%s%d", letter, trace->results++);
}

void record_step(Trace *trace, Step *step)
{
    Ctx *cx = trace->sch->cx;
    Text *out = &trace->steps;
    TraceValue *result = &step->result;
    text_printf(cx, out, "  ");
    if (result->kind == TRACE_LIST) {
        EACH (item, result->list)
            name_result(trace, item);
        print_items(cx, out, result);
        text_printf(cx, out, "%s", result->list.count == 1 ? ", = " : result->list.count ? " = " : "");
    } else if (result->kind != TRACE_ABSENT) {
        name_result(trace, result);
        text_printf(cx, out, "%s = ", result->name);
    }
    text_printf(cx, out, "sch.%s(", step->primitive->name);
    for (int i = 0, printed = 0; i < MAX_STEP_PARAMS; i++) {
        const char *param = step->primitive->params[i];
        if (step->args[i].kind == TRACE_ABSENT)
            continue;
        text_printf(cx, out, "%s", printed++ ? ", " : "");
        if (param[0] != '*')
            text_printf(cx, out, "%s=", param);
        (param[0] == '*' ? print_items : print_value)(cx, out, &step->args[i]);
    }
    text_printf(cx, out, ")\n");
}

const char *print_trace(Ctx *cx, const Trace *trace)
{
    return format_text(cx, "# from tvm import s_tir\ndef apply_trace(sch: s_tir.Schedule) -> None:\n%s",
                       trace->steps.count ? trace->steps.at : "  pass\n");
}
