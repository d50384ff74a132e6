/* A builder's life: its handles, its sticky error and its finished function. */
#include "api/builder.h"

#include "api/entry.h"
#include "ir/script/script.h"
#include "ir/verify.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { FROM_NOWHERE, FROM_INTEGER, FROM_REAL, FIRST_BUILDER_ORIGIN };
enum { MAX_LIST_LENGTH = 1 << 16 };

void refuse_misuse(tirc_builder *b, const char *cause)
{
    b->blamed = TIRC_ERROR_USAGE;
    fail(&b->cx, b->cx.here, "%s", cause);
}

/* Handles ---------------------------------------------------------------------------------------------------------- */

tirc_expr tirc_integer(int64_t value)
{
    return (tirc_expr){FROM_INTEGER, (uint64_t)value};
}

tirc_expr tirc_real(double value)
{
    return (tirc_expr){FROM_REAL, float_to_bits(TYPE(F64), value)};
}

static Item handle_item(tirc_builder *b, uint64_t origin, uint64_t position)
{
    if (origin == FROM_NOWHERE)
        refuse_misuse(b, "it was given an empty handle");
    if (origin != b->origin || position >= (uint64_t)b->values.count)
        refuse_misuse(b, "it was given a handle of another builder");
    return b->values.at[position];
}

static Item value_item(tirc_builder *b, tirc_expr e)
{
    if (e.origin == FROM_INTEGER)
        return int_item((int64_t)e.bits);
    if (e.origin == FROM_REAL)
        return real_item(float_from_bits(TYPE(F64), e.bits));
    return handle_item(b, e.origin, e.bits);
}

static Item list_item(tirc_builder *b, tirc_exprs list)
{
    if (list.count > MAX_LIST_LENGTH || (list.count && !list.at))
        refuse_misuse(b, "it was given a list that is NULL or too long");
    Items items = {0};
    for (size_t i = 0; i < list.count; i++)
        PUSH(&b->cx, &items, value_item(b, list.at[i]));
    return tuple_item(&b->el, items);
}

static Item passed_item(tirc_builder *b, Passed passed)
{
    switch (passed.kind) {
    case PASSED_EXPR: return value_item(b, passed.expr);
    case PASSED_LIST: return list_item(b, passed.list);
    case PASSED_BUFFER: return handle_item(b, passed.buffer.origin, passed.buffer.bits);
    case PASSED_NOTHING: return NO_ITEM;
    case PASSED_TEXT: break;
    }
    if (!passed.text)
        refuse_misuse(b, "it was given NULL for a string");
    return string_item(intern_name(&b->cx, &b->names, passed.text));
}

static tirc_expr new_handle(tirc_builder *b, Item item)
{
    tirc_expr handle = {b->origin, (uint64_t)b->values.count};
    PUSH(&b->cx, &b->values, item);
    for (int i = 0; item.kind == ITEM_TUPLE && i < item.items->count; i++)
        PUSH(&b->cx, &b->values, item.items->at[i]);
    return handle;
}

/* Calls ------------------------------------------------------------------------------------------------------------ */

typedef struct {
    tirc_builder *builder;
    BuildStep *step;
    const Passed *passed;
    tirc_expr result;
} BuildCall;

static void run_build_call(Ctx *cx, void *data)
{
    BuildCall *call = data;
    tirc_builder *b = call->builder;
    cx->here = (Loc){b->calls.count + 1, 1};
    PUSH(cx, &b->calls, b->latest_call);
    if (b->script)
        refuse_misuse(b, "the function is finished");
    Item args[MAX_PASSED];
    for (int i = 0; i < MAX_PASSED; i++)
        args[i] = passed_item(b, call->passed[i]);
    Item result = call->step(b, args);
    if (result.kind != ITEM_NONE)
        call->result = new_handle(b, result);
}

tirc_expr take_build_call(tirc_builder *b, const char *call, BuildStep *step, const Passed passed[MAX_PASSED])
{
    BuildCall request = {.builder = b, .step = step, .passed = passed};
    if (b && b->status == TIRC_OK) {
        b->latest_call = call;
        if (!protect(&b->cx, run_build_call, &request))
            b->status = b->blamed;
    }
    return request.result;
}

static Node *name_node(Ctx *cx, const char *text)
{
    return ctx_copy(cx, &(Node){.kind = NODE_NAME, .loc = cx->here, .text = text}, 1, sizeof(Node));
}

