#include "passes/plan/model.h"

#include "base/integer.h"

#include <math.h>

enum { TYPICAL_SIZE = 4096, MAX_RESIDENT_BLOCKS = 16, RESERVED_SHARED_BYTES = 1024 };

/* What a copy reaches of the peak. */
#define MEMORY_EFFICIENCY 0.9
/* The last-level cache's bandwidth over that of device memory. */
#define CACHE_SPEEDUP 2.5

static double clamped(double value, Interval range)
{
    return fmin(fmax(value, (double)range.low), (double)range.high);
}

static double estimate(const Map *call, Analyzer *an, Expr e)
{
    if (is_int(e))
        return (double)e->integer;
    Expr hint = map_get(call, e);
    double a = e->count > 0 ? estimate(call, an, e->args[0]) : 0, b = e->count > 1 ? estimate(call, an, e->args[1]) : 0;
    double value = hint && is_int(hint) ? (double)hint->integer : TYPICAL_SIZE;
    switch (e->op) {
    case OP_CAST: value = a; break;
    case OP_ADD: value = a + b; break;
    case OP_SUB: value = a - b; break;
    case OP_MUL: value = a * b; break;
    case OP_FLOORDIV: value = floor(a / fmax(b, 1)); break;
    case OP_MIN: value = fmin(a, b); break;
    case OP_MAX: value = fmax(a, b); break;
    default: break;
    }
    return is_integer(e->type) ? clamped(value, bounds(an, e)) : value;
}

static Map likely_call_for(const Planner *p, Expr given)
{
    Map found = {0};
    EACH (call, p->preferences->likely_calls)
        if (!equals_int(substitute(p->cx, given, call), 0))
            found = *call;
    return found;
}

double likely_value(const Planner *p, Expr given, Expr size)
{
    if (is_int(size))
        return fmax((double)size->integer, 1);
    Map call = likely_call_for(p, given);
    Analyzer *an = p->host->an;
    int mark = facts_mark(an);
    assume(an, given);
    double value = estimate(&call, an, size);
    forget_since(an, mark);
    return fmax(value, 1);
}

int resident_blocks(const Target *target, int threads, int registers, int64_t shared_bytes)
{
    const Hardware *chip = &target->hardware;
    if (shared_bytes > target->max_shared_bytes || registers > register_limit(target, threads))
        return 0;
    int64_t lanes = round_up(threads, target->warp_lanes);
    int64_t blocks = min_i64(chip->resident_threads / lanes, MAX_RESIDENT_BLOCKS);
    blocks = min_i64(blocks, chip->registers_kib * INT64_C(256) / (lanes * round_up(max_i64(registers, 1), 8)));
    int64_t reserved = target_has(target, CAP_CP_ASYNC) ? RESERVED_SHARED_BYTES : 0;
    if (shared_bytes)
        blocks = min_i64(blocks, chip->shared_kib * INT64_C(1024) / (shared_bytes + reserved));
    return (int)blocks;
}

int register_limit(const Target *target, int threads)
{
    int addressable = target->vendor == VENDOR_NVIDIA ? 255 : target_has(target, CAP_MFMA) ? 512 : 256;
    int64_t share = target->hardware.registers_kib * INT64_C(256) / round_up(threads, INT64_C(4) * target->warp_lanes);
    return (int)min_i64(addressable, share / 8 * 8);
}

double memory_seconds(const Target *target, double bytes, double in_flight)
{
    double peak = target->hardware.gigabytes * 1e9 * MEMORY_EFFICIENCY;
    return bytes / fmin(peak, fmax(in_flight, 1) / LATENCY_SECONDS);
}

double kernel_seconds(double busy, double traffic)
{
    return LAUNCH_SECONDS + fmax(busy, traffic) + 0.1 * fmin(busy, traffic);
}

double latency_clocks(const Target *target)
{
    return LATENCY_SECONDS * target->hardware.gigahertz * 1e9;
}

double clock_seconds(const Target *target, double clocks)
{
    return clocks / (target->hardware.gigahertz * 1e9);
}

double cache_bytes_per_clock(const Target *target)
{
    const Hardware *chip = &target->hardware;
    return fmin(fmax(CACHE_SPEEDUP * chip->gigabytes / (chip->processors * chip->gigahertz), 16), 64);
}

int scheduler_count(const Target *target)
{
    return target->vendor == VENDOR_AMD && target->warp_lanes == 32 ? 2 : 4;
}

/* A SIMD of 16 lanes takes four clocks for a wave of 64. */
double issue_clocks(const Target *target, double instructions)
{
    return instructions * (target->warp_lanes == 64 ? 4 : 1) / scheduler_count(target);
}

double overlapped_clocks(Demands demands, double warps, double exposed)
{
    double starved = fmax(1 / warps, 1), matrix = demands.matrix * starved, issue = demands.issue * starved;
    double longest = fmax(fmax(matrix, issue), fmax(demands.shared, demands.cache));
    return longest + exposed * (matrix + issue + demands.shared + demands.cache - longest);
}

/* Of the operation alone. Conversions and most of bfloat16's arithmetic go one lane at a time, through float32. */
static double own_instructions(const Target *target, Expr e)
{
    double lanes = e->type.lanes, words = ceil(type_bytes(e->type) / 4.0), parts = 0;
    bool has_pairs = target_has(target, CAP_BFLOAT16_PAIRS);
    double rounding = e->type.scalar == SCALAR_BF16 && !has_pairs ? 5 : 0;
    switch (e->op) {
    case OP_LOAD:
    case OP_VAR:
    case OP_SLICE:
    case OP_REINTERPRET: return 0;
    case OP_BROADCAST: return element_bytes(e->type) < 4;
    case OP_CONCAT:
        for (int i = 0; i < e->count; i++)
            parts += type_bytes(e->args[i]->type) < 4 ? 0.6 : 0;
        return parts;
    case OP_BIT_XOR: return e->args[0]->op == OP_BIT_AND ? 0 : words; /* one instruction does both */
    case OP_SELECT: return words;
    case OP_CAST: return lanes * (rounding + (is_float(e->type) != is_float(e->args[0]->type) ? 3 : 1));
    default: break;
    }
    if (e->op >= OP_SQRT || e->op == OP_DIV)
        return 8 * lanes;
    return is_float(e->type) && element_bytes(e->type) == 2 && !rounding ? words : lanes * (1 + rounding);
}

static double count_instructions(const Kernel *k, Expr e, Map *seen)
{
    if (!e->is_data || e->op == OP_LOAD || map_get(seen, e))
        return 0;
    map_put(k->cx, seen, e, e);
    double count = own_instructions(k->target, e);
    for (int i = 0; i < e->count; i++)
        count += count_instructions(k, e->args[i], seen);
    return count;
}

double vector_instructions(const Kernel *k, Exprs vectors)
{
    Map seen = {0};
    double count = 0;
    EACH (vector, vectors)
        count += count_instructions(k, *vector, &seen);
    return count;
}
