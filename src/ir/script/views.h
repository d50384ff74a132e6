/* Buffers as a script sees them. The IR has no views, pointers or vector elements, so every access through one is
 * resolved here into accesses of the buffer that owns the memory. */
#pragma once

#include "ir/script/elaborate.h"

typedef enum {
    VIEW_OWNER,  /* the buffer itself, whose last dimension may be the lanes of `type` */
    VIEW_ALIAS,  /* its memory under another shape or type */
    VIEW_WINDOW, /* T.match_buffer of a region */
} ViewKind;

struct View {
    ViewKind kind;
    const char *name;
    Buffer buffer;
    DType type;
    Exprs shape;
    Exprs strides; /* int64, in elements of `type`, like the offset */
    Expr offset;
    const View *whole;  /* a window covers the last dimensions of this owner or alias, */
    Exprs origin;       /* from here */
    Expr offset_symbol; /* .elem_offset of a window on fragments, which only the wmma calls understand */
};

struct Pointer {
    const View *view;
    DType type;
    Expr offset;   /* from the start of the memory, in elements of `type` */
    bool is_exact; /* it is known to point at `indices` of the view */
    Exprs indices;
};

typedef struct {
    const View *view;
    VEC(Range) ranges;
} Window;

const View *as_view(Elaborator *el, Item item);
Item view_item(const View *view);
/* The description's type may be a vector. */
const View *owner_view(Elaborator *el, struct BufferNode description);
const View *alias_view(Elaborator *el, const View *of, struct BufferNode description, Expr offset);
const View *window_view(Elaborator *el, const char *name, Window window, int rank);
/* All of the memory as one row of this type. */
const View *flat_view(Elaborator *el, const View *of, DType type);
Item view_attribute(Elaborator *el, const View *view, const char *name);

/* Zeros. */
Exprs first_indices(Ctx *cx, const View *view);
Expr load_view(Elaborator *el, const View *view, Exprs indices);
/* Converts the value to the view's type. */
Stmt store_view(Elaborator *el, const View *view, Exprs indices, Item value);

void check_view_rank(Ctx *cx, const View *view, int index_count);

/* What a scalar or a Ramp covers. */
Range range_of_index(Ctx *cx, Expr index);
/* In the buffer that owns the memory. */
Region region_of_window(Ctx *cx, Window window);

Item pointer_item(Elaborator *el, const View *view, DType type, Expr offset);
Item element_pointer(Elaborator *el, const View *view, Exprs indices);
const Pointer *as_pointer(Elaborator *el, Item item);
Expr pointer_address(Elaborator *el, const Pointer *pointer);
/* The indices of the element at this row-major position. */
Exprs delinearize(Ctx *cx, Exprs shape, Expr position);

/* Subscripts */

/* The indices of a subscript. A slice is a Ramp. */
Exprs eval_indices(Elaborator *el, const View *view, const Node *subscript);
Exprs as_indices(Elaborator *el, const View *view, Items items);
Stmt store_subscript(Elaborator *el, const Node *subscript, Item value);
/* A buffer, or a subscript of one that may hold slices. */
Window eval_window(Elaborator *el, const Node *node);
/* Appends windows, and lists of them, as regions of the buffers that own them. */
void eval_regions(Elaborator *el, Nodes nodes, Regions *regions);
