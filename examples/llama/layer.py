# A Llama-style decoder layer in plain loops. It takes any number of tokens, so it serves prefill and decode alike.
# The attention's weights are float16, and the MLP's are int4 with a scale for each 32.
# ../llama_layer.c makes the model's sizes constants, and runs it.
from tvm.script import tir as T


@T.prim_func
def llama_layer(
    x: T.handle,
    start: T.handle,
    norms: T.handle,
    rope: T.handle,
    wq: T.handle,
    wk: T.handle,
    wv: T.handle,
    wo: T.handle,
    w_in: T.handle,
    s_in: T.handle,
    w_out: T.handle,
    s_out: T.handle,
    k_cache: T.handle,
    v_cache: T.handle,
    y: T.handle,
):
    tokens, capacity = T.int64(), T.int64()
    hidden, inner, kv_heads, group, dim = T.int64(), T.int64(), T.int64(), T.int64(), T.int64()
    X = T.match_buffer(x, (tokens, hidden), "float16")
    Start = T.match_buffer(start, (1,), "int32")  # the tokens that the caches hold already
    Norms = T.match_buffer(norms, (2, hidden), "float16")
    Rope = T.match_buffer(rope, (capacity, 2, dim), "float32")  # cosines, and sines with the sign of their half
    Wq = T.match_buffer(wq, (kv_heads, group, dim, hidden), "float16")
    Wk = T.match_buffer(wk, (kv_heads, dim, hidden), "float16")
    Wv = T.match_buffer(wv, (kv_heads, dim, hidden), "float16")
    Wo = T.match_buffer(wo, (hidden, kv_heads, group, dim), "float16")
    WIn = T.match_buffer(w_in, (inner, 2, hidden // 8), "uint32")  # gate and up
    SIn = T.match_buffer(s_in, (inner, 2, hidden // 32), "float16")
    WOut = T.match_buffer(w_out, (hidden, inner // 8), "uint32")
    SOut = T.match_buffer(s_out, (hidden, inner // 32), "float16")
    KCache = T.match_buffer(k_cache, (capacity, kv_heads, dim), "float16")
    VCache = T.match_buffer(v_cache, (capacity, kv_heads, dim), "float16")
    Y = T.match_buffer(y, (tokens, hidden), "float16")

    # RMSNorm
    Squares = T.alloc_buffer((tokens,), "float32")
    Normed = T.alloc_buffer((tokens, hidden), "float16")
    for t in range(tokens):
        Squares[t] = 0.0
        for c in range(hidden):
            Squares[t] += T.float32(X[t, c]) * T.float32(X[t, c])
        for c in range(hidden):
            Normed[t, c] = T.float16(T.float32(X[t, c]) * T.rsqrt(Squares[t] / hidden + 1e-5)) * Norms[0, c]

    # Queries, keys and values
    Q = T.alloc_buffer((tokens, kv_heads, group, dim), "float32")
    K = T.alloc_buffer((tokens, kv_heads, dim), "float32")
    V = T.alloc_buffer((tokens, kv_heads, dim), "float32")
    for t, h, g, d in T.grid(tokens, kv_heads, group, dim):
        Q[t, h, g, d] = 0.0
        for c in range(hidden):
            Q[t, h, g, d] += T.float32(Normed[t, c]) * T.float32(Wq[h, g, d, c])
    for t, h, d in T.grid(tokens, kv_heads, dim):
        K[t, h, d] = 0.0
        for c in range(hidden):
            K[t, h, d] += T.float32(Normed[t, c]) * T.float32(Wk[h, d, c])
    for t, h, d in T.grid(tokens, kv_heads, dim):
        V[t, h, d] = 0.0
        for c in range(hidden):
            V[t, h, d] += T.float32(Normed[t, c]) * T.float32(Wv[h, d, c])

    # RoPE, and the caches
    Turned = T.alloc_buffer((tokens, kv_heads, group, dim), "float16")
    for t, h, g, d in T.grid(tokens, kv_heads, group, dim):
        Turned[t, h, g, d] = T.float16(
            Q[t, h, g, d] * Rope[Start[0] + t, 0, d] + Q[t, h, g, (d + dim // 2) % dim] * Rope[Start[0] + t, 1, d]
        )
    for t, h, d in T.grid(tokens, kv_heads, dim):
        KCache[Start[0] + t, h, d] = T.float16(
            K[t, h, d] * Rope[Start[0] + t, 0, d] + K[t, h, (d + dim // 2) % dim] * Rope[Start[0] + t, 1, d]
        )
    for t, h, d in T.grid(tokens, kv_heads, dim):
        VCache[Start[0] + t, h, d] = T.float16(V[t, h, d])

    # Causal attention
    Dot = T.alloc_buffer((tokens, kv_heads, group, capacity), "float32")
    Score = T.alloc_buffer((tokens, kv_heads, group, capacity), "float32")
    Peak = T.alloc_buffer((tokens, kv_heads, group), "float32")
    Mass = T.alloc_buffer((tokens, kv_heads, group), "float32")
    Mix = T.alloc_buffer((tokens, kv_heads, group, dim), "float32")
    Heads = T.alloc_buffer((tokens, kv_heads, group, dim), "float16")
    for t, h, g in T.grid(tokens, kv_heads, group):
        for j in range(capacity):
            Dot[t, h, g, j] = 0.0
            for d in range(dim):
                Dot[t, h, g, j] += T.float32(Turned[t, h, g, d]) * T.float32(KCache[j, h, d])
            Score[t, h, g, j] = T.if_then_else(
                j <= Start[0] + t, Dot[t, h, g, j] * T.rsqrt(T.float32(dim)), T.float32("-inf")
            )
        Peak[t, h, g] = T.float32("-inf")
        for j in range(capacity):
            Peak[t, h, g] = T.max(Peak[t, h, g], Score[t, h, g, j])
        Mass[t, h, g] = 0.0
        for j in range(capacity):
            Mass[t, h, g] += T.exp(Score[t, h, g, j] - Peak[t, h, g])
        for d in range(dim):
            Mix[t, h, g, d] = 0.0
            for j in range(capacity):
                Mix[t, h, g, d] += T.exp(Score[t, h, g, j] - Peak[t, h, g]) * T.float32(VCache[j, h, d])
            Heads[t, h, g, d] = T.float16(Mix[t, h, g, d] / Mass[t, h, g])

    # Its projection, and the residual
    Projected = T.alloc_buffer((tokens, hidden), "float32")
    Middle = T.alloc_buffer((tokens, hidden), "float16")
    for t, c in T.grid(tokens, hidden):
        Projected[t, c] = 0.0
        for h, g, d in T.grid(kv_heads, group, dim):
            Projected[t, c] += T.float32(Heads[t, h, g, d]) * T.float32(Wo[c, h, g, d])
        Middle[t, c] = T.float16(T.float32(X[t, c]) + Projected[t, c])

    # RMSNorm
    Squares2 = T.alloc_buffer((tokens,), "float32")
    Normed2 = T.alloc_buffer((tokens, hidden), "float16")
    for t in range(tokens):
        Squares2[t] = 0.0
        for c in range(hidden):
            Squares2[t] += T.float32(Middle[t, c]) * T.float32(Middle[t, c])
        for c in range(hidden):
            Normed2[t, c] = T.float16(T.float32(Middle[t, c]) * T.rsqrt(Squares2[t] / hidden + 1e-5)) * Norms[1, c]

    # The gated MLP, and the residual
    Both = T.alloc_buffer((tokens, inner, 2), "float32")
    Gated = T.alloc_buffer((tokens, inner), "float16")
    Down = T.alloc_buffer((tokens, hidden), "float32")
    for t, i, s in T.grid(tokens, inner, 2):
        Both[t, i, s] = 0.0
        for c in range(hidden):
            code = (WIn[i, s, c // 8] >> T.uint32(c % 8 * 4)) & T.uint32(15)
            Both[t, i, s] += T.float32(Normed2[t, c]) * T.float32((T.float16(code) - T.float16(8)) * SIn[i, s, c // 32])
    for t, i in T.grid(tokens, inner):
        Gated[t, i] = T.float16(Both[t, i, 0] * T.sigmoid(Both[t, i, 0]) * Both[t, i, 1])
    for t, c in T.grid(tokens, hidden):
        Down[t, c] = 0.0
        for i in range(inner):
            code = (WOut[c, i // 8] >> T.uint32(i % 8 * 4)) & T.uint32(15)
            Down[t, c] += T.float32(Gated[t, i]) * T.float32((T.float16(code) - T.float16(8)) * SOut[c, i // 32])
        Y[t, c] = T.float16(T.float32(Middle[t, c]) + Down[t, c])
