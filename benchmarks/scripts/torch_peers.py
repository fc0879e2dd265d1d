"""Ten of the kernels under `torch.compile`, and the GPU's copy bandwidth.

They have the kernels' sizes and element types but inputs of their own, so each is checked against its eager version.
"""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from suite import Kernel, Result

ALPHA, BETA = 1.5, 1.2
DEVICE = "cuda"

# A function, its arguments, and how many calls make one run of the kernel.
Peer = tuple[Callable[..., Tensor], list[Tensor], int]


def f32(*shape: int) -> Tensor:
    return torch.rand(shape, dtype=torch.float32, device=DEVICE)


def f64(*shape: int) -> Tensor:
    return f32(*shape).double()


def jacobi_step(a: Tensor, b: Tensor) -> Tensor:
    for old, new in ((a, b), (b, a)):
        new[1:-1, 1:-1] = 0.2 * (old[1:-1, 1:-1] + old[1:-1, :-2] + old[1:-1, 2:] + old[2:, 1:-1] + old[:-2, 1:-1])
    return a


def accelerations(x: Tensor, y: Tensor, z: Tensor, mass: Tensor) -> Tensor:
    dx, dy, dz = (axis[None, :] - axis[:, None] for axis in (x, y, z))
    squared = dx * dx + dy * dy + dz * dz + 0.01
    pull = mass / (squared * squared.sqrt())
    return torch.stack([(d * pull).sum(1) for d in (dx, dy, dz)])


def peer_for(kernel: Kernel) -> Peer | None:
    match [kernel.name, *map(int, kernel.size.split("x"))]:
        case ["gemm", int(i), int(j), int(k)]:
            return lambda c, a, b: ALPHA * (a @ b) + BETA * c, [f64(i, j), f64(i, k), f64(k, j)], 1
        case ["two_mm", int(i), int(j), int(k), int(n)]:
            return lambda a, b, c, d: ALPHA * (a @ b) @ c + BETA * d, [f64(i, k), f64(k, j), f64(j, n), f64(i, n)], 1
        case ["atax", int(m), int(n)]:
            return lambda a, x: (a @ x) @ a, [f64(m, n), f64(n)], 1
        case ["jacobi_2d", int(steps), int(n)]:
            return jacobi_step, [f64(n, n), f64(n, n)], steps
        case ["saxpy", int(n)]:
            return lambda x, y: y.add_(1.5 * x), [f32(n), f32(n)], 1
        case ["dot", int(n)]:
            return lambda x, y: (x * y).sum(), [f64(n), f64(n)], 1
        case ["transpose", int(m), int(n)]:
            return lambda a: a.t().contiguous(), [f32(m, n)], 1
        case ["softmax", int(m), int(n)]:
            return lambda x: torch.softmax(x, 1), [f32(m, n)], 1
        case ["convolution", int(h), int(w), int(k)]:
            return lambda x, f: torch.conv2d(x, f), [f32(1, 1, h + k - 1, w + k - 1), f32(1, 1, k, k)], 1
        case ["nbody", int(n)]:
            return accelerations, [f32(n) for _ in range(4)], 1
    return None


def fastest(body: Callable[[], object], calls: int = 1) -> float:
    def once() -> float:
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            body()
        torch.cuda.synchronize()
        return time.perf_counter() - start

    return min(once() for _ in range(10))


def measure(kernel: Kernel) -> Result | None:
    if (peer := peer_for(kernel)) is None:
        return None
    function, arguments, calls = peer
    torch.backends.cudnn.allow_tf32 = False
    compiled = torch.compile(function, dynamic=False)
    got, expected = (each(*(argument.clone() for argument in arguments)) for each in (compiled, function))
    if (got - expected).abs().max() > 1e-3 * expected.abs().max():
        return Result(None, "WRONG")
    return Result(fastest(lambda: compiled(*arguments), calls))


def copy_bandwidth() -> float:
    """In bytes a second, counting those read and those written."""
    source, target = f32(1 << 28), f32(1 << 28)
    return 8 * (1 << 28) / fastest(lambda: target.copy_(source))
