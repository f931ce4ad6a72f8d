"""The rows as users of array libraries write them, on the numbers that the C++ cases use.

A row lists the libraries that come near the fastest peer on each provider. The others would only
take time: on most stencils, for one, they are ten times slower than OpenMP.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

Array = Any
Data = Callable[[], list[Array]]
Compute = Callable[..., Array]


@dataclass
class Formula:
    row: str
    data: Data
    compute: Compute  # Takes torch, jax.numpy or cv2, and then the data.
    libraries: dict[str, list[str]]


FORMULAS: list[Formula] = []


def formula(
    row: str, data: Data, cpu: str = "", cuda: str = ""
) -> Callable[[Compute], Compute]:
    def add(compute: Compute) -> Compute:
        FORMULAS.append(
            Formula(row, data, compute, {"cpu": cpu.split(), "cuda": cuda.split()})
        )
        return compute

    return add


def uniform(count: int, seed: int) -> Array:
    """Uniform of everyday/backend.hpp, for each index below `count`."""
    bits = np.arange(count, dtype=np.uint32) + np.uint32(seed * 0x9E3779B9 & 0xFFFFFFFF)
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return ((bits ^ bits >> 16) >> 8).astype(np.float32) * np.float32(2**-24)


def noise(
    shape: Any, seed: int, low: int = -1, high: int = 1, kind: str = "float32"
) -> Array:
    return (
        (low + (high - low) * uniform(int(np.prod(shape)), seed))
        .astype(kind)
        .reshape(shape)
    )


def inputs(*shapes: Any, **limits: Any) -> Data:
    return lambda: [
        noise(shape, seed, **limits) for seed, shape in enumerate(shapes, 1)
    ]


def convert(array: Array, xp: Any, kind: str) -> Array:
    return array.to(getattr(xp, kind)) if xp.__name__ == "torch" else array.astype(kind)


def cross_sum(xp: Any, grid: Array) -> Array:
    """The four neighbours of each cell, clamped at the edges."""
    if xp.__name__ == "torch":
        wide = xp.nn.functional.pad(grid[None], (1, 1, 1, 1), mode="replicate")[0]
    else:
        wide = xp.pad(grid, 1, mode="edge")
    return wide[:-2, 1:-1] + wide[2:, 1:-1] + wide[1:-1, :-2] + wide[1:-1, 2:]


def repeat(times: int, step: Callable[[Any], Any], state: Any, unroll: int = 1) -> Any:
    import jax

    return jax.lax.fori_loop(0, times, lambda _, now: step(now), state, unroll=unroll)


MATRIX_AND_VECTOR = inputs((8192, 8192), 8192)
PICTURE = (4320, 7680)
in_torch = partial(formula, cpu="PyTorch", cuda="PyTorch")


@formula("matvec", MATRIX_AND_VECTOR, "PyTorch", "PyTorch JAX")
@in_torch("gemm-double", inputs((2000, 2000), (2000, 2000), kind="float64"))
@in_torch("gemm-odd", inputs((1023, 1023), (1023, 1023)))
@formula("gemm-batched", inputs((60000, 16, 16), (60000, 16, 16)), "JAX", "JAX")
def product(xp: Any, a: Array, b: Array) -> Array:
    return a @ b


in_torch("matvec-t", MATRIX_AND_VECTOR)(lambda xp, a, v: v @ a)
in_torch("gemm-abt", inputs((2000, 2000), (2000, 2000)))(lambda xp, a, b: a @ b.T)
in_torch("softmax", inputs((32768, 1024), low=-4, high=4))(lambda xp, a: a.softmax(1))
formula("column-sums", inputs((50000, 1000)), "PyTorch JAX", "torch.compile JAX")(
    lambda xp, a: a.sum(0)
)


@in_torch(
    "vary-gemm",
    lambda: [
        noise((1024, 1024), 99),
        *(noise((1024 + 52 * i, 1024), i) for i in range(12)),
    ],
)
def products(xp: Any, weights: Array, *batches: Array) -> Array:
    return [batch @ weights for batch in batches][-1]


@formula("layernorm", inputs((32768, 768), 768), "PyTorch", "PyTorch torch.compile")
def layer_norm(torch: Any, a: Array, gain: Array) -> Array:
    return torch.nn.functional.layer_norm(a, gain.shape, gain)


@formula("kmeans", inputs((1 << 20, 32), (64, 32)), "JAX", "torch.compile JAX")
def nearest_centres(xp: Any, points: Array, centres: Array) -> Array:
    return ((centres * centres).sum(1) - 2 * points @ centres.T).argmin(1)


@in_torch("conv-layer", inputs((1, 64, 258, 258), (64, 64, 3, 3)))
def convolution_layer(torch: Any, image: Array, weights: Array) -> Array:
    return torch.nn.functional.conv2d(image, weights).relu_()


@formula("conv7x7", inputs(PICTURE, (7, 7)), "OpenCV")
def convolution(cv2: Any, image: Array, weights: Array) -> Array:
    return cv2.filter2D(image, -1, weights, borderType=cv2.BORDER_REPLICATE)


@formula("blur-pipe", inputs(PICTURE), "OpenCV")
def blur(cv2: Any, image: Array) -> Array:
    taps = np.array([1, 8, 28, 56, 70, 56, 28, 8, 1], np.float32) / 256
    return cv2.sepFilter2D(image, -1, taps, taps, borderType=cv2.BORDER_REPLICATE)


@formula(
    "grey", inputs((8640, 7680, 3), low=0, high=256, kind="uint8"), cuda="torch.compile"
)
def grey(xp: Any, pixels: Array) -> Array:
    red, green, blue = (
        convert(pixels[..., channel], xp, "int32") for channel in range(3)
    )
    return convert((77 * red + 150 * green + 29 * blue + 128) >> 8, xp, "uint8")


@formula("warp", inputs(PICTURE), cuda="torch.compile")
def warp(torch: Any, image: Array) -> Array:
    height, width = image.shape
    rows = torch.arange(height, device=image.device).float()[:, None]
    columns = torch.arange(width, device=image.device).float()
    u = (0.875 * columns + 0.125 * rows).clip(0, width - 2)
    v = (0.875 * rows - 0.125 * columns + height // 8).clip(0, height - 2)
    x, y = u.int(), v.int()
    top, bottom = (
        torch.lerp(image[row, x], image[row, x + 1], u - x) for row in (y, y + 1)
    )
    return torch.lerp(top, bottom, v - y)


@formula("stencil-odd", inputs((8191, 4097)), cuda="torch.compile")
def relax(xp: Any, grid: Array) -> Array:
    return 0.2 * (grid + cross_sum(xp, grid))


@formula("jacobi-small", inputs((512, 512)), cuda="JAX")
@formula("jacobi-large", inputs((4096, 4096)), cuda="JAX")
def jacobi(xp: Any, grid: Array) -> Array:
    return repeat(200, partial(relax, xp), grid, unroll=2)


@formula("cg", inputs((512, 512), kind="float64"), cuda="JAX")
def conjugate_gradients(xp: Any, b: Array) -> Array:
    def step(state: Any) -> Any:
        x, r, p, rr = state
        q = 4.01 * p - cross_sum(xp, p)
        alpha = rr / (p * q).sum()
        r -= alpha * q
        next_rr = (r * r).sum()
        return x + alpha * p, r, r + next_rr / rr * p, next_rr

    return repeat(100, step, (xp.zeros_like(b), b, b, (b * b).sum()))[0]


@formula(
    "push",
    lambda: [noise((1 << 23, 8), 1, 0, 1) + np.eye(8, dtype=np.float32)[7]],
    cuda="JAX",
)
def push(xp: Any, particles: Array) -> Array:
    x, y, z, vx, vy, vz, charge, mass = (particles[:, field] for field in range(8))
    k = 0.01 * charge / mass
    vx, vy, vz = vx + k * (vy - x), vy - k * (vx + y), vz - k * z
    return xp.stack(
        [x + 0.01 * vx, y + 0.01 * vy, z + 0.01 * vz, vx, vy, vz, charge, mass], 1
    )


@formula("weighted-bins", inputs((1 << 25, 2), low=0, high=1), cuda="PyTorch")
def weighted_bins(torch: Any, samples: Array) -> Array:
    return torch.bincount(
        (samples[:, 0] * 1000).int().clip(0, 999), samples[:, 1], 1000
    )


def power_law_matrix(size: int = 1 << 20) -> list[Array]:
    lengths = np.minimum(3 / (1 - uniform(size, 4).astype(float)) ** 0.8, 20000).astype(
        int
    )
    starts = np.append(0, lengths.cumsum()).astype(np.int32)
    return [
        starts,
        noise(starts[-1], 1, 0, size, "int32"),
        noise(starts[-1], 2),
        noise(size, 3),
    ]


@in_torch("csr-power", power_law_matrix)
def sparse_product(
    torch: Any, starts: Array, columns: Array, values: Array, v: Array
) -> Array:
    return (
        torch.sparse_csr_tensor(
            starts, columns, values, (len(v), len(v)), check_invariants=False
        )
        @ v
    )


in_torch("argmax", inputs((1000, 50257)))(lambda torch, logits: logits.argmax(1))


@in_torch("max-pool", inputs((2048, 113, 113)))
def max_pool(torch: Any, planes: Array) -> Array:
    return torch.nn.functional.max_pool2d(planes, 3, 2)


@in_torch(
    "embedding-bag",
    lambda: [noise((100_000, 96), 1), noise((60_000, 20), 2, 0, 100_000, "int32")],
)
def embedding_bag(torch: Any, table: Array, members: Array) -> Array:
    return (
        torch.nn.functional.embedding_bag(members, table, mode="sum") / members.shape[1]
    )


def wave_start(side: int) -> Data:
    return lambda: [0.4 + 0.2 * noise((side, side), 1, 0), noise((side, side), 2, 0)]


@formula("gradient-wave", wave_start(512), cpu="JAX")
@formula("gradient-wave", wave_start(2048), cuda="JAX")
def wave_gradient(xp: Any, speed: Array, start: Array) -> Array:
    import jax

    def loss(speed: Array) -> Array:
        def step(state: Any, _: None) -> Any:
            before, now = state
            curvature = cross_sum(xp, now) - 4 * now
            return (now, 2 * now - before + speed * speed * curvature), None

        (_, last), _ = jax.lax.scan(step, (start, start), length=256)
        return xp.sum(last * last)

    return jax.grad(loss)(speed)
