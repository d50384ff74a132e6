#include "passes/schedule/trace.h"

#include "ir/script/encoding.h"
#include "ir/script/syntax.h"
#include "passes/schedule/record.h"

#include <math.h>

/* Names can nest lists without end, so the values that one line builds are counted. */
enum { MAX_LIST_VALUES = 4096, MAX_LIST_DEPTH = 8 };

Trace *start_trace(Ctx *cx, const Func *func, uint64_t seed)
{
    Trace *trace = NEW(cx, Trace);
    trace->sch = start_schedule(cx, func, seed);
    return trace;
}

/* Values */

/* What a call such as T.int64(4) or tvm.tirx.IndexMap.from_func(...) calls, without what comes before the last dot. */
static const char *callee_name(const Node *node)
{
    return node->kind == NODE_CALL && node->kids.at[0]->kind == NODE_ATTRIBUTE ? node->kids.at[0]->text : "";
}

/* The operand of a conversion between integer types, or NULL. */
static const Node *converted(const Node *node)
{
    if (word_position("int32 int64 bool", callee_name(node)) >= 0 && node->kids.count == 2)
        return node->kids.at[1];
    bool is_cast =
        same_text(callee_name(node), "Cast") && node->kids.count == 3 && node->kids.at[1]->kind == NODE_STRING;
    return is_cast && word_position("int32 int64", node->kids.at[1]->text) >= 0 ? node->kids.at[2] : NULL;
}

static TraceValue evaluate_node(Trace *trace, const Node *node);

static Expr named_index(Trace *trace, const Node *node, Exprs params)
{
    Ctx *cx = trace->sch->cx;
    Exprs vars = joined_exprs(cx, params, sizes_of(cx, trace->sch->source));
    EACH (var, vars)
        if (is_integer((*var)->type) && same_text((*var)->name, node->text))
            return *var;
    return NULL;
}

static Expr index_expr(Trace *trace, const Node *node, Exprs params, DType type)
{
    Ctx *cx = trace->sch->cx;
    Expr named = node->kind == NODE_NAME ? named_index(trace, node, params) : NULL;
    if (named)
        return cast(cx, type, named);
    const Node *operand = converted(node);
    if (operand)
        return index_expr(trace, operand, params, type);
    if (node->kind == NODE_UNARY && same_text(node->text, "-"))
        return sub(cx, 0, index_expr(trace, node->kids.at[0], params, type));
    if (node->kind == NODE_BINARY) {
        Op op = node->infix->op;
        if (op != OP_ADD && op != OP_SUB && op != OP_MUL && op != OP_FLOORDIV && op != OP_FLOORMOD)
            fail(cx, node->loc, "a trace computes only with +, -, *, // and %%");
        Expr left = index_expr(trace, node->kids.at[0], params, type);
        Expr right = index_expr(trace, node->kids.at[1], params, type);
        cx->here = node->loc;
        if ((op == OP_FLOORDIV || op == OP_FLOORMOD) && equals_int(right, 0))
            fail(cx, node->loc, "this divides by zero");
        return binary(cx, op, left, right);
    }
    TraceValue value = evaluate_node(trace, node);
    if (value.kind != TRACE_INT || value.integer != wrap_integer(type, value.integer))
        fail(cx, node->loc, "this must be an integer that fits %s", type_name(type).text);
    return constant(cx, type, value.integer);
}

static IndexMap index_map_of(Trace *trace, const Node *lambda)
{
    Ctx *cx = trace->sch->cx;
    IndexMap map = {0};
    for (int i = 0; i < lambda->kids.count - 1; i++) {
        for (int j = 0; j < i; j++)
            if (lambda->kids.at[j]->text == lambda->kids.at[i]->text)
                fail(cx, lambda->kids.at[i]->loc, "two parameters are named '%s'", lambda->kids.at[i]->text);
        PUSH(cx, &map.params, new_var(cx, lambda->kids.at[i]->text, trace->sch->index_type));
    }
    Node *body = LAST(lambda->kids);
    Nodes results = body->kind == NODE_TUPLE ? body->kids : (Nodes){&body, 1, 0};
    EACH (result, results)
        PUSH(cx, &map.results, index_expr(trace, *result, map.params, trace->sch->index_type));
    return map;
}

