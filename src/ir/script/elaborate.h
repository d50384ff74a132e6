/* Turns the syntax tree into IR, by evaluating it much as Python would. Errors are reported at cx->here, which follows
 * the node in hand. */
#pragma once

#include "ir/script/outline.h"
#include "ir/script/syntax.h"
#include "ir/stmt.h"

/* Constants may be defined in terms of one another, each as deep as any expression. */
enum { MAX_EVAL_DEPTH = MAX_EXPR_DEPTH + MAX_NESTING };

typedef struct Elaborator Elaborator;
typedef struct View View;
typedef struct Pointer Pointer;
typedef struct Items Items;

/* Items: what a piece of Python evaluates to. */

typedef enum {
    ITEM_NONE,
    ITEM_BOOL,
    ITEM_INT, /* Python's own numbers have no type until they meet one */
    ITEM_REAL,
    ITEM_STRING,
    ITEM_TUPLE,
    ITEM_DICT, /* keys and values by turns */
    ITEM_TYPE,
    ITEM_EXPR,
    ITEM_INLINE,     /* an expression that an assignment names without a LET */
    ITEM_NEW_SYMBOL, /* T.int32(): becomes a variable when it gets a name */
    ITEM_BUFFER,
    ITEM_MUTABLE, /* a reassigned scalar, held in a buffer */
    ITEM_HANDLE,  /* a parameter that awaits its T.match_buffer */
    ITEM_POINTER,
    ITEM_THREAD,
    ITEM_LAMBDA,
    ITEM_REDUCER, /* the lambda, then the identities */
} ItemKind;

/* A thread axis, and the name that stands for its index once it is launched. */
typedef struct {
    const char *tag, *name;
    DType type;
} Thread;

typedef struct {
    ItemKind kind;
    union {
        int64_t integer; /* BOOL, INT */
        double real;
        const char *string;
        const Items *items; /* TUPLE, DICT, REDUCER */
        DType type;         /* TYPE, NEW_SYMBOL */
        Expr expr;          /* EXPR, INLINE */
        const View *view;   /* BUFFER, MUTABLE */
        Param *param;
        const Pointer *pointer;
        const Thread *thread;
        const Node *lambda;
    };
} Item;

struct Items {
    Item *at;
    int count, capacity;
};

#define NO_ITEM ((Item){.kind = ITEM_NONE})

Item int_item(int64_t value);
Item bool_item(bool value);
Item real_item(double value);
Item string_item(const char *string);
Item expr_item(Expr e);
Item inline_item(Expr e);
Item tuple_item(Elaborator *el, Items items);
Item exprs_item(Elaborator *el, Exprs list);
/* A tuple's items, or the one item. */
Items spread(Elaborator *el, Item item);
const char *type_text(Ctx *cx, DType type);
bool is_python_number(Item item);
bool is_expr_item(Item item);
_Noreturn void fail_item(Elaborator *el, Item item, const char *wanted);

/* A Python number becomes int32 (int64 if need be) or float32. */
Expr as_expr(Elaborator *el, Item item);
Exprs as_exprs(Elaborator *el, Items items);
/* A Python number takes this type. Anything else keeps its own. */
Expr as_expr_like(Elaborator *el, Item item, DType type);
Expr as_converted(Elaborator *el, Item item, DType type);
Expr as_condition(Elaborator *el, Item item);
/* Scalar integers of one type: the widest among those that have one, else `otherwise`. */
Exprs as_integers(Elaborator *el, const Item *items, int count, DType otherwise);
/* The same for what a variable runs over: at least 32 bits, and int64 unless that type holds all of them. */
Exprs as_bounds(Elaborator *el, const Item *items, int count, DType otherwise);
int64_t as_constant(Elaborator *el, Item item);
/* A constant from 0 to `most`. */
int as_count(Elaborator *el, Item item, int most);
const char *as_string(Elaborator *el, Item item);
DType as_type(Elaborator *el, Item item);
/* Adds a dictionary's entries. */
Attrs as_attrs(Elaborator *el, Item item, Attrs attrs);
AttrValue as_attr_value(Elaborator *el, Item item);

/* Arithmetic */

Item apply_binary(Elaborator *el, Op op, Item a, Item b);
Item apply_unary(Elaborator *el, Op op, Item a);
Item negate(Elaborator *el, Item a);
Expr choose(Elaborator *el, Item condition, Item if_true, Item if_false);
/* Cancels what the two have in common, so that i * 16 : (i + 1) * 16 has a constant extent. */
Range range_between(Ctx *cx, Expr start, Expr stop);

/* The state */

/* A statement whose body is the rest of its suite. `close` completes it. */
typedef struct {
    Stmt (*close)(Elaborator *el, struct StmtNode *node, Stmt body);
    struct StmtNode *node;
    int first;
} Opening;

typedef struct OpenBlock OpenBlock;