Item call_as_script(tirc_builder *b, const char *result, const char *function, Usage usage, Items args)
{
    Ctx *cx = &b->cx;
    Node *call = name_node(cx, NULL);
    call->kind = NODE_CALL;
    PUSH(cx, &call->kids, name_node(cx, format_text(cx, "T.%s", function)));
    EACH (arg, args) {
        const char *name = format_text(cx, "operand"); /* names differ by their addresses */
        bind_name(&b->el, name, *arg);
        PUSH(cx, &call->kids, name_node(cx, name));
    }
    return eval_head(&b->el, call, result ? name_node(cx, result) : NULL, usage);
}

/* The builder ------------------------------------------------------------------------------------------------------ */

static Item start_function(tirc_builder *b, const Item *args)
{
    b->el.func = NEW(&b->cx, Func);
    *b->el.func = (Func){.name = args[0].string, .loc = b->cx.here};
    push_frame(&b->el, NEW(&b->cx, Frame));
    open_root_block(&b->el);
    return NO_ITEM;
}

/* The clock tells it from an earlier builder at the same address. */
static uint64_t new_origin(const tirc_builder *b)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t nanoseconds = (uint64_t)now.tv_sec * 1000000000U + (uint64_t)now.tv_nsec;
    return (((uintptr_t)b * UINT64_C(0x9E3779B97F4A7C15) ^ nanoseconds) >> 1U) + FIRST_BUILDER_ORIGIN;
}

tirc_builder *tirc_builder_new(const char *name)
{
    tirc_builder *b = calloc(1, sizeof *b);
    if (!b)
        return NULL;
    b->el = (Elaborator){.cx = &b->cx, .names = &b->names, .alias = "T."};
    b->signature.cx = &b->cx;
    b->origin = new_origin(b);
    b->blamed = TIRC_ERROR_SOURCE;
    BUILD(b, start_function, PASS_TEXT(name));
    return b;
}

void tirc_builder_free(tirc_builder *builder)
{
    if (builder)
        ctx_release(&builder->cx);
    free(builder);
}

static Item finish_function(tirc_builder *b, const Item *args)
{
    (void)args;
    Ctx *cx = &b->cx;
    if (b->scopes.count) {
        cx->here.line = LAST(b->scopes).call;
        refuse_misuse(b, "its scope has no tirc_end");
    }
    OpenBlock *root = b->el.frame->block;
    b->el.func->body = close_root_block(&b->el, root, pop_frame(&b->el));
    verify(cx, b->el.func, FORM_BLOCK);
    b->script = print_func(cx, b->el.func);
    return NO_ITEM;
}

typedef struct {
    const tirc_builder *builder;
    char **script;
} BuilderRequest;

static void pass_on_failure(Ctx *cx, void *data)
{
    const BuilderRequest *request = data;
    REQUIRE(cx, request, builder);
    const tirc_builder *b = request->builder;
    if (b->status == TIRC_OK)
        return;
    int call = b->cx.error_loc.line ? b->cx.error_loc.line : b->cx.here.line;
    blame(cx, b->status);
    fail(cx, NO_LOC, "%s (call %d): %s", call <= b->calls.count ? b->calls.at[call - 1] : b->latest_call, call,
         b->cx.error);
}

tirc_status tirc_builder_status(const tirc_builder *builder, tirc_error *error)
{
    return enter(pass_on_failure, &(BuilderRequest){.builder = builder}, error);
}

static void finish_once(tirc_builder *b, const char *call)
{
    if (b && !b->script)
        take_build_call(b, call, finish_function, (Passed[MAX_PASSED]){PASS_NOTHING});
}

tirc_status tirc_builder_compile(tirc_builder *builder, const tirc_compile_options *options, tirc_module **module,
                                 tirc_error *error)
{
    if (module)
        *module = NULL;
    finish_once(builder, __func__);
    if (!builder || builder->status != TIRC_OK)
        return tirc_builder_status(builder, error);
    return tirc_compile(builder->script, strlen(builder->script), options, module, error);
}

static void give_script(Ctx *cx, void *data)
{
    const BuilderRequest *request = data;
    REQUIRE(cx, request, script);
    *request->script = NULL;
    pass_on_failure(cx, data);
    blame(cx, TIRC_ERROR_SOURCE);
    *request->script = export_bytes(cx, (Bytes){request->builder->script, strlen(request->builder->script)});
}

tirc_status tirc_builder_script(tirc_builder *builder, char **script, tirc_error *error)
{
    finish_once(builder, __func__);
    return enter(give_script, &(BuilderRequest){builder, script}, error);
}
