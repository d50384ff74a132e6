/* Says why a cluster's threads can go no further. */
#include "sim/clocks.h"

static _Noreturn void stop_waiting(Block *block, const Thread *waiter, uint32_t absent)
{
    const Site *site = waiter->waits_at;
    const char *title = site->model.title;
    if (absent >= block->run->threads)
        stop(block, waiter->index, site->line, "needs lane %u for %s, but the block ends before that lane",
             absent % lane_count(waiter), title);
    const Site *other = block->threads[absent].waits_at;
    Phrase name = actor_name(block->run, absent);
    if (!other)
        stop(block, waiter->index, site->line, "waits at %s for %s, which has ended without reaching it", title,
             name.text);
    stop(block, waiter->index, site->line, "waits at %s for %s, which waits elsewhere, at %s %s: a deadlock", title,
         name.text, other->model.title, at_line(other->line).text);
}

/* A gate that lacks only bytes is the likeliest cause, then one that has had some of its arrivals. */
static int suspicion(const Gate *gate)
{
    return !gate->pending ? 2 : gate->pending < gate->expected;
}

static void check_gates(Cluster *cluster)
{
    const Thread *waiter = NULL;
    EACH_BLOCK (block, cluster)
        EACH_WARP (warp, block)
            EACH_LANE (lane, warp->blocked)
                if (!waiter || suspicion(warp->lanes[lane].gate) > suspicion(waiter->gate))
                    waiter = &warp->lanes[lane];
    if (!waiter)
        return;
    const Gate *gate = waiter->gate;
    stop(waiter->block, waiter->index, waiter->waits_at->line,
         "waits for %s, whose phase %u lacks %u of %u arrivals and %lld bytes: a deadlock", gate_name(gate).text,
         gate->phase - gate->first_phase, gate->pending, gate->expected, (long long)gate->bytes);
}

static void check_barriers(Block *block)
{
    const Thread *first = block->threads;
    for (const Thread *other = first + 1; other < first + block->run->threads; other++) {
        if (other->waits_at == first->waits_at)
            continue;
        if (first->waits_at)
            stop_waiting(block, first, other->index);
        stop_waiting(block, other, first->index);
    }
}

/* Each warp runs its quarter of a wgmma alone, so they are compared afterwards. */
static void check_warpgroups(Block *block)
{
    EACH_WARP (warp, block) {
        uint32_t index = (uint32_t)(warp - block->warps), first = index - index % WARPGROUP_WARPS;
        for (uint32_t other = first; warp->wgmma.last && other < first + WARPGROUP_WARPS; other++)
            if (other >= block->run->warps || block->warps[other].wgmma.digest != warp->wgmma.digest)
                stop(block, warp_actor(warp), warp->wgmma.last->line,
                     "runs a wgmma that warp %u of its warpgroup does not run with the same descriptors", other);
    }
}

void check_all_have_ended(Cluster *cluster)
{
    EACH_BLOCK (block, cluster)
        EACH_WARP (warp, block)
            if (warp->stuck && !warp->blocked)
                stop_waiting(block, warp->stuck, warp->awaited);
    check_gates(cluster);
    EACH_BLOCK (block, cluster) {
        check_barriers(block);
        check_warpgroups(block);
    }
}
