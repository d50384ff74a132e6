#include "scripts.h"

static const Row views[] = {
    {"V = T.match_buffer(M[n, 8:24], (16,))\n"
     "W = T.match_buffer(V[4:8], (4,))\n"
     "A[0:2] = W[1:3]",
     "A[T.Ramp(0, 1, 2)] = M[n, T.Ramp(13, 1, 2)]"},
    {"s = T.int32()\n"
     "V = T.match_buffer(M[2:4, :], (2, \"c\"), strides=(s, \"t\"))\n"
     "I[c] = s + t + V.elem_offset + V.shape[-2]",
     "I[48] = 147"},
    {"I[0] = 0\n"
     "V = T.match_buffer(M[n:n + 2, 4:8], (2, 4))\n"
     "with T.sblock(\"b\"):\n"
     " T.reads(V[1, 1:3])\n"
     " T.writes(V)",
     "I[0] = 0\n"
     "with T.sblock(\"b\"):\n"
     "    T.reads(M[n + 1, 5:7])\n"
     "    T.writes(M[n:n + 2, 4:8])\n"
     "    T.evaluate(0)"},
    {"V = T.decl_buffer(1536, data=M.data)\n"
     "V[n] = V[100]",
     "M[n // 48, n % 48] = M[2, 4]"},
    {"V = T.Buffer((8, 4), data=A.data, strides=(8, 2), elem_offset=1)\n"
     "V[2, 3] = x",
     "A[T.int64(23)] = x"},
    {"V = T.decl_buffer(1536, data=M.data)\n"
     "A[:4] = V[n * 4:n * 4 + 4]",
     "A[T.Ramp(0, 1, 4)] = M[n * 4 // 48, T.Ramp(n * 4 % 48, 1, 4)]"},
    {"V = T.decl_buffer(1536, data=M.data)\n"
     "V[47:49] = V[95:97]",
     "stored: T.let[T.float32x2] = T.concat(M[1, 47], M[2, 0])\n"
     "M[0, 47] = T.slice(stored, 0, 1)\n"
     "M[1, 0] = T.slice(stored, 1, 1)"},
    {"V = T.decl_buffer(16, \"int32\", data=Q.data)\n"
     "I[0] = V[n]",
     "I[0] = T.reinterpret(\"int32\", Q[T.Ramp(T.Cast(\"int64\", n) * 4, 1, 4)])"},
    {"data = T.allocate([8], \"float32\", \"local\")\n"
     "B = T.decl_buffer((2, 4), data=data)\n"
     "B[1, 1] = x",
     "data = T.alloc_buffer((8,), \"float32\", scope=\"local\")\n"
     "data[T.int64(5)] = x"},
    {"B = T.decl_buffer(8, \"float32x2\")\n"
     "B[n] = A.vload([2], \"float32x2\")\n"
     "A.vstore(4, B[0:2])",
     "B = T.alloc_buffer((8, 2), \"float32\")\n"
     "B[n, T.Ramp(0, 1, 2)] = A[T.Ramp(2, 1, 2)]\n"
     "A[T.Ramp(4, 1, 4)] = T.concat(B[0, T.Ramp(0, 1, 2)], B[1, T.Ramp(0, 1, 2)])"},
    {"A[0:7:2] = 0", "A[T.Ramp(0, 2, 4)] = T.Broadcast(T.float32(0.0), 4)"},
};

TEST_EACH(views_resolve_to_their_buffers, COUNT_OF(views))
{
    check_body(views[_i], FORM_BLOCK);
}

