"""The gradient-wave row in JAX. Prints its best time in seconds, on the device that JAX picks."""

import argparse
import timeit
from typing import Any

import jax
import jax.numpy as jnp

Array = Any
STEPS = 256


def loss(speed: Array, start: Array) -> Array:
    def step(state: tuple[Array, Array], _: None) -> tuple[tuple[Array, Array], None]:
        before, now = state
        edged = jnp.pad(now, 1, mode="edge")
        around = edged[:-2, 1:-1] + edged[2:, 1:-1] + edged[1:-1, :-2] + edged[1:-1, 2:]
        return (now, 2 * now - before + speed * speed * (around - 4 * now)), None

    (_, last), _ = jax.lax.scan(step, (start, start), length=STEPS)
    return jnp.sum(last * last)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", type=int, nargs="?", default=512)
    side = parser.parse_args().side
    start = jax.random.uniform(jax.random.key(1), (side, side))
    speed = 0.4 + 0.2 * start
    gradient = jax.jit(jax.grad(loss))
    times = timeit.repeat(lambda: gradient(speed, start).block_until_ready(), number=1)
    print(f"{min(times):.4f}")


if __name__ == "__main__":
    main()
