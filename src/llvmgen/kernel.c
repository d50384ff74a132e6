/* Entry points: their arguments, shared memory and thread coordinates. */
#include "base/integer.h"
#include "base/plan.h"
#include "ir/walk.h"
#include "llvmgen/emit.h"

#include <llvm-c/DebugInfo.h>
#include <string.h>

enum { SHARED_ALIGNMENT = 128, MAX_ARGUMENT_BYTES = 4096 };
/* TMA and wgmma swizzle by the address, in a pattern that repeats after so many bytes. */
enum { SWIZZLED_ALIGNMENT = 1024 };

/* Neither vendor's assembly can quote a name, and some are taken by the math library, LLVM or PTX. */
static void check_name(Emitter *em, const char *name)
{
    static const char allowed[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    bool is_identifier = name[0] > '9' && name[strspn(name, allowed)] == '\0';
    bool is_mangled = strncmp(name, "_Z", 2) == 0 && name[2] >= '0' && name[2] <= '9';
    bool is_taken = is_mangled || strncmp(name, "__nv", 4) == 0 || strcmp(name, "WARP_SZ") == 0;
    if (!is_identifier || is_taken || strcmp(name, "_") == 0)
        fail(em->cx, em->cx->here, "a kernel cannot be named '%s'", name);
    if (LLVMGetNamedFunction(em->module, name))
        fail(em->cx, em->cx->here, "two kernels are named '%s'", name);
}

static LLVMTypeRef kernel_type(Emitter *em, Stmt kernel)
{
    VEC(LLVMTypeRef) types = {0};
    int64_t bytes = 8 * (int64_t)kernel->kernel.buffers.count;
    EACH (buffer, kernel->kernel.buffers)
        PUSH(em->cx, &types, LLVMPointerTypeInContext(em->context, GLOBAL_SPACE));
    EACH (scalar, kernel->kernel.scalars) {
        DType type = (*scalar)->type;
        if (type.lanes != 1 || type_bytes(type) == 0)
            fail(em->cx, em->cx->here, "a kernel cannot take an argument of type %s", type_name(type).text);
        PUSH(em->cx, &types, storage_type(em, type.scalar == SCALAR_F16 ? TYPE(U16) : type));
        bytes = round_up(bytes, type_bytes(type)) + type_bytes(type);
    }
    for (int i = 0; i < kernel->kernel.maps.count; i++) {
        PUSH(em->cx, &types, LLVMPointerTypeInContext(em->context, 0));
        bytes = round_up(bytes, ENCODED_MAP_ALIGNMENT) + ENCODED_MAP_BYTES;
    }
    if (bytes > MAX_ARGUMENT_BYTES)
        fail(em->cx, em->cx->here, "the kernel's arguments take %lld bytes, and the limit is %d", (long long)bytes,
             MAX_ARGUMENT_BYTES);
    return LLVMFunctionType(llvm_type(em, TYPE(VOID)), types.at, (unsigned)types.count, false);
}

static void add_attribute(Emitter *em, int index, const char *name)
{
    LLVMAddAttributeAtIndex(em->function, (LLVMAttributeIndex)index, enum_attribute(em, name, 0));
}

static bool may_overlap(Stmt kernel, int position)
{
    const AttrValue *positions = find_attr(kernel->attrs, ATTR_MAY_OVERLAP);
    for (int i = 0; positions && i < positions->list.count; i++)
        if (equals_int(positions->list.at[i].expr, position))
            return true;
    return false;
}

/* Unless it is a grid constant, LLVM copies the map to local memory, where TMA cannot read it. */
static void pass_as_map(Emitter *em, int index)
{
    static const char constant[] = "nvvm.grid_constant";
    LLVMTypeRef bytes = LLVMArrayType2(llvm_type(em, TYPE(U8)), ENCODED_MAP_BYTES);
    const LLVMAttributeRef attributes[] = {
        LLVMCreateTypeAttribute(em->context, LLVMGetEnumAttributeKindForName("byval", strlen("byval")), bytes),
        enum_attribute(em, "align", ENCODED_MAP_ALIGNMENT),
        LLVMCreateStringAttribute(em->context, constant, strlen(constant), "", 0)};
    for (int i = 0; i < COUNT_OF(attributes); i++)
        LLVMAddAttributeAtIndex(em->function, (LLVMAttributeIndex)index, attributes[i]);
}

static void bind_arguments(Emitter *em, Stmt kernel)
{
    Buffers written = footprint(em->cx, kernel).written;
    bool has_barrier = find_stmt(em->cx, kernel->body, is_barrier) || find_attr(kernel->attrs, ATTR_UNIFORM_WARPS);
    int count = 0;
    EACH (buffer, kernel->kernel.buffers) {
        LLVMValueRef pointer = LLVMGetParam(em->function, (unsigned)count++);
        place_buffer(em, *buffer, pointer, count);
        bool is_written = has_buffer(written, *buffer);
        if (!is_written)
            add_attribute(em, count, "readonly");
        /* noalias would tell LLVM that a barrier cannot reveal another thread's writes. */
        if ((!is_written || !has_barrier) && !may_overlap(kernel, count - 1))
            add_attribute(em, count, "noalias");
    }
    EACH (scalar, kernel->kernel.scalars) {
        DType type = (*scalar)->type;
        LLVMValueRef bits = LLVMGetParam(em->function, (unsigned)count++);
        bind_var(em, *scalar, from_storage(em, type, build_cast(em, LLVMBitCast, bits, storage_type(em, type))));
    }
    EACH (map, kernel->kernel.maps) {
        bind_var(em, map->var, LLVMGetParam(em->function, (unsigned)count++));
        pass_as_map(em, count);
    }
}

static LLVMValueRef shared_memory(Emitter *em)
{
    if (!em->shared_memory) {
        LLVMTypeRef bytes = LLVMArrayType2(llvm_type(em, TYPE(U8)), 0);
        em->shared_memory = LLVMAddGlobalInAddressSpace(em->module, bytes, "tirc$shared", SHARED_SPACE);
        LLVMSetAlignment(em->shared_memory, target_has(em->target, CAP_WGMMA) ? SWIZZLED_ALIGNMENT : SHARED_ALIGNMENT);
    }
    return em->shared_memory;
}

static void place_shared_buffers(Emitter *em, Stmt kernel)
{
    int number = (int)LLVMCountParams(em->function);
    EACH (buffer, kernel->kernel.shared) {
        LLVMValueRef offset = emit_expr(em, (*buffer)->offset);
        LLVMValueRef base = LLVMBuildGEP2(em->builder, llvm_type(em, TYPE(U8)), shared_memory(em), &offset, 1, "");
        place_buffer(em, *buffer, base, ++number);
    }
}

/* The loop's extent if that is a constant which a launch can have, else 0. */
static int64_t fixed_extent(Stmt loop, int64_t limit)
{
    Expr extent = loop->loop.extent;
    return is_int(extent) && extent->integer > 0 && extent->integer <= limit ? extent->integer : 0;
}

static LLVMValueRef read_axis(Emitter *em, Axis axis, int64_t bound, bool is_uniform)
{
    if (bound == 1)
        return int32(em, 0);
    LLVMValueRef position = build_call(em, declare_intrinsic(em, em->backend->axis_registers[axis]), NULL, 0);
    if (is_uniform)
        position = em->backend->from_first_lane(em, position);
    unsigned range = LLVMGetEnumAttributeKindForName("range", strlen("range"));
    const uint64_t low = 0, high = (uint64_t)bound;
    LLVMAddCallSiteAttribute(position, LLVMAttributeReturnIndex,
                             LLVMCreateConstantRangeAttribute(em->context, range, 32, &low, &high));
    return position;
}

/* Binds the variables of the loops that the launch stands for, and returns what is inside them. */
static Stmt bind_axes(Emitter *em, Stmt kernel)
{
    Stmt s = kernel->body;
    int block[3] = {1, 1, 1};
    for (; s->kind == STMT_FOR && s->loop.kind == LOOP_BOUND && s->loop.axis <= AXIS_THREAD_Z; s = s->body) {
        Axis axis = s->loop.axis;
        bool is_thread = axis >= AXIS_THREAD_X;
        int64_t limit = is_thread ? em->target->max_block[axis - AXIS_THREAD_X] : max_grid_extent(em->target, axis, 1);
        int64_t extent = fixed_extent(s, limit);
        if (is_thread)
            block[axis - AXIS_THREAD_X] = (int)extent;
        bool is_uniform = axis == AXIS_THREAD_Y && find_attr(kernel->attrs, ATTR_UNIFORM_WARPS);
        LLVMValueRef position = read_axis(em, axis, extent ? extent : limit, is_uniform);
        position = build_conversion(em, s->loop.var->type, TYPE(U32), position);
        bind_var(em, s->loop.var, build_op(em, LLVMAdd, position, emit_expr(em, s->loop.min)));
    }
    em->backend->describe_kernel(em, block[0] && block[1] && block[2] ? block : NULL, kernel->attrs);
    return s;
}

static void emit_kernel(Emitter *em, Stmt kernel, LLVMMetadataRef debug_scope)
{
    em->cx->here = kernel->loc;
    check_name(em, kernel->kernel.name);
    em->function = LLVMAddFunction(em->module, kernel->kernel.name, kernel_type(em, kernel));
    em->debug_scope = debug_scope;
    em->keeps_loops = int_attr(em->cx, kernel->attrs, ATTR_KEEPS_LOOPS, false);
    em->places = (Map){0};
    em->known = (KnownValues){0};
    LLVMSetSubprogram(em->function, debug_scope);
    LLVMSetFunctionCallConv(em->function, em->backend->kernel_convention);
    add_attribute(em, LLVMAttributeFunctionIndex, "convergent");
    add_attribute(em, LLVMAttributeFunctionIndex, "nounwind");
    add_kernel_attribute(em, "target-cpu", em->target->name);
    add_kernel_attribute(em, "target-features", em->target->features);

    enter_block(em, new_basic_block(em));
    set_debug_column(em, 0);
    bind_arguments(em, kernel);
    Stmt body = bind_axes(em, kernel);
    place_shared_buffers(em, kernel);
    find_separate_registers(em, body);
    emit_stmt(em, body);
    LLVMBuildRetVoid(em->builder);
}

static void dispose_debug_builder(void *builder)
{
    LLVMDisposeDIBuilder(builder);
}

void emit_kernels(Emitter *em, Stmts kernels)
{
    /* The locations are for the simulator. If DWARF were emitted, ptxas would build slow debug code. */
    LLVMDIBuilderRef debug = LLVMCreateDIBuilder(em->module);
    Cleanup *cleanup = defer(em->cx, dispose_debug_builder, debug);
    LLVMMetadataRef file = LLVMDIBuilderCreateFile(debug, "script", strlen("script"), "", 0);
    LLVMDIBuilderCreateCompileUnit(debug, LLVMDWARFSourceLanguagePython, file, "", 0, true, "", 0, 0, "", 0,
                                   LLVMDWARFEmissionNone, 0, false, false, "", 0, "", 0);
    LLVMMetadataRef signature = LLVMDIBuilderCreateSubroutineType(debug, file, NULL, 0, LLVMDIFlagZero);
    add_module_flag(em, "Debug Info Version", (int)LLVMDebugMetadataVersion());

    Loc outer = em->cx->here;
    EACH (kernel, kernels) {
        const char *name = (*kernel)->kernel.name;
        unsigned line = (unsigned)(*kernel)->loc.line;
        emit_kernel(em, *kernel,
                    LLVMDIBuilderCreateFunction(debug, file, name, strlen(name), "", 0, file, line, signature, false,
                                                true, line, LLVMDIFlagZero, true));
    }
    em->cx->here = outer;
    LLVMDIBuilderFinalize(debug);
    cleanup_now(cleanup);
}
