#include "passes/plan/attention/share.h"

#include "passes/plan/contraction/contraction.h"
#include "passes/plan/stream/slots.h"
#include "passes/plan/stream/variants.h"

#include <math.h>

/* In tiles. The first is kept negated, and so is the last, so that each is a maximum over the rows. */
typedef enum { SHOWN_FIRST, SHOWN_END, OPEN_FIRST, OPEN_END, DOUBT, SPAN_COUNT } Span;

static bool is_negated(Span span)
{
    return span == SHOWN_FIRST || span == OPEN_END;
}

static bool limits_rows(const Problem *problem, const Limit *limit)
{
    return uses_any_var(limit->bound, vars_of(problem->planner->cx, problem->a.rows));
}

/* So many batches run side by side that their keys and values stay in the cache. */
static int64_t section_size(const Problem *problem)
{
    const Hardware *chip = &problem->planner->target->hardware;
    double bytes = problem->likely_keys * (problem->depth * problem->key.bytes + problem->width * problem->value.bytes);
    int64_t size = chip->chiplets;
    while ((double)size < problem->likely_batches && 4 * (double)size * bytes <= chip->cache_mib * 1048576.0)
        size *= 2;
    return size;
}

Share assign_share(Builder *b, const Problem *problem, Blocking blocking, Expr lane)
{
    Ctx *cx = b->k.cx;
    Analyzer *an = b->k.an;
    Share share = {b, problem, blocking, .lane = lane, .spans = new_registers(b, "spans", TYPE(I32), SPAN_COUNT)};
    Expr tiles = simplify(an, ceil_quotient(cx, problem->rows, blocking.rows));
    Expr groups = mul(cx, problem->batches, problem->part.extent);
    Expr block = launch_along(b, AXIS_BLOCK_X, mul(cx, groups, tiles)), group = block, tile = index_constant(cx, 0);
    want_resident_blocks(b, blocking.resident);
    if (bounds(an, tiles).high > 1) {
        Expr place[2];
        walk_bands(b, block, (Expr[]){groups, tiles}, (int)section_size(problem), place);
        group = place[0];
        tile = place[1];
    }
    /* The rows that see most keys go first. */
    bool is_reversed = false;
    EACH (limit, problem->mask.limits)
        is_reversed |= limit->is_upper && limit->skips && limits_rows(problem, limit);
    if (is_reversed && !is_int(tile))
        tile = sub(cx, sub(cx, tiles, 1), tile);
    share.first_row =
        is_int(tile) ? tile : mul(cx, bind_index(b, "tile", tile, minimum(cx, tiles, INT32_MAX)), blocking.rows);

    group = bind_index(b, "group", group, minimum(cx, groups, INT32_MAX));
    Expr batches = maximum(cx, problem->batches, 1);
    bool is_split = !equals_int(problem->part.extent, 1);
    share.batch = bind_index(b, "batch", is_split ? floormod(cx, group, batches) : group,
                             minimum(cx, problem->batches, INT32_MAX));
    share.part = bind_index(b, "part", floordiv(cx, group, batches), minimum(cx, problem->part.extent, INT32_MAX));
    name_digits(b, problem->a.batch, share.batch, &share.place);
    map_put(cx, &share.place, problem->part.var, share.part);
    return share;
}

Map place_row(const Share *share, Expr in_tile, Expr *is_inside)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    Expr row = add(cx, share->first_row, in_tile), rows = share->problem->rows;
    *is_inside = simplify(b->k.an, less(cx, row, rows));
    Map place = {0};
    map_put_all(cx, &place, &share->place);
    place_iters(cx, share->problem->a.rows, simplify(b->k.an, minimum(cx, row, sub(cx, rows, 1))), &place);
    return place;
}

Expr larger_of(Ctx *cx, Expr a, Expr b)
{
    return is_float(a->type) ? machine(cx, a->type, "llvm.maxnum.f32", EXPRS(cx, a, b)) : maximum(cx, a, b);
}

Expr sum_of(Ctx *cx, Expr a, Expr b)
{
    return add(cx, a, b);
}

