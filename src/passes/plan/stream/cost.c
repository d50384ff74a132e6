#include "passes/plan/stream/cost.h"

#include "passes/plan/model.h"

#include <math.h>

enum {
    WARPS_TO_HIDE_ARITHMETIC = 4,
    COSTLY_INSTRUCTIONS = 12,
    SETUP_INSTRUCTIONS = 25, /* for a thread to find its place */
    SHARES_OF_BANDWIDTH = 2, /* how many times its fair share one processor can draw */
};

/* The share of a kernel's time that one instruction less to compile is worth. */
#define CODE_PRICE 5e-5
#define SYMBOLIC_CODE_PRICE 1e-4
#define GENERAL_CODE_PRICE 1e-3
#define LOADED_LATENCY 1.5 /* while memory is busy, against when it is idle */
#define BLOCK_START_SECONDS 0.02e-6

static double cubed(double x)
{
    return x * x * x;
}

double predicted_seconds(const Builder *b, Effort effort)
{
    const Target *target = b->k.target;
    const Hardware *chip = &target->hardware;
    int resident = resident_blocks(target, effort.threads, effort.registers, effort.shared_bytes);
    if (resident == 0)
        return INFINITY;
    double turns = ceil(effort.blocks / chip->processors); /* the blocks of the busiest processor */
    double memory = memory_seconds(target, effort.bytes, INFINITY);
    memory *= fmax(turns * chip->processors / effort.blocks / SHARES_OF_BANDWIDTH, 1);
    /* The last blocks leave memory partly idle. */
    memory *= 1 + 0.1 / turns;
    double waiting =
        fmax(turns / resident, 1) * effort.waits * LATENCY_SECONDS * LOADED_LATENCY + turns * BLOCK_START_SECONDS;
    double busy = fmin(fmin(turns, resident) * effort.threads / (WARPS_TO_HIDE_ARITHMETIC * chip->scalar_macs), 1);
    double issuing = turns * effort.threads * (effort.instructions + SETUP_INSTRUCTIONS) /
                     (busy * chip->scalar_macs * chip->gigahertz * 1e9);
    /* The three overlap, the better the more blocks take turns on a processor. */
    double overlapped = cbrt(cubed(memory) + cubed(waiting) + cubed(issuing));
    double seconds = overlapped + (memory + waiting + issuing - overlapped) / (2 * resident * resident);
    double price = b->k.trust == TRUST_NOTHING ? GENERAL_CODE_PRICE
                   : b->k.sizes.count          ? SYMBOLIC_CODE_PRICE
                                               : CODE_PRICE;
    return (LAUNCH_SECONDS + seconds) * (1 + effort.code * price);
}

double piece_overhead(double bytes)
{
    return 1 + 4 / bytes + (SECTOR_BYTES / bytes) * fmin(SECTOR_BYTES / bytes, 1) / 2;
}

bool is_costly(Expr e)
{
    return e->op == OP_DIV || (e->op >= OP_SQRT && e->op != OP_COPYSIGN);
}

typedef struct {
    Ctx *cx;
    Map seen;
    double count;
} Tally;

static bool count_instructions(Expr e, void *data)
{
    Tally *tally = data;
    if (!e->is_data || e->op == OP_VAR || map_get(&tally->seen, e))
        return false;
    map_put(tally->cx, &tally->seen, e, e);
    tally->count += is_costly(e) ? COSTLY_INSTRUCTIONS : e->op == OP_LOAD ? 0.5 : 1;
    return true;
}

double instructions_in(Ctx *cx, Exprs exprs)
{
    Tally tally = {.cx = cx};
    EACH (e, exprs)
        visit_expr(*e, count_instructions, &tally);
    return tally.count;
}
