/* External and raw-intrinsic calls. Only the four-byte dot products have a meaning that tirc knows. */
#include "ir/script/elaborate.h"

static const DType signed_bytes = {SCALAR_I8, 4}, unsigned_bytes = {SCALAR_U8, 4};

static Expr four_bytes(Elaborator *el, Item item, bool is_signed_operand)
{
    return reinterpret(el->cx, is_signed_operand ? signed_bytes : unsigned_bytes, as_expr(el, item));
}

static Item dot_product(Elaborator *el, const Call *call, Expr a, Expr b, Item addend)
{
    Item type = optional(el, call, "dtype");
    Expr start = type.kind == ITEM_NONE ? as_expr(el, addend) : as_converted(el, addend, as_type(el, type));
    return expr_item(dot4(el->cx, a, b, start));
}

/* CUDA's overloads: the operands' own types say whether their bytes are signed. */
static Item overloaded_dot_product(Elaborator *el, const Call *call, Item a, Item b, Item addend)
{
    Expr left = four_bytes(el, a, is_signed(as_expr(el, a)->type));
    Expr right = four_bytes(el, b, is_signed(as_expr(el, b)->type));
    return dot_product(el, call, left, right, addend);
}

static Item call_dp4a(Elaborator *el, const Call *call)
{
    Item a = required(el, call, "vec1"), b = required(el, call, "vec2"), addend = optional(el, call, "acc");
    return overloaded_dot_product(el, call, a, b, addend.kind == ITEM_NONE ? int_item(0) : addend);
}

typedef enum { SIGNED, UNSIGNED, BY_FLAG, BY_TYPE } Signedness;

typedef struct {
    const char *names;
    int operands;
    Signedness a, b;
} DotProduct;

static const DotProduct dot_products[] = {
    {"__dp4a tir.dp4a tirx.dp4a", 3, BY_TYPE, BY_TYPE}, {"llvm.amdgcn.sdot4", 4, SIGNED, SIGNED},
    {"llvm.amdgcn.udot4", 4, UNSIGNED, UNSIGNED},       {"llvm.amdgcn.sudot4", 6, BY_FLAG, BY_FLAG},
    {"llvm.nvvm.idp4a.s.s", 3, SIGNED, SIGNED},         {"llvm.nvvm.idp4a.s.u", 3, SIGNED, UNSIGNED},
    {"llvm.nvvm.idp4a.u.s", 3, UNSIGNED, SIGNED},       {"llvm.nvvm.idp4a.u.u", 3, UNSIGNED, UNSIGNED},
};

static Item call_dot_product(Elaborator *el, const Call *call, const DotProduct *dot, Nodes nodes)
{
    Items args = eval_all(el, nodes);
    /* Older dialects put the number of overloaded arguments first. */
    int skipped = args.count == dot->operands + 1 && dot->a != BY_TYPE;
    if (args.count - skipped != dot->operands)
        fail(el->cx, el->cx->here, "this dot product takes %d operands, not %d", dot->operands, args.count);
    const Item *at = args.at + skipped;
    if (dot->a == BY_TYPE)
        return overloaded_dot_product(el, call, at[0], at[1], at[2]);
    bool has_flags = dot->a == BY_FLAG;
    Expr a = four_bytes(el, at[has_flags], has_flags ? as_constant(el, at[0]) != 0 : dot->a == SIGNED);
    Expr b = four_bytes(el, at[has_flags ? 3 : 1], has_flags ? as_constant(el, at[2]) != 0 : dot->b == SIGNED);
    return dot_product(el, call, a, b, at[has_flags ? 4 : 2]);
}

static const char *callee_of(Elaborator *el, Item item)
{
    if (item.kind != ITEM_STRING)
        fail(el->cx, el->cx->here,
             "an intrinsic's number differs between LLVM versions, so tirc accepts only its name");
    return item.string;
}

static Item call_external(Elaborator *el, const Call *call)
{
    /* The result's type comes first, unless it is given by keyword. */
    Call typed = *call;
    typed.parameters = "name *";
    typed.parameters = optional_node(&typed, "dtype") ? "name *" : "dtype name *";
    const char *name = callee_of(el, required(el, &typed, "name"));
    Nodes args = rest_nodes(&typed);
    if (args.count > 0 && has_word("tir.call_llvm_pure_intrin tirx.call_llvm_pure_intrin tir.call_pure_extern "
                                   "tirx.call_pure_extern tir.call_extern tirx.call_extern",
                                   name)) {
        name = callee_of(el, eval(el, args.at[0]));
        args = (Nodes){args.at + 1, args.count - 1, 0};
    }
    for (int i = 0; i < COUNT_OF(dot_products); i++)
        if (has_word(dot_products[i].names, name))
            return call_dot_product(el, &typed, &dot_products[i], args);
    if (call->usage == USE_VALUE || !has_word("tir.tvm_storage_sync tirx.tvm_storage_sync", name))
        fail(el->cx, el->cx->here,
             "T.%s of \"%.100s\" is not supported: of external calls and raw intrinsics, tirc accepts only the "
             "four-byte dot products",
             call->name, name);
    emit(el, barrier(el->cx));
    return NO_ITEM;
}

static Item call_lookup(Elaborator *el, const Call *call)
{
    return required(el, call, "name");
}

const Builtin external_builtins[] = {
    {"dp4a", "vec1 vec2 acc", USE_VALUE, call_dp4a},
    {"call_extern call_pure_extern call_intrin call_llvm_intrin call_llvm_pure_intrin", "*", USE_VALUE, call_external},
    {"llvm_lookup_intrinsic_id", "name", USE_VALUE, call_lookup},
    {0},
};
