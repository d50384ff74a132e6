#include "api/entry.h"
#include "api/module.h"
#include "ir/script/script.h"

#include <string.h>

static Bytes bytes_of_text(const char *text)
{
    return (Bytes){text, strlen(text)};
}

static Bytes script_of(Ctx *cx, const tirc_module *module, const Func *func)
{
    blame(cx, TIRC_ERROR_SOURCE);
    inherit_exprs(cx, &module->cx);
    return bytes_of_text(print_func(cx, func));
}

static const char *trace_of(Ctx *cx, tirc_module *module)
{
    const char *tuned = module_tuned(cx, module)->trace;
    return tuned ? tuned : print_trace(cx, module->trace ? module->trace : &(Trace){0});
}

static const Func *block_form(Ctx *cx, tirc_module *module)
{
    if (needs_planning(cx, module->func))
        return module_lowered(cx, module)->fused;
    return module_tuned(cx, module)->func ? module->tuned.func : module->func;
}

static Bytes bytes_in_format(Ctx *cx, tirc_module *module, tirc_format format)
{
    const Target *target = module->target;
    if (format == TIRC_FORMAT_SOURCE || format == TIRC_FORMAT_TIR || format == TIRC_FORMAT_LOWERED ||
        format == TIRC_FORMAT_TRACE)
        require_compiled(cx, use_module(cx, module), "loops to print");
    switch (format) {
    case TIRC_FORMAT_MODULE: return save_modules(cx, &module, 1);
    case TIRC_FORMAT_SOURCE: return script_of(cx, module, module->func);
    case TIRC_FORMAT_TIR: return script_of(cx, module, block_form(cx, module));
    case TIRC_FORMAT_LOWERED: return script_of(cx, module, module_lowered(cx, module)->func);
    case TIRC_FORMAT_TRACE: return bytes_of_text(trace_of(cx, module));
    case TIRC_FORMAT_LLVM: return module_code(cx, module, CODE_LLVM_TEXT);
    case TIRC_FORMAT_ASM: return module_code(cx, module, CODE_ASSEMBLY);
    case TIRC_FORMAT_PTX:
        if (target->vendor != VENDOR_NVIDIA)
            fail(cx, NO_LOC, "PTX is for NVIDIA targets, and %s is AMD's", target->name);
        return module_code(cx, module, CODE_ASSEMBLY);
    case TIRC_FORMAT_HSACO:
        if (target->vendor != VENDOR_AMD)
            fail(cx, NO_LOC, "a code object (hsaco) is for AMD targets, and %s is NVIDIA's", target->name);
        return module_code(cx, module, CODE_OBJECT);
    }
    fail(cx, NO_LOC, "there is no format number %d", (int)format);
}

typedef struct {
    tirc_module *module;
    tirc_format format;
    char **bytes;
    size_t size;
} Emit;

static void emit(Ctx *cx, void *data)
{
    Emit *request = data;
    REQUIRE(cx, request, bytes);
    *request->bytes = NULL;
    Bytes bytes = bytes_in_format(cx, checked_module(cx, request->module), request->format);
    *request->bytes = export_bytes(cx, bytes);
    request->size = bytes.size;
}

tirc_status tirc_emit(tirc_module *module, tirc_format format, char **bytes, size_t *size, tirc_error *error)
{
    Emit request = {module, format, bytes, 0};
    tirc_status status = enter(emit, &request, error);
    if (size)
        *size = request.size;
    return status;
}