static TraceValue value_of_name(Trace *trace, const Node *node)
{
    int word = word_position("False True None", node->text);
    if (word >= 0)
        return word == 2 ? (TraceValue){.kind = TRACE_NONE} : (TraceValue){TRACE_BOOL, .integer = word};
    const TraceValue *value = map_get(&trace->values, node->text);
    if (!value)
        fail(trace->sch->cx, node->loc, "no earlier line assigns '%s'", node->text);
    return *value;
}

static int count_values(const TraceValue *value, int depth)
{
    int count = depth > MAX_LIST_DEPTH ? MAX_LIST_VALUES : 1;
    for (int i = 0; i < value->list.count && count <= MAX_LIST_VALUES; i++)
        count += count_values(&value->list.at[i], depth + 1);
    return count;
}

static TraceValue list_of(Trace *trace, const Node *node)
{
    TraceValue list = {.kind = TRACE_LIST};
    EACH (item, node->kids)
        PUSH(trace->sch->cx, &list.list, evaluate_node(trace, *item));
    if (count_values(&list, 0) > MAX_LIST_VALUES)
        fail(trace->sch->cx, node->loc, "a list may hold %d values, nested %d deep", MAX_LIST_VALUES, MAX_LIST_DEPTH);
    return list;
}

static TraceValue item_of(Trace *trace, const Node *node)
{
    TraceValue list = evaluate_node(trace, node->kids.at[0]);
    TraceValue index = node->kids.count == 2 ? evaluate_node(trace, node->kids.at[1]) : (TraceValue){0};
    if (index.kind != TRACE_INT || index.integer < -list.list.count || index.integer >= list.list.count)
        fail(trace->sch->cx, node->loc, "this must pick one of a list's %d items by its position", list.list.count);
    return list.list.at[index.integer < 0 ? index.integer + list.list.count : index.integer];
}

/* Steps */

static void read_arguments(Trace *trace, const Node *call, Step *step)
{
    Ctx *cx = trace->sch->cx;
    const Primitive *primitive = step->primitive;
    const char *const *params = primitive->params;
    for (int i = 1; i < call->kids.count; i++) {
        const Node *node = call->kids.at[i];
        bool is_named = node->kind == NODE_KEYWORD;
        TraceValue value = evaluate_node(trace, is_named ? node->kids.at[0] : node);
        if (!is_named && params[0] && params[0][0] == '*') {
            step->args[0].kind = TRACE_LIST;
            PUSH(cx, &step->args[0].list, value);
            continue;
        }
        int position = is_named ? 0 : i - 1;
        while (is_named && position < MAX_STEP_PARAMS && params[position] && !same_text(params[position], node->text))
            position++;
        if (position >= MAX_STEP_PARAMS || !params[position])
            fail(cx, node->loc, "%s takes no such argument", primitive->name);
        if (step->args[position].kind != TRACE_ABSENT)
            fail(cx, node->loc, "'%s' is given twice", params[position]);
        step->args[position] = value;
    }
    for (int i = 0; i < primitive->required; i++)
        if (step->args[i].kind == TRACE_ABSENT)
            fail(cx, call->loc, "%s needs the argument '%s'", primitive->name, params[i]);
}

/* A step, with the names that are to take its results apart. */
typedef struct {
    Step step;
    const Node *targets;
} Assignment;

