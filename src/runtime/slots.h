/* For small tables that launches share: a slot is found by a hash, and a thread that finds it busy does without it. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

static inline uint64_t hash_to_bits(uint64_t value, int bits)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return value * golden_ratio >> (64 - bits);
}

static inline bool try_to_take(atomic_bool *is_busy)
{
    return !atomic_exchange_explicit(is_busy, true, memory_order_acquire);
}

static inline void let_go(atomic_bool *is_busy)
{
    atomic_store_explicit(is_busy, false, memory_order_release);
}