/* A suite that is being built. */
typedef struct Frame {
    struct Frame *parent;
    Stmts stmts;
    VEC(Opening) openings;
    int names_mark;
    /* Inherited from the parent: */
    OpenBlock *block;
    struct StmtNode *kernel;
    unsigned bound_axes;
    const Items *reducer;
} Frame;

/* Where a call may stand. */
typedef enum {
    USE_VALUE,     /* anywhere */
    USE_STATEMENT, /* alone, after `=` or after `with` */
    USE_WITH,
    USE_FOR,
} Usage;

/* The outermost call of a statement, and what its result is assigned to. */
typedef struct {
    const Node *call, *target;
    Usage usage;
} Head;

struct Elaborator {
    Ctx *cx;
    NameTable *names;
    const char *alias;
    ScopedMap scope; /* a name to its Item */
    Viewpoint outside;
    Map outer_lines;        /* an OuterBinding's assignment to the Map of the names that it binds */
    Map from_kept_branches; /* an Item that was named under an `if` on a constant, to its Frame */
    int depth;
    Head head;
    Frame *frame; /* NULL outside a function's body */
    Func *func;
    Exprs symbols;         /* in order of declaration */
    Map unbound_symbols;   /* those that no parameter has used */
    bool declares_symbols; /* an unknown name is a new symbol */
    Map ranges;            /* a loop's variable or block's iterator to its Range */
    Map threads;           /* a launched variable to its Thread */
    Map fragments;         /* a wmma buffer to how it is used */
};

void bind_name(Elaborator *el, const char *name, Item item);
/* NULL if neither the function nor the Python around it binds the name. */
const Item *find_name(Elaborator *el, const char *name);
Expr scalar_parameter(Elaborator *el, const char *name, DType type);

Item eval(Elaborator *el, const Node *node);
Items eval_all(Elaborator *el, Nodes nodes);
DType eval_annotation(Elaborator *el, const Node *node);
Item eval_head(Elaborator *el, const Node *node, const Node *target, Usage usage);
/* What follows "T." in a dotted name, or NULL. */
const char *builtin_name(Elaborator *el, const Node *node);
/* The name of the head's result number `position`. */
const char *target_name(const Elaborator *el, int position);

/* Statements */

void push_frame(Elaborator *el, Frame *frame);
Stmt pop_frame(Elaborator *el);
void emit(Elaborator *el, Stmt s);
/* The rest of the suite becomes its body. */
Opening *open_stmt(Elaborator *el, struct StmtNode node);
Expr open_let(Elaborator *el, const char *name, Expr value, bool is_data);
void elaborate_lines(Elaborator *el, Lines lines);
void elaborate_assignment(Elaborator *el, const Line *line);
/* The target of a `for` or a `with`. */
void bind_target(Elaborator *el, const Node *target, Item item);
/* Sets the nodes' is_reassigned and reassigns. */
void find_reassignments(Elaborator *el, Lines lines);

void open_root_block(Elaborator *el);
/* Adds the buffers that belong to the root, and unwraps a root that was written out. */
Stmt close_root_block(Elaborator *el, OpenBlock *root, Stmt body);
/* Allocates a buffer for as long as its spelling says: to the end of the suite, or throughout the block. */
void allocate_in_block(Elaborator *el, struct StmtNode alloc, bool says_block);

/* Calls */

typedef struct Call Call;

typedef struct {
    const char *names;      /* after "T.", separated by spaces; a method's starts with a dot */
    const char *parameters; /* separated by spaces; a last "*" takes any number more */
    Usage usage;
    Item (*run)(Elaborator *el, const Call *call);
} Builtin;

struct Call {
    const char *name;
    int variant; /* the name's position in the builtin's list */
    const char *parameters;
    Nodes positional, keywords;
    Item self;   /* of a method */
    Usage usage; /* where it stands */
};

/* Each ends with an empty row. */
extern const Builtin value_builtins[], buffer_builtins[], loop_builtins[], block_builtins[], tile_builtins[],
    wmma_builtins[], external_builtins[];

Item eval_call(Elaborator *el, const Node *node);
/* T.float32(x) and the like. */
Item construct_value(Elaborator *el, const Call *call, DType type);
/* T.exp(x) and the other operations of ops.h that need no constructor. */
Item call_operation(Elaborator *el, const Call *call, Op op);

/* NULL if it is absent or None. */
const Node *optional_node(const Call *call, const char *parameter);
const Node *required_node(Elaborator *el, const Call *call, const char *parameter);
Item optional(Elaborator *el, const Call *call, const char *parameter);
Item required(Elaborator *el, const Call *call, const char *parameter);
/* A list, or one item; empty if it is absent. */
Items optional_items(Elaborator *el, const Call *call, const char *parameter);
DType optional_dtype(Elaborator *el, const Call *call, DType otherwise);
/* The arguments that "*" takes. */
Nodes rest_nodes(const Call *call);
Items rest_items(Elaborator *el, const Call *call);
Attrs annotations_of(Elaborator *el, const Call *call);