Stmt combine_in_warp(Ctx *cx, Expr (*combine)(Ctx *cx, Expr a, Expr b), Expr element, int bits)
{
    Stmts steps = {0};
    for (int bit = 1; bit <= bits; bit *= 2) {
        Expr other = shuffle_xor(cx, element, constant(cx, TYPE(I32), bit), constant(cx, TYPE(U32), -1));
        if (bits & bit)
            PUSH(cx, &steps, assign_element(cx, element, combine(cx, element, other)));
    }
    return seq(cx, steps);
}

static Expr span_register(const Share *share, Span span)
{
    Ctx *cx = share->builder->k.cx;
    return vector_from(cx, share->spans, span, 1);
}

static Expr span_value(const Share *share, Span span)
{
    Ctx *cx = share->builder->k.cx;
    return mul(cx, span_register(share, span), is_negated(span) ? -1 : 1);
}

Expr doubt_register(const Share *share)
{
    return span_register(share, DOUBT);
}

static Expr tile_count(const Share *share)
{
    Builder *b = share->builder;
    Expr tiles = ceil_quotient(b->k.cx, share->problem->a.keys.extent, share->blocking.keys);
    return simplify(b->k.an, minimum(b->k.cx, tiles, INT32_MAX / 2));
}

/* Over the batch and the row. */
static Expr span_of_row(const Share *share, Span span)
{
    Ctx *cx = share->builder->k.cx;
    const Problem *problem = share->problem;
    bool is_upper = span == SHOWN_END || span == OPEN_END, is_shown = span == SHOWN_FIRST || span == SHOWN_END;
    Expr key = is_upper ? problem->a.keys.extent : index_constant(cx, 0);
    EACH (limit, problem->mask.limits)
        if (limit->is_upper == is_upper && (limit->skips || !is_shown))
            key = binary(cx, is_upper ? OP_MIN : OP_MAX, key, limit->bound);
    Expr tile =
        is_negated(span) ? floordiv(cx, key, share->blocking.keys) : ceil_quotient(cx, key, share->blocking.keys);
    tile = cast(cx, TYPE(I32), minimum(cx, maximum(cx, tile, 0), tile_count(share)));
    return mul(cx, tile, is_negated(span) ? -1 : 1);
}

/* The back end then keeps it in a scalar register, and knows that a warp branches on it as one. */
static Expr as_uniform(const Target *target, Ctx *cx, Expr value)
{
    if (target->vendor == VENDOR_AMD)
        return machine(cx, value->type, "llvm.amdgcn.readfirstlane.i32", EXPRS(cx, value));
    return machine(
        cx, value->type, "llvm.nvvm.shfl.sync.idx.i32",
        EXPRS(cx, constant(cx, TYPE(I32), -1), value, constant(cx, TYPE(I32), 0), constant(cx, TYPE(I32), 31)));
}

Stmt find_spans(const Share *share)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    int lanes = b->k.target->warp_lanes;
    Stmts steps = {0};
    for (Span span = 0; span < DOUBT; span++) {
        Expr value = span_of_row(share, span), held = span_register(share, span), is_inside = NULL, largest = NULL;
        bool varies = uses_any_var(value, vars_of(cx, share->problem->a.rows));
        for (int first = 0; first < (varies ? share->blocking.rows : 1); first += lanes) {
            Map place =
                place_row(share, minimum(cx, add(cx, share->lane, first), share->blocking.rows - 1), &is_inside);
            Expr own = substitute(cx, value, &place);
            largest = largest ? maximum(cx, largest, own) : own;
        }
        PUSH(cx, &steps, assign_element(cx, held, largest));
        PUSH(cx, &steps, combine_in_warp(cx, larger_of, held, varies ? lanes - 1 : 0));
        if (varies || value->is_data)
            PUSH(cx, &steps, assign_element(cx, held, as_uniform(b->k.target, cx, held)));
    }
    return seq(cx, steps);
}

Expr is_edge_tile(const Share *share, Expr tile)
{
    Ctx *cx = share->builder->k.cx;
    const Mask *mask = &share->problem->mask;
    if (mask->limits.count == 1 &&
        known_divisor(share->builder->k.an, share->problem->a.keys.extent) % share->blocking.keys == 0)
        return boolean(cx, false);
    tile = cast(cx, TYPE(I32), tile);
    return binary(cx, OP_BIT_OR, less(cx, tile, span_value(share, OPEN_FIRST)),
                  less_equal(cx, span_value(share, OPEN_END), tile));
}

