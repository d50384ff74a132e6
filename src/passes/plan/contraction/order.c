/* Which block takes which tile. */
#include "passes/plan/contraction/contraction.h"

#include "base/integer.h"

#include <math.h>

static Expr tile_count(Builder *b, const Contraction *c, const int tile[2], int axis)
{
    return simplify(b->k.an, ceil_quotient(b->k.cx, c->extents[axis], tile[axis]));
}

Expr assignment_count(Builder *b, const Contraction *c, const int tile[2])
{
    Ctx *cx = b->k.cx;
    return mul(cx, mul(cx, c->batches, c->splits), mul(cx, tile_count(b, c, tile, 0), tile_count(b, c, tile, 1)));
}

/* Blocks are dealt out to the chiplets in turn. This gives each chiplet a contiguous part of the order instead. */
static Expr by_chiplet(Builder *b, Expr number, Expr count, int chiplets)
{
    Ctx *cx = b->k.cx;
    Expr chiplet = floormod(cx, number, chiplets);
    Expr first =
        add(cx, mul(cx, chiplet, floordiv(cx, count, chiplets)), minimum(cx, chiplet, floormod(cx, count, chiplets)));
    return add(cx, first, floordiv(cx, number, chiplets));
}

void walk_bands(Builder *b, Expr number, const Expr counts[2], int band, Expr tile[2])
{
    Ctx *cx = b->k.cx;
    Expr in_band = mul(cx, counts[1], band), first = mul(cx, floordiv(cx, number, in_band), band);
    Expr height = known_divisor(b->k.an, counts[0]) % band ? minimum(cx, sub(cx, counts[0], first), band)
                                                           : index_constant(cx, band);
    height = maximum(cx, height, 1);
    Expr rest = floormod(cx, number, in_band);
    tile[0] = add(cx, first, floormod(cx, rest, height));
    tile[1] = floordiv(cx, rest, height);
}

Assignment assign_tile(Builder *b, const Contraction *c, const int tile[2], int depth_step, int at_once, Expr number)
{
    Ctx *cx = b->k.cx;
    int chiplets = b->k.target->hardware.chiplets;
    Expr count = assignment_count(b, c, tile);
    if (chiplets > 1)
        number = bind_index(b, "turn", by_chiplet(b, number, count, chiplets), minimum(cx, count, INT32_MAX));
    const Expr counts[2] = {tile_count(b, c, tile, 0), tile_count(b, c, tile, 1)};
    Expr tiles = mul(cx, counts[0], counts[1]), groups = mul(cx, c->batches, c->splits);
    Assignment result = {.sink_batch = bind_index(b, "batch", floordiv(cx, number, maximum(cx, tiles, 1)), groups)};
    number = equals_int(groups, 1)
                 ? number
                 : bind_index(b, "tile", floormod(cx, number, maximum(cx, tiles, 1)), minimum(cx, tiles, INT32_MAX));

    /* What runs at once is about square. */
    int band = 1;
    while (2.0 * band * band * tile[0] < (double)at_once / chiplets * tile[1])
        band *= 2;
    int64_t most = bounds(b->k.an, counts[0]).high;
    Expr place[2] = {floormod(cx, number, maximum(cx, counts[0], 1)), floordiv(cx, number, maximum(cx, counts[0], 1))};
    if (most > band)
        walk_bands(b, number, counts, band, place);
    for (int axis = 0; axis < 2; axis++)
        result.tile[axis] =
            bind_index(b, axis ? "tile_n" : "tile_m", place[axis], minimum(cx, counts[axis], INT32_MAX));

    Expr steps = ceil_quotient(cx, c->depth, depth_step), each = ceil_quotient(cx, steps, c->splits);
    Expr batches = maximum(cx, c->batches, 1);
    result.batch = c->splits > 1 ? bind_index(b, "batch", floormod(cx, result.sink_batch, batches), c->batches)
                                 : result.sink_batch;
    Expr part = bind_index(b, "part", floordiv(cx, result.sink_batch, batches), index_constant(cx, c->splits));
    result.first_step = simplify(b->k.an, mul(cx, part, each));
    result.steps = simplify(b->k.an, minimum(cx, each, sub(cx, steps, result.first_step)));
    return result;
}