static void check_unpacking(Ctx *cx, const Node *targets, const TraceValue *value)
{
    if (targets->kind != NODE_NAME && targets->kind != NODE_TUPLE)
        fail(cx, targets->loc, "a trace assigns only to names");
    if (targets->kind == NODE_TUPLE && (value->kind != TRACE_LIST || value->list.count != targets->kids.count))
        fail(cx, targets->loc, "there are %d names for %d results", targets->kids.count,
             value->kind == TRACE_LIST ? value->list.count : value->kind > TRACE_NONE);
    for (int i = 0; targets->kind == NODE_TUPLE && i < targets->kids.count; i++)
        check_unpacking(cx, targets->kids.at[i], &value->list.at[i]);
}

static void take_assigned_step(Schedule *sch, void *data)
{
    Assignment *assignment = data;
    assignment->step.primitive->take(&assignment->step);
    if (assignment->targets)
        check_unpacking(sch->cx, assignment->targets, &assignment->step.result);
}

static bool is_step(const Trace *trace, const Node *node)
{
    const Node *receiver = callee_name(node)[0] ? node->kids.at[0]->kids.at[0] : NULL;
    return receiver && receiver->kind == NODE_NAME && same_text(receiver->text, trace->receiver);
}

static TraceValue call_primitive(Trace *trace, const Node *call, const Node *targets)
{
    Schedule *sch = trace->sch;
    Ctx *cx = sch->cx;
    Assignment assignment = {{sch, .primitive = find_primitive(callee_name(call))}, targets};
    if (!assignment.step.primitive)
        fail(cx, call->loc, "tirc has no schedule primitive '%s'", callee_name(call));
    read_arguments(trace, call, &assignment.step);
    sch->step = call->kids.at[0]->kids.at[0]->loc;
    cx->here = sch->source->loc;
    if (!try_step(sch, take_assigned_step, &assignment))
        fail(cx, sch->step, "%s: %s", assignment.step.primitive->name, format_text(cx, "%s", cx->error));
    record_step(trace, &assignment.step);
    return assignment.step.result.kind == TRACE_ABSENT ? (TraceValue){.kind = TRACE_NONE} : assignment.step.result;
}

static TraceValue evaluate_node(Trace *trace, const Node *node)
{
    Ctx *cx = trace->sch->cx;
    switch (node->kind) {
    case NODE_NAME: return value_of_name(trace, node);
    case NODE_STRING: return (TraceValue){TRACE_STRING, .string = node->text};
    case NODE_TUPLE: return list_of(trace, node);
    case NODE_SUBSCRIPT: return item_of(trace, node);
    case NODE_LAMBDA: return (TraceValue){TRACE_MAP, .map = index_map_of(trace, node)};
    case NODE_NUMBER:
        if (node->number.is_real ? isinf(node->number.real) : node->number.integer > INT64_MAX)
            fail(cx, node->loc, "this number is too large");
        return node->number.is_real ? (TraceValue){TRACE_REAL, .real = node->number.real}
                                    : (TraceValue){TRACE_INT, .integer = (int64_t)node->number.integer};
    default: break;
    }
    if (node->kind == NODE_BINARY || (node->kind == NODE_UNARY && same_text(node->text, "-"))) {
        Expr number = index_expr(trace, node, (Exprs){0}, TYPE(I64));
        if (is_int(number))
            return (TraceValue){TRACE_INT, .integer = number->integer};
    }
    if (is_step(trace, node))
        return call_primitive(trace, node, NULL);
    /* The inverse that may follow the map is not needed. */
    if (same_text(callee_name(node), "from_func") && node->kids.count > 1)
        return evaluate_node(trace, node->kids.at[1]);
    const Node *operand = converted(node);
    if (!operand)
        fail(cx, node->loc, "a trace holds only calls of %s, names, constants, lists and lambdas", trace->receiver);
    return evaluate_node(trace, operand);
}

static void assign_names(Trace *trace, const Node *targets, const TraceValue *value)
{
    Ctx *cx = trace->sch->cx;
    if (targets->kind == NODE_NAME)
        map_put(cx, &trace->values, targets->text, ctx_copy(cx, value, 1, sizeof *value));
    for (int i = 0; targets->kind == NODE_TUPLE && i < targets->kids.count; i++)
        assign_names(trace, targets->kids.at[i], &value->list.at[i]);
}

