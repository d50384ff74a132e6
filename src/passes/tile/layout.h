/* Which register of which lane holds each element of a tile. */
#pragma once

#include "ir/expr.h"

typedef enum { HELD_BY_REGISTER, HELD_BY_LANE, HOLDER_COUNT } Holder;

/* One mixed-radix digit of a holder's number, which moves the element `stride` along `axis`. Stride 0 replicates. */
typedef struct {
    Holder holder;
    int extent;
    int axis;
    int stride;
} LayoutDigit;

enum { MAX_LAYOUT_DIGITS = 8 };

/* Each holder's digits stand least significant first. The list ends at an extent of 0. */
typedef struct {
    LayoutDigit digits[MAX_LAYOUT_DIGITS];
} Layout;

/* How many registers or lanes it spans. */
int layout_count(const Layout *layout, Holder holder);
/* The extent of the tile. */
int layout_extent(const Layout *layout, int axis);
/* How many of a lane's first registers hold neighbours along the axis. */
int layout_run(const Layout *layout, int axis);
/* Where along the axis the element is that the lane has in the register with this number. */
Expr layout_coordinate(Ctx *cx, const Layout *layout, int axis, Expr number, Expr lane);
/* The same for constants. */
int layout_at(Ctx *cx, const Layout *layout, int axis, int number, int lane);
/* `times` copies side by side along the axis, in more registers. */
Layout layout_repeated(Ctx *cx, const Layout *layout, int axis, int times);
