"""RMSNorm and a product with a fused ReLU, on PyTorch's tensors and stream. Without a GPU they run on the simulator."""

import torch

import tirc
from tirc import T

WIDTH, EPSILON = 256, 1e-6
rows = T.int64()


@tirc.compile(device="sim")
def rms_norm(
    X: T.Buffer((rows, WIDTH), "float16"), G: T.Buffer((WIDTH,), "float16"), Y: T.Buffer((rows, WIDTH), "float16")
):
    squares = T.alloc_buffer((rows,), "float32")
    for i, k in T.grid(rows, WIDTH):
        with T.block("squares"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                squares[vi] = 0.0
            squares[vi] += T.float32(X[vi, vk]) * T.float32(X[vi, vk])
    for i, j in T.grid(rows, WIDTH):
        with T.block("Y"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = X[vi, vj] * T.rsqrt(squares[vi] / WIDTH + EPSILON) * G[vj]


@tirc.compile(device="sim")
def linear_relu(
    X: T.Buffer((rows, WIDTH), "float16"), W: T.Buffer((WIDTH, WIDTH), "float16"), Y: T.Buffer((rows, WIDTH), "float16")
):
    product = T.alloc_buffer((rows, WIDTH), "float32")
    for i, j, k in T.grid(rows, WIDTH, WIDTH):
        with T.block("product"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                product[vi, vj] = 0.0
            product[vi, vj] += T.float32(X[vi, vk]) * T.float32(W[vj, vk])
    for i, j in T.grid(rows, WIDTH):
        with T.block("Y"):
            vi, vj = T.axis.remap("SS", [i, j])
            Y[vi, vj] = T.max(product[vi, vj], 0.0)


device = "cuda" if torch.cuda.is_available() else "cpu"
x, gain, weight = (torch.randn(shape, device=device).half() for shape in [(40, WIDTH), (WIDTH,), (WIDTH, WIDTH)])

normed = rms_norm(x, gain)  # an output that is left out is made and returned
y = torch.empty_like(x)
linear_relu(normed, weight, y)

expected = x.float() * torch.rsqrt(x.float().square().mean(1, keepdim=True) + EPSILON) * gain
torch.testing.assert_close(normed, expected.half())
torch.testing.assert_close(y, torch.relu(normed.float() @ weight.float().T).half(), rtol=2e-3, atol=2e-3)
print(f"tirc agrees with PyTorch on {'the simulator' if device == 'cpu' else torch.cuda.get_device_name()}")
