/* Expressions: the reuse of their values, lazy choices and vectors. */
#include "ir/walk.h"
#include "llvmgen/emit.h"

static void remember(Emitter *em, Expr e, LLVMValueRef value)
{
    map_put(em->cx, &em->known.values, e, value);
    Exprs *log = e->reads_memory ? &em->known.reading : &em->known.pure;
    PUSH(em->cx, log, e);
}

void bind_var(Emitter *em, Expr var, LLVMValueRef value)
{
    remember(em, var, value);
}

KnownMark mark_known(const Emitter *em)
{
    return (KnownMark){em->known.pure.count, em->known.reading.count};
}

/* Forgets the entries from `first` on whose variables may be among `var_mask`, or all of them if that is 0. */
static void forget(Emitter *em, Exprs *log, int first, uint64_t var_mask)
{
    int kept = first;
    for (int i = first; i < log->count; i++) {
        if ((log->at[i]->var_mask & var_mask) == var_mask)
            map_put(em->cx, &em->known.values, log->at[i], NULL);
        else
            log->at[kept++] = log->at[i];
    }
    log->count = kept;
}

void forget_values_since(Emitter *em, KnownMark mark)
{
    forget(em, &em->known.pure, mark.pure, 0);
    forget(em, &em->known.reading, mark.reading, 0);
}

void forget_var(Emitter *em, KnownMark mark, Expr var)
{
    forget(em, &em->known.pure, mark.pure, var->var_mask);
}

void forget_reads(Emitter *em)
{
    forget(em, &em->known.reading, 0, 0);
}

static bool may_trap(Expr e)
{
    switch (e->op) {
    case OP_LOAD: return !is_safe_load(e);
    case OP_MACHINE:
    case OP_SHUFFLE_XOR: return true;
    case OP_FLOORDIV:
    case OP_FLOORMOD:
    case OP_TRUNCDIV:
    case OP_TRUNCMOD: return constant_divisor(e) <= 0;
    default: return false;
    }
}

typedef struct {
    const Map *known;
    bool found;
} TrapSearch;

static bool look_for_trap(Expr e, void *data)
{
    TrapSearch *search = data;
    if (search->found || map_get(search->known, e))
        return false;
    search->found = may_trap(e);
    return !search->found;
}

static bool must_be_lazy(Emitter *em, Expr arm)
{
    TrapSearch search = {&em->known.values, false};
    visit_expr(arm, look_for_trap, &search);
    return search.found;
}

static LLVMValueRef emit_choice(Emitter *em, Expr condition, Expr if_true, Expr if_false)
{
    LLVMValueRef test = emit_expr(em, condition);
    if (condition->type.lanes > 1 || !(must_be_lazy(em, if_true) || must_be_lazy(em, if_false))) {
        LLVMValueRef first = emit_expr(em, if_true);
        return build_select(em, test, first, emit_expr(em, if_false));
    }
    LLVMBasicBlockRef blocks[] = {new_basic_block(em), new_basic_block(em)}, after = new_basic_block(em);
    LLVMValueRef values[2];
    LLVMBuildCondBr(em->builder, test, blocks[0], blocks[1]);
    for (int i = 0; i < 2; i++) {
        KnownMark mark = mark_known(em);
        enter_block(em, blocks[i]);
        values[i] = emit_expr(em, i == 0 ? if_true : if_false);
        blocks[i] = LLVMGetInsertBlock(em->builder);
        LLVMBuildBr(em->builder, after);
        forget_values_since(em, mark);
    }
    enter_block(em, after);
    LLVMValueRef chosen = LLVMBuildPhi(em->builder, LLVMTypeOf(values[0]), "");
    LLVMAddIncoming(chosen, values, blocks, 2);
    return chosen;
}

static LLVMValueRef build_constant(Emitter *em, Expr e)
{
    LLVMTypeRef type = llvm_type(em, e->type);
    LLVMTypeRef integer = LLVMIntTypeInContext(em->context, (unsigned)bits_of(type));
    return LLVMConstBitCast(LLVMConstInt(integer, value_to_bits(e->type, e->value), false), type);
}

