#include "base/target.h"

#include <string.h>

enum {
    KIB = 1024,
    VOLTA = CAP_DP4A | CAP_WMMA_F16,
    TURING = VOLTA | CAP_WMMA_INT8 | CAP_LDMATRIX,
    AMPERE = TURING | CAP_BFLOAT16_PAIRS | CAP_WMMA_BF16 | CAP_CP_ASYNC,
    ADA = AMPERE | CAP_CONVERT_FLOAT8 | CAP_MMA_FLOAT8,
    HOPPER = ADA | CAP_WGMMA,
    GCN = CAP_DOT4 | CAP_BUFFER_LOADS,
    CDNA1 = GCN | CAP_MFMA | CAP_MFMA_I8_K16,
    CDNA2 = CDNA1 | CAP_MFMA_BF16 | CAP_UNIFIED_REGISTERS,
    LATER_CDNA = GCN | CAP_MFMA | CAP_MFMA_BF16 | CAP_MFMA_I8_K32 | CAP_UNIFIED_REGISTERS,
    CDNA3 = LATER_CDNA | CAP_CONVERT_FLOAT8_FNUZ | CAP_MFMA_FLOAT8_FNUZ,
    CDNA4 = LATER_CDNA | CAP_CONVERT_FLOAT8 | CAP_MFMA_FLOAT8 | CAP_MFMA_DEEP,
    RDNA3 = GCN | CAP_SUDOT4 | CAP_WMMA_RDNA3,
    RDNA4 = GCN | CAP_SUDOT4 | CAP_WMMA_RDNA4 | CAP_CONVERT_FLOAT8,
};

// clang-format off
#define NVIDIA(name, ptx, capabilities, shared_kib, ...) \
    {name, ptx, VENDOR_NVIDIA, 32, capabilities, (shared_kib) * KIB, 1024, {1024, 1024, 64}, 511 * KIB, {__VA_ARGS__}}
#define AMD(name, lanes, capabilities, shared_kib, ...) \
    {name, "+wavefrontsize" #lanes, VENDOR_AMD, lanes, capabilities, (shared_kib) * KIB, 1024, {1024, 1024, 1024}, \
     127 * KIB, {__VA_ARGS__}}

/* The columns from the fifth on are the Hardware of the chip that the comment names. */
static const Target targets[] = {
    NVIDIA("sm_61", "+ptx70", CAP_DP4A,    48,   28, 1, 1.6,    0, 128,  484,   3,  96, 256, 2048), /* GTX 1080 Ti */
    NVIDIA("sm_70", "+ptx70", VOLTA,       96,   80, 1, 1.5,  512,  64,  900,   6,  96, 256, 2048), /* V100 */
    NVIDIA("sm_75", "+ptx70", TURING,      64,   40, 1, 1.4,  512,  64,  320,   4,  64, 256, 1024), /* T4 */
    NVIDIA("sm_80", "+ptx70", AMPERE,     163,  108, 1, 1.4, 1024,  64, 1935,  40, 164, 256, 2048), /* A100 */
    NVIDIA("sm_86", "+ptx71", AMPERE,      99,   84, 1, 1.7,  512, 128,  696,   6, 100, 256, 1536), /* A40 */
    NVIDIA("sm_89", "+ptx84", ADA,         99,  142, 1, 2.4,  512, 128,  864,  96, 100, 256, 1536), /* L40S */
    NVIDIA("sm_90a", "+ptx84", HOPPER,    227,  132, 1, 1.7, 2048, 128, 3350,  50, 228, 256, 2048), /* H100 */
    NVIDIA("sm_100", "+ptx86", ADA,       227,  148, 1, 1.8, 1024, 128, 7700, 126, 228, 256, 2048), /* B200 */
    NVIDIA("sm_120", "+ptx87", ADA,        99,  170, 1, 2.4,  256, 128, 1792,  96, 100, 256, 1536), /* RTX 5090 */
    AMD("gfx906", 64, GCN,                 64,   60, 1, 1.7,    0,  64, 1024,   4,  64, 256, 2560), /* MI50 */
    AMD("gfx908", 64, CDNA1,               64,  120, 1, 1.5,  512,  64, 1229,   8,  64, 512, 2560), /* MI100 */
    AMD("gfx90a", 64, CDNA2,               64,  104, 1, 1.7,  512,  64, 1638,   8,  64, 512, 2048), /* MI210 */
    AMD("gfx942", 64, CDNA3,               64,  304, 8, 1.7, 1024, 128, 5300, 256,  64, 512, 2048), /* MI300X */
    AMD("gfx950", 64, CDNA4,              160,  256, 8, 2.0, 2048, 128, 8000, 256, 160, 512, 2048), /* MI355X */
    AMD("gfx1030", 32, GCN,                64,   80, 1, 2.2,    0,  64,  512, 128,  64, 256, 1024), /* RX 6900 XT */
    AMD("gfx1100", 32, RDNA3,              64,   96, 1, 2.4,  256,  64,  960,  96,  64, 384, 1024), /* RX 7900 XTX */
    AMD("gfx1201", 32, RDNA4,              64,   64, 1, 2.8,  512,  64,  640,  64,  64, 384, 1024), /* RX 9070 XT */
};
// clang-format on

int target_count(void)
{
    return COUNT_OF(targets);
}

const Target *target_at(int index)
{
    return &targets[index];
}

const Target *find_target(const char *name)
{
    if (strcmp(name, "sm_90") == 0)
        name = "sm_90a";
    for (int i = 0; i < COUNT_OF(targets); i++)
        if (strcmp(targets[i].name, name) == 0)
            return &targets[i];
    return NULL;
}

int64_t max_grid_extent(const Target *target, int axis, int64_t threads)
{
    if (axis > 0)
        return 65535;
    /* AMD's dispatch packet counts threads, not blocks, in 32 bits. */
    return target->vendor == VENDOR_AMD && threads > 1 ? UINT32_MAX / threads : INT32_MAX;
}