static void run_lines(Trace *trace, Lines lines)
{
    Ctx *cx = trace->sch->cx;
    EACH (next, lines) {
        const Line *line = *next;
        if ((line->kind != LINE_EXPRESSION && line->kind != LINE_ASSIGN) || line->targets.count > 1)
            fail(cx, line->loc, "each line of a trace is one call or one assignment");
        const Node *targets = line->targets.count ? line->targets.at[0] : NULL;
        TraceValue value = is_step(trace, line->value) ? call_primitive(trace, line->value, targets)
                                                       : evaluate_node(trace, line->value);
        if (targets) {
            check_unpacking(cx, targets, &value);
            assign_names(trace, targets, &value);
        }
    }
}

/* Gives whether it ends with a colon. */
static bool skip_line(Ctx *cx, Lexer *lexer)
{
    bool opens_suite = false;
    for (; !at_line_end(lexer); next_token(lexer)) {
        if (lexer->token.kind == TOKEN_ERROR)
            fail(cx, lexer->token.loc, "%.*s", lexer->token.length, lexer->token.text);
        opens_suite = token_is(lexer, ":");
    }
    next_token(lexer);
    return opens_suite;
}

/* Stands on `def`, and goes on to the next line. The function's first parameter is the schedule. */
static void read_signature(Trace *trace, Lexer *lexer)
{
    Ctx *cx = trace->sch->cx;
    Loc start = lexer->token.loc;
    for (int i = 0; i < 3 && !at_line_end(lexer); i++)
        next_token(lexer);
    if (lexer->token.kind == TOKEN_NAME)
        trace->receiver = intern_bytes(cx, &trace->names, lexer->token.text, (size_t)lexer->token.length);
    if (!skip_line(cx, lexer))
        fail(cx, start, "the steps of a trace's function go on the lines below its def");
}

static void refuse_control_flow(Ctx *cx, const Lexer *lexer)
{
    static const char *const words[] = {"for", "while", "if", "with", "try", "def", "class", "@"};
    for (int i = 0; i < COUNT_OF(words); i++)
        if (token_is(lexer, words[i]))
            fail(cx, lexer->token.loc,
                 "this '%s' is Python metaprogramming, which tirc does not run; write out the steps, one after another",
                 words[i]);
}

/* What Python ignores after the last step: `return`, perhaps of the schedule. */
static bool is_final_return(const Trace *trace, Lexer ahead)
{
    if (!token_is(&ahead, "return"))
        return false;
    next_token(&ahead);
    if (token_is(&ahead, trace->receiver))
        next_token(&ahead);
    if (ahead.token.kind == TOKEN_NEWLINE)
        next_token(&ahead);
    if (ahead.token.kind != TOKEN_END)
        fail(trace->sch->cx, ahead.token.loc, "nothing but %s may follow a trace's return", trace->receiver);
    return true;
}

void replay_trace(Trace *trace, Bytes text)
{
    Ctx *cx = trace->sch->cx;
    check_is_text(cx, text, "trace");
    trace->receiver = "sch";
    int def_indent = -1;
    Lexer lexer = start_lexer(text, (Loc){1, 1});
    while (lexer.token.kind != TOKEN_END && !is_final_return(trace, lexer)) {
        /* Python would run such a line before the function's steps. */
        if (lexer.indent.wide <= def_indent)
            fail(cx, lexer.token.loc, "this is outside the trace's function, which must come last");
        if (def_indent < 0 && token_is(&lexer, "def")) {
            def_indent = lexer.indent.wide;
            read_signature(trace, &lexer);
            continue;
        }
        refuse_control_flow(cx, &lexer);
        if (!token_is(&lexer, "import") && !token_is(&lexer, "from"))
            run_lines(trace, parse_simple_line(cx, &trace->names, lexer));
        skip_line(cx, &lexer);
    }
}