static LLVMValueRef build_ramp(Emitter *em, LLVMValueRef base, LLVMValueRef stride, int lanes)
{
    LLVMValueRef values[MAX_LANES] = {base};
    for (int i = 1; i < lanes; i++)
        values[i] = build_op(em, LLVMAdd, values[i - 1], stride);
    return build_vector(em, values, lanes);
}

static LLVMValueRef emit_concat(Emitter *em, Expr e)
{
    LLVMValueRef *lanes = NEW_ARRAY(em->cx, LLVMValueRef, e->type.lanes);
    int count = 0;
    for (int i = 0; i < e->count; i++) {
        LLVMValueRef part = emit_expr(em, e->args[i]);
        for (int lane = 0; lane < e->args[i]->type.lanes; lane++)
            lanes[count++] = build_lane(em, part, lane);
    }
    return build_vector(em, lanes, count);
}

/* An operation that evaluates all of its operands, of which there are one to three. */
static LLVMValueRef emit_strict(Emitter *em, Expr e)
{
    LLVMValueRef operands[3] = {0};
    for (int i = 0; i < e->count; i++)
        operands[i] = emit_expr(em, e->args[i]);
    switch (e->op) {
    case OP_CAST: return build_conversion(em, e->type, e->args[0]->type, operands[0]);
    case OP_REINTERPRET: return build_cast(em, LLVMBitCast, operands[0], llvm_type(em, e->type));
    case OP_RAMP: return build_ramp(em, operands[0], operands[1], e->type.lanes);
    case OP_BROADCAST: return build_splat(em, operands[0], e->type.lanes);
    case OP_SLICE: return build_slice(em, operands[0], (int)e->integer, e->type.lanes);
    case OP_SHUFFLE_XOR: return build_shuffle_xor(em, e->type, operands);
    default: return build_operation(em, e, operands);
    }
}

static bool is_word_with_constant(Expr e, Op op)
{
    return e->op == op && e->is_data && same_type(e->type, TYPE(U32)) && is_int(e->args[1]);
}

static LLVMValueRef emit_exclusive_or(Emitter *em, Expr e)
{
    Expr masked = e->args[0];
    if (!is_word_with_constant(e, OP_BIT_XOR) || !is_word_with_constant(masked, OP_BIT_AND))
        return emit_strict(em, e);
    return em->backend->mask_and_flip(em, emit_expr(em, masked->args[0]), (uint32_t)masked->args[1]->integer,
                                      (uint32_t)e->args[1]->integer);
}

static LLVMValueRef dispatch(Emitter *em, Expr e)
{
    switch (e->op) {
    case OP_VAR: fail(em->cx, em->cx->here, "the variable '%s' is not defined in this kernel", e->name);
    case OP_DOT4: fail(em->cx, em->cx->here, "a dot product has not been lowered to thread form");
    case OP_LOAD: return emit_load(em, e);
    case OP_ADDRESS: return emit_address(em, e);
    case OP_MACHINE: return emit_machine(em, e);
    case OP_BIT_XOR: return emit_exclusive_or(em, e);
    case OP_CONCAT: return emit_concat(em, e);
    case OP_SELECT: return emit_choice(em, e->args[0], e->args[1], e->args[2]);
    case OP_AND: return emit_choice(em, e->args[0], e->args[1], constant(em->cx, e->type, false));
    case OP_OR: return emit_choice(em, e->args[0], constant(em->cx, e->type, true), e->args[1]);
    default: return emit_strict(em, e);
    }
}

LLVMValueRef emit_expr(Emitter *em, Expr e)
{
    if (e->op == OP_INT || e->op == OP_FLOAT)
        return build_constant(em, e);
    LLVMValueRef value = map_get(&em->known.values, e);
    if (!value) {
        value = dispatch(em, e);
        remember(em, e, value);
    }
    return value;
}
