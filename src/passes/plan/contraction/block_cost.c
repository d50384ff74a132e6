#include "passes/plan/contraction/block_cost.h"

#include <math.h>

/* Less than a line costs more than its share, and a row that is misaligned spills into one more sector. */
double row_traffic(const Matrix *matrix, int elements)
{
    if (matrix->abreast > 1)
        return elements * matrix->bytes;
    double bytes =
        elements * matrix->bytes + (matrix->load_bytes < VECTOR_BYTES ? SECTOR_BYTES - matrix->load_bytes : 0);
    return bytes < LINE_BYTES ? 1.2 * fmax(bytes, LINE_BYTES / 2.0) : bytes;
}

double tile_total(const Contraction *c, const int tile[2])
{
    return c->likely_batches * ceil(c->likely_extents[0] / tile[0]) * ceil(c->likely_extents[1] / tile[1]);
}

/* Of one step of each of the blocks that share a processor. What one warp waits for, others overlap with their work. */
static double step_clocks(const Target *target, const BlockCost *block, double blocks)
{
    const StepCost *cost = &block->step;
    double warps = blocks * block->warps / scheduler_count(target);
    double exposed = block->ping_pongs ? 0.05 : (block->looks_ahead ? 0.2 : 0.3) / sqrt(fmax(warps, 1));
    double busy = blocks * overlapped_clocks(cost->demands, warps, exposed) + cost->barrier / blocks;
    /* Latency varies, so it begins to tell before it is the longer of the two. */
    return cbrt(busy * busy * busy + cost->latency * cost->latency * cost->latency);
}

double predict_blocks(const Contraction *c, const BlockCost *cost, int splits)
{
    const Target *target = c->planner->target;
    double steps = ceil(ceil(c->likely_depth / cost->depth) / splits);
    double each = ceil(tile_total(c, cost->tile) * splits / target->hardware.processors);
    double full_waves = floor(each / cost->resident), last = each - full_waves * cost->resident;
    double bytes = splits > 1 ? element_bytes(c->sink.sum->type) : cost->sink_bytes;
    double ends = 2 * latency_clocks(target) +
                  cost->tile[0] * cost->tile[1] * (bytes / cache_bytes_per_clock(target) + 8.0 / LINE_BYTES);
    double clocks = full_waves * (steps * step_clocks(target, cost, cost->resident) + ends) +
                    (last ? steps * step_clocks(target, cost, last) + ends : 0);
    return offer_seconds(c, clock_seconds(target, clocks), cost->traffic_seconds, splits);
}

void keep_if_good(Offer *best, int count, Offer offer, size_t parameter_bytes)
{
    int at = count;
    for (; at > 0 && (!best[at - 1].engine || offer.seconds < best[at - 1].seconds); at--)
        if (at < count)
            best[at] = best[at - 1];
    if (at == count)
        return;
    offer.parameters = ctx_copy(offer.contraction->planner->cx, offer.parameters, 1, parameter_bytes);
    best[at] = offer;
}

void take_kept(Offer *best, int count, Offers *offers)
{
    for (int i = 0; i < count && best[i].engine; i++) {
        PUSH(best[i].contraction->planner->cx, offers, best[i]);
        best[i] = (Offer){0};
    }
}
