/* Statements and their control flow. */
#include "ir/walk.h"
#include "llvmgen/emit.h"

#include <llvm-c/DebugInfo.h>

/* The header of a statement: memory may have changed by the time anything else is evaluated. */
static LLVMValueRef emit_once(Emitter *em, Expr e)
{
    LLVMValueRef value = emit_expr(em, e);
    forget_reads(em);
    return value;
}

static void emit_branch(Emitter *em, LLVMBasicBlockRef block, Stmt body, LLVMBasicBlockRef next)
{
    KnownMark mark = mark_known(em);
    enter_block(em, block);
    emit_stmt(em, body);
    LLVMBuildBr(em->builder, next);
    forget_values_since(em, mark);
}

static void emit_if(Emitter *em, Stmt s)
{
    LLVMValueRef condition = emit_once(em, s->branch.condition);
    LLVMBasicBlockRef if_true = new_basic_block(em), after = new_basic_block(em);
    LLVMBasicBlockRef if_false = s->branch.otherwise ? new_basic_block(em) : after;
    LLVMBuildCondBr(em->builder, condition, if_true, if_false);
    emit_branch(em, if_true, s->body, after);
    if (s->branch.otherwise)
        emit_branch(em, if_false, s->branch.otherwise, after);
    enter_block(em, after);
}

static void emit_while(Emitter *em, Stmt s)
{
    LLVMBasicBlockRef test = new_basic_block(em), body = new_basic_block(em), after = new_basic_block(em);
    LLVMBuildBr(em->builder, test);
    enter_block(em, test);
    LLVMBuildCondBr(em->builder, emit_once(em, s->branch.condition), body, after);
    emit_branch(em, body, s->body, test);
    enter_block(em, after);
}

static LLVMValueRef add_counters(Emitter *em, DType type, LLVMValueRef a, LLVMValueRef b)
{
    return is_signed(type) ? LLVMBuildNSWAdd(em->builder, a, b, "") : build_op(em, LLVMAdd, a, b);
}

static bool synchronizes(Stmt s)
{
    if (s->kind == STMT_WHILE)
        return s->branch.condition->has_effects; /* it polls an mbarrier */
    return s->kind == STMT_BARRIER || s->kind == STMT_EVAL;
}

/* Copies of a loop that synchronizes gain nothing, and their addresses would all be kept in registers. */
static void keep_rolled(Emitter *em, LLVMValueRef latch)
{
    static const char hint[] = "llvm.loop.unroll.disable", kind[] = "llvm.loop";
    LLVMMetadataRef name = LLVMMDStringInContext2(em->context, hint, sizeof hint - 1);
    LLVMMetadataRef operands[] = {LLVMTemporaryMDNode(em->context, NULL, 0),
                                  LLVMMDNodeInContext2(em->context, &name, 1)};
    LLVMMetadataRef loop = LLVMMDNodeInContext2(em->context, operands, COUNT_OF(operands));
    LLVMMetadataReplaceAllUsesWith(operands[0], loop);
    LLVMSetMetadata(latch, LLVMGetMDKindIDInContext(em->context, kind, sizeof kind - 1),
                    LLVMMetadataAsValue(em->context, loop));
}

/* The test is at the bottom, which is the form that LLVM's loop passes want. */
static void emit_for(Emitter *em, Stmt s)
{
    if (s->loop.kind == LOOP_BOUND)
        fail(em->cx, s->loc, "a loop bound to %s is not at the start of its kernel", axis_name(s->loop.axis));
    DType type = s->loop.var->type;
    LLVMValueRef first = emit_expr(em, s->loop.min);
    LLVMValueRef extent = emit_once(em, s->loop.extent);
    LLVMValueRef end = add_counters(em, type, first, extent);
    LLVMValueRef runs = compare_int(em, is_signed(type) ? LLVMIntSGT : LLVMIntNE, extent, 0);
    LLVMBasicBlockRef before = LLVMGetInsertBlock(em->builder), body = new_basic_block(em), after = new_basic_block(em);
    if (runs == int_like(em, runs, 1))
        LLVMBuildBr(em->builder, body);
    else
        LLVMBuildCondBr(em->builder, runs, body, after);

    KnownMark mark = mark_known(em);
    enter_block(em, body);
    LLVMValueRef counter = LLVMBuildPhi(em->builder, LLVMTypeOf(first), "");
    bind_var(em, s->loop.var, counter);
    Expr outer = em->counter;
    em->counter = s->loop.var;
    emit_stmt(em, s->body);
    em->counter = outer;
    forget_values_since(em, mark);

    LLVMValueRef next = add_counters(em, type, counter, int_like(em, counter, 1));
    LLVMValueRef goes_on = LLVMBuildICmp(em->builder, is_signed(type) ? LLVMIntSLT : LLVMIntNE, next, end, "");
    LLVMAddIncoming(counter, (LLVMValueRef[]){first, next},
                    (LLVMBasicBlockRef[]){before, LLVMGetInsertBlock(em->builder)}, 2);
    LLVMValueRef latch = LLVMBuildCondBr(em->builder, goes_on, body, after);
    if (em->keeps_loops || find_stmt(em->cx, s->body, synchronizes))
        keep_rolled(em, latch);
    enter_block(em, after);
}

static void emit_let(Emitter *em, Stmt s)
{
    LLVMValueRef value = emit_once(em, s->let.value);
    KnownMark mark = mark_known(em);
    bind_var(em, s->let.var, value);
    emit_stmt(em, s->body);
    forget_var(em, mark, s->let.var);
}

static void dispatch(Emitter *em, Stmt s)
{
    switch (s->kind) {
    case STMT_SEQ:
        EACH (child, s->seq)
            emit_stmt(em, *child);
        break;
    case STMT_FOR: emit_for(em, s); break;
    case STMT_WHILE: emit_while(em, s); break;
    case STMT_IF: emit_if(em, s); break;
    case STMT_LET: emit_let(em, s); break;
    case STMT_ALLOC:
        place_local(em, s->alloc);
        emit_stmt(em, s->body);
        break;
    case STMT_STORE: emit_store(em, s); break;
    case STMT_EVAL: emit_expr(em, s->eval); break;
    case STMT_BARRIER: em->backend->barrier(em); break;
    default: fail(em->cx, s->loc, "this statement has not been lowered to thread form");
    }
}

void emit_stmt(Emitter *em, Stmt s)
{
    Loc outer = em->cx->here;
    if (s->loc.line)
        em->cx->here = s->loc;
    set_debug_column(em, 0);
    dispatch(em, s);
    forget_reads(em);
    em->cx->here = outer;
    set_debug_column(em, 0);
}
