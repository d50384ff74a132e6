/* Buffers, addresses, loads and stores. */
#include "ir/walk.h"
#include "llvmgen/emit.h"

enum { LOCAL_ALIGNMENT = 16 };

typedef struct {
    LLVMValueRef base;
    int number;
} Place;

void place_buffer(Emitter *em, Buffer buffer, LLVMValueRef base, int number)
{
    map_put(em->cx, &em->places, buffer, ctx_copy(em->cx, &(Place){base, number}, 1, sizeof(Place)));
}

static const Place *place_of(Emitter *em, Buffer buffer)
{
    const Place *place = map_get(&em->places, buffer);
    if (!place)
        fail(em->cx, em->cx->here, "the buffer '%s' is not defined in this kernel", buffer->name);
    return place;
}

int buffer_number(Emitter *em, Buffer buffer)
{
    return place_of(em, buffer)->number;
}

static bool note_separate_registers(Stmt s, void *data)
{
    Emitter *em = data;
    Expr first = s->kind == STMT_EVAL && s->eval->count ? s->eval->args[0] : NULL;
    if (first && first->op == OP_ADDRESS && first->buffer->scope == SCOPE_LOCAL &&
        element_bytes(first->buffer->type) == 4)
        add_buffer(em->cx, &em->separate_registers, first->buffer);
    return true;
}

void find_separate_registers(Emitter *em, Stmt body)
{
    em->separate_registers.count = 0;
    if (target_has(em->target, CAP_WGMMA))
        visit_stmts(em->cx, body, note_separate_registers, em);
}

/* The copies of an unrolled body share one allocation. */
void place_local(Emitter *em, Buffer buffer)
{
    if (map_get(&em->places, buffer))
        return;
    if (buffer->scope != SCOPE_LOCAL || buffer->shape.count != 1 || !is_int(buffer->shape.at[0]))
        fail(em->cx, em->cx->here, "the buffer '%s' has not been lowered to thread form", buffer->name);
    LLVMBasicBlockRef current = LLVMGetInsertBlock(em->builder), entry = LLVMGetEntryBasicBlock(em->function);
    LLVMPositionBuilder(em->builder, entry, LLVMGetFirstInstruction(entry));
    LLVMTypeRef array = LLVMArrayType2(storage_type(em, buffer->type), (uint64_t)buffer->shape.at[0]->integer);
    LLVMValueRef base = LLVMBuildAlloca(em->builder, array, "");
    LLVMSetAlignment(base, LOCAL_ALIGNMENT);
    LLVMPositionBuilderAtEnd(em->builder, current);
    place_buffer(em, buffer, base, 0);
}

static Expr first_index(Expr index)
{
    return index->op == OP_RAMP ? index->args[0] : index;
}

bool is_safe_load(Expr e)
{
    Expr first = first_index(e->args[0]), size = e->buffer->shape.at[0];
    return e->buffer->scope == SCOPE_LOCAL && is_int(first) && is_int(size) && first->integer >= 0 &&
           first->integer <= size->integer - e->type.lanes;
}

static bool is_signed_widening(Expr e)
{
    return e->op == OP_CAST && is_signed(e->type) && is_signed(e->args[0]->type) &&
           element_bytes(e->args[0]->type) <= element_bytes(e->type);
}

/* Takes a constant term out of `*index`, which stays signed. Sums that may wrap are left whole. */
static int64_t take_constant_term(Expr *index)
{
    Expr sum = is_signed_widening(*index) ? (*index)->args[0] : *index;
    bool is_exact = !sum->is_data || sum->type.scalar == SCALAR_I64;
    if (!is_exact || (sum->op != OP_ADD && sum->op != OP_SUB) || !is_int(sum->args[1]))
        return 0;
    *index = sum->args[0];
    uint64_t term = (uint64_t)sum->args[1]->integer;
    return (int64_t)(sum->op == OP_ADD ? term : 0 - term);
}