bool may_doubt(const Share *share)
{
    return share->problem->mask.ceiling > -INFINITY;
}

static Expr shown_count(const Share *share)
{
    Ctx *cx = share->builder->k.cx;
    return maximum(cx, sub(cx, span_value(share, SHOWN_END), span_value(share, SHOWN_FIRST)), 0);
}

static Expr part_length(const Share *share)
{
    Ctx *cx = share->builder->k.cx;
    Expr parts = cast(cx, TYPE(U32), share->problem->part.extent);
    return cast(cx, TYPE(I32),
                floordiv(cx, add(cx, cast(cx, TYPE(U32), shown_count(share)), sub(cx, parts, 1)), parts));
}

/* Of a row's parts, the one whose peak is most likely high decides: if the row's is low, so is this one's. */
static Expr decides_doubt(const Share *share)
{
    Ctx *cx = share->builder->k.cx;
    if (equals_int(share->problem->part.extent, 1))
        return boolean(cx, true);
    Expr open = sub(cx, span_value(share, OPEN_FIRST), span_value(share, SHOWN_FIRST));
    Expr tile = maximum(cx, minimum(cx, open, sub(cx, shown_count(share), 1)), 0);
    return equal(cx, floordiv(cx, tile, maximum(cx, part_length(share), 1)), cast(cx, TYPE(I32), share->part));
}

Expr was_visited(const Share *share, Expr tile)
{
    Ctx *cx = share->builder->k.cx;
    Expr number = sub(cx, tile, cast(cx, TYPE(I64), span_value(share, SHOWN_FIRST)));
    Expr shows = is_below(cx, number, cast(cx, TYPE(I64), shown_count(share)));
    Expr part = floordiv(cx, cast(cx, TYPE(I32), number), maximum(cx, part_length(share), 1));
    return if_then_else(cx, shows, equal(cx, part, cast(cx, TYPE(I32), share->part)),
                        may_doubt(share) ? less(cx, 0, doubt_register(share)) : boolean(cx, false));
}

static Expr bind_tiles(const Share *share, const char *name, Expr value)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    int64_t most = bounds(b->k.an, tile_count(share)).high;
    return bind_index(b, name, cast(cx, TYPE(I64), minimum(cx, maximum(cx, value, 0), most)),
                      index_constant(cx, most + 1));
}

Pass begin_passes(const Share *share)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    Pass pass = {may_doubt(share) ? new_index(cx, "pass") : index_constant(cx, 0), .names = b->prelude.count};
    Expr before = span_value(share, SHOWN_FIRST), after = add(cx, before, shown_count(share));
    Expr skipped = mul(cx, cast(cx, TYPE(I32), share->part), part_length(share));
    Expr first = add(cx, before, skipped),
         count = minimum(cx, part_length(share), sub(cx, shown_count(share), skipped));
    Expr zero = constant(cx, TYPE(I32), 0), is_first = equal(cx, pass.number, 0), is_after = equal(cx, pass.number, 1);
    Expr hidden = if_then_else(cx, is_after, sub(cx, cast(cx, TYPE(I32), tile_count(share)), after), before);
    pass.first =
        bind_tiles(share, "first_tile", if_then_else(cx, is_first, first, if_then_else(cx, is_after, after, zero)));
    pass.count = bind_tiles(share, "tiles", if_then_else(cx, is_first, count, mul(cx, hidden, doubt_register(share))));
    return pass;
}

Stmt end_passes(const Share *share, const Pass *pass, Stmt visit, Stmt weigh)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    Stmt body = with_names_since(b, pass->names, guarded(cx, less(cx, 0, pass->count), visit));
    if (!may_doubt(share))
        return body;
    Expr doubt = doubt_register(share), zero = constant(cx, doubt->type, 0);
    Stmt decide =
        assign_element(cx, doubt, as_uniform(b->k.target, cx, if_then_else(cx, decides_doubt(share), doubt, zero)));
    body = SEQ(cx, body, guarded(cx, equal(cx, pass->number, 0), SEQ(cx, weigh, decide)));
    return SEQ(cx, assign_element(cx, doubt, zero),
               for_loop(cx, LOOP_SERIAL, pass->number, index_constant(cx, 3), body));
}