static const Row wmma_calls[] = {
    {"F = T.alloc_buffer((32, w), \"float16\", scope=\"wmma.accumulator\")\n"
     "V = T.match_buffer(F[16:32, n * 16:n * 16 + 16], (16, 16), \"float16\")\n"
     "T.tvm_fill_fragment(V.data, 16, 16, 16, V.elem_offset // V.strides[0] // 16 * (V.strides[0] // 16) + "
     "V.elem_offset % V.strides[0] // 16, 0)",
     "F = T.alloc_buffer((32, w), \"float16\", scope=\"wmma.accumulator\")\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(T.int64(16), T.int64(16)):\n"
     "        F[16 + i, T.Cast(\"int64\", n * 16) + j] = T.float16(0.0)"},
    {"F = T.alloc_buffer((32, 48), \"float16\", scope=\"wmma.accumulator\")\n"
     "T.tvm_store_matrix_sync(F.data, 16, 16, 16, 5, T.address_of(H[16, n]), 48, \"col_major\")",
     "F = T.alloc_buffer((32, 48), \"float16\", scope=\"wmma.accumulator\")\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(16, 16):\n"
     "        H[16 + j, n + i] = F[16 + i, 32 + j]"},
    {"F = T.alloc_buffer((8, 16), \"float16\", scope=\"wmma.matrix_b\")\n"
     "V = T.match_buffer(H[8:16, 16:32], (8, 16), \"float16\")\n"
     "T.tvm_load_matrix_sync(F.data, 32, 8, 16, 0, V.access_ptr(\"r\"), V.strides[0], \"col_major\")",
     "F = T.alloc_buffer((8, 16), \"float16\", scope=\"wmma.matrix_b\")\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(16, 8):\n"
     "        F[j, i] = H[8 + j, 16 + i]"},
    {"S = T.alloc_buffer((640,), \"float16\", scope=\"shared\")\n"
     "F = T.alloc_buffer((512,), \"float16\", scope=\"wmma.matrix_a\")\n"
     "T.tvm_load_matrix_sync(F.data, 16, 16, 16, 1, T.tvm_access_ptr(T.type_annotation(\"float16\"), S.data, 8, 640, "
     "1), 40, \"row_major\")",
     "S = T.alloc_buffer((640,), \"float16\", scope=\"shared\")\n"
     "F = T.alloc_buffer((512,), \"float16\", scope=\"wmma.matrix_a\")\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(16, 16):\n"
     "        F[256 + i * 16 + j] = S[8 + T.Cast(\"int64\", i * 40) + T.Cast(\"int64\", j)]"},
    {"FA = T.alloc_buffer((32, 16), \"int8\", scope=\"wmma.matrix_a\")\n"
     "FB = T.alloc_buffer((16, 8), \"int8\", scope=\"wmma.matrix_b\")\n"
     "FC = T.alloc_buffer((2, 32, 8), \"int32\", scope=\"wmma.accumulator\")\n"
     "T.tvm_fill_fragment(FC.data, 32, 8, 16, 0, 1)\n"
     "T.tvm_mma_sync(FC.data, 1, FA.data, 0, FB.data, 0, FC.data, 0)",
     "FA = T.alloc_buffer((32, 16), \"int8\", scope=\"wmma.matrix_a\")\n"
     "FB = T.alloc_buffer((16, 8), \"int8\", scope=\"wmma.matrix_b\")\n"
     "FC = T.alloc_buffer((2, 32, 8), \"int32\", scope=\"wmma.accumulator\")\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(32, 8):\n"
     "        FC[0, i, j] = 1\n"
     "with T.tile.copy(group=\"warp\"):\n"
     "    for i, j in T.grid(32, 8):\n"
     "        FC[1, i, j] = FC[0, i, j]\n"
     "with T.tile.mma(group=\"warp\"):\n"
     "    for i, j, k in T.grid(32, 8, 16):\n"
     "        FC[1, i, j] = FC[1, i, j] + T.Cast(\"int32\", FA[i, k]) * T.Cast(\"int32\", FB[k, j])"},
};

TEST_EACH(wmma_calls_become_tile_ops, COUNT_OF(wmma_calls))
{
    check_body(wmma_calls[_i], FORM_BLOCK);
}

static const Row bad_views[] = {
    {"V = T.match_buffer(M[0:2, 0:4], (2, 5))", "3:6: 'V' declares an extent of 5, but it is 4"},
    {"V = T.match_buffer(M[0:2, 0:4], (4,))", "3:6: 'V' has 1 dimensions, so"},
    {"V = T.match_buffer(M[0:2, 0:4], (2, 4), \"int8\")", "3:6: 'V' is int8, but the region"},
    {"V = T.decl_buffer(256, \"int8\", data=A.data)", "3:6: 'V' cannot view the float32 elements"},
    {"V = T.decl_buffer((8, 8), data=A.data)\n"
     "V[0:2, 0:2] = 0",
     "4:2: only the last index of 'V' may be a vector"},
    {"A[0:n] = 0", "3:4: a slice that is loaded or stored needs a constant length"},
    {"T.tvm_fill_fragment(M.data, 16, 16, 16, 0, 0)",
     "3:2: T.tvm_fill_fragment needs an array of scalars in a wmma scope"},
    {"F = T.alloc_buffer(256, \"float16\", scope=\"wmma.matrix_a\")\n"
     "T.tvm_load_matrix_sync(F.data, 16, 16, 16, 0, M.data, 48, \"row_major\")",
     "4:2: the fragment holds float16, but the memory float32"},
    {"F = T.alloc_buffer(256, \"float16\", scope=\"wmma.accumulator\")\n"
     "T.tvm_fill_fragment(F.data, 16, 16, 16, 0, 0)\n"
     "T.tvm_fill_fragment(F.data, 32, 8, 16, 0, 0)",
     "5:2: 'F' holds 16x16x16 fragments, but is used here as 32x8x16"},
    {"F = T.alloc_buffer((32, 32), \"float16\", scope=\"wmma.accumulator\")\n"
     "V = T.match_buffer(F[:8, :16], (8, 16))\n"
     "T.tvm_fill_fragment(V.data, 16, 16, 16, V.elem_offset // 256, 0)",
     "5:2: 'V' is smaller than a fragment"},
    {"FA = T.alloc_buffer((32, 16), \"int8\", scope=\"wmma.matrix_a\")\n"
     "FB = T.alloc_buffer((16, 8), \"int8\", scope=\"wmma.matrix_b\")\n"
     "FC = T.alloc_buffer((2, 32, 8), \"int32\", scope=\"wmma.accumulator\")\n"
     "T.tvm_mma_sync(FC.data, 0, FA.data, 0, FB.data, 0, FC.data, 0)",
     "6:2: T.tvm_mma_sync takes its shape"},
    {"FA = T.alloc_buffer((32, 16), \"int8\", scope=\"wmma.matrix_a\")\n"
     "FB = T.alloc_buffer((16, 8), \"int8\", scope=\"wmma.matrix_b\")\n"
     "FC = T.alloc_buffer((2, 32, 8), \"int32\", scope=\"wmma.accumulator\")\n"
     "T.tvm_mma_sync(FC.data, 0, FB.data, 0, FA.data, 0, FC.data, 0)",
     "6:2: 'FB' must be in the scope \"wmma.matrix_a\""},
};

TEST_EACH(bad_views_are_named, COUNT_OF(bad_views))
{
    check_refused(bad_views[_i], FORM_BLOCK);
}