/* Takes the terms that change within the innermost loop out of `*index`, if others stay. NULL if there are no such. */
static Expr take_moving_terms(Emitter *em, Expr *index)
{
    Ctx *cx = em->cx;
    Expr sum = is_signed_widening(*index) ? (*index)->args[0] : *index, parts[2] = {NULL, NULL};
    Exprs terms = {0};
    flatten_chain(cx, OP_ADD, sum, &terms);
    EACH (term, terms) {
        Expr *part = &parts[(*term)->is_data || uses_var(*term, em->counter)];
        *part = *part ? add(cx, *part, *term) : *term;
    }
    if (!parts[0] || !parts[1] || (sum->is_data && sum->type.scalar != SCALAR_I64))
        return NULL;
    *index = parts[0];
    return parts[1];
}

/* The accesses of unrolled code differ by constants. Added last, these share the rest of the address, and become the
 * instructions' immediate offsets. No step is inbounds, since without its constant an index may lie outside the buffer.
 * In shared memory a ring's slot is added next to last, so that the thread's own part is computed before the loop. */
LLVMValueRef emit_address(Emitter *em, Expr e)
{
    Expr rest = e->args[0];
    int64_t term = take_constant_term(&rest);
    Expr last = term ? index_constant(em->cx, term) : NULL;
    if (!last && em->counter && e->buffer->scope == SCOPE_SHARED)
        last = take_moving_terms(em, &rest);
    LLVMValueRef base = last ? emit_expr(em, with_operands(em->cx, e, &rest)) : place_of(em, e->buffer)->base;
    LLVMValueRef offset = emit_expr(em, last ? last : e->args[0]);
    return LLVMBuildGEP2(em->builder, storage_type(em, e->buffer->type), base, &offset, 1, "");
}

LLVMValueRef word_address(Emitter *em, LLVMValueRef first, int word)
{
    return LLVMBuildGEP2(em->builder, llvm_type(em, TYPE(I32)), first, &(LLVMValueRef){int32(em, word)}, 1, "");
}

static LLVMValueRef access_words(Emitter *em, DType type, LLVMValueRef address, LLVMValueRef stored)
{
    LLVMValueRef words[MAX_LANES];
    for (int i = 0; i < type.lanes; i++) {
        LLVMValueRef at = word_address(em, address, i);
        words[i] = stored ? LLVMBuildStore(em->builder, build_lane(em, stored, i), at)
                          : LLVMBuildLoad2(em->builder, storage_type(em, with_lanes(type, 1)), at, "");
    }
    return stored ? NULL : build_vector(em, words, type.lanes);
}

/* A load, or a store if there is a value. */
static LLVMValueRef emit_access(Emitter *em, Buffer buffer, Expr index, LLVMValueRef stored)
{
    DType type = with_lanes(buffer->type, index->type.lanes);
    LLVMValueRef address = emit_expr(em, address_of(em->cx, buffer, EXPRS(em->cx, first_index(index))));
    if (has_buffer(em->separate_registers, buffer))
        return access_words(em, type, address, stored);
    set_debug_column(em, buffer_number(em, buffer));
    LLVMValueRef access = stored ? LLVMBuildStore(em->builder, stored, address)
                                 : LLVMBuildLoad2(em->builder, storage_type(em, type), address, "");
    set_debug_column(em, 0);
    LLVMSetAlignment(access, (unsigned)(buffer->scope == SCOPE_LOCAL ? element_bytes(type) : type_bytes(type)));
    return access;
}

LLVMValueRef emit_load(Emitter *em, Expr e)
{
    return from_storage(em, e->type, emit_access(em, e->buffer, e->args[0], NULL));
}

void emit_store(Emitter *em, Stmt s)
{
    LLVMValueRef stored = to_storage(em, s->store.value->type, emit_expr(em, s->store.value));
    emit_access(em, s->store.buffer, s->store.indices.at[0], stored);
}
