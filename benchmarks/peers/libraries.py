#!/usr/bin/env python3
"""Times rows of the benchmark in PyTorch, torch.compile, JAX and OpenCV, as far as they are installed.

Prints `row provider library seconds magnitude` for `pbricks-benchmark --libraries FILE`, which
checks the magnitude, the result's mean absolute value, against its own. TF32 is off. A GPU's calls
are timed in batches with one wait, which favours the libraries by a few microseconds.
"""

import argparse
import importlib.util
import multiprocessing
import os
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from fnmatch import fnmatch
from functools import partial
from typing import Any

import numpy as np
from library_rows import FORMULAS, Formula

MODULES = {"PyTorch": "torch", "torch.compile": "torch", "JAX": "jax", "OpenCV": "cv2"}


@dataclass
class Call:
    """A formula with its data in place."""

    start: Callable[[], Any]
    wait: Callable[[Any], Any] = lambda result: result
    fetch: Callable[[Any], Any] = np.asarray


def prepare(formula: Formula, library: str, provider: str) -> Call:
    module = importlib.import_module(MODULES[library])
    data = formula.data()
    if library == "OpenCV":
        return Call(partial(formula.compute, module, *data))
    if library == "JAX":
        module.config.update("jax_enable_x64", True)
        module.config.update("jax_default_matmul_precision", "highest")
        data = module.device_put(data, module.devices(provider)[0])
        compiled = module.jit(partial(formula.compute, module.numpy))
        return Call(partial(compiled, *data), module.block_until_ready)
    module.backends.cudnn.allow_tf32 = False
    module.backends.cudnn.benchmark = True
    compute = formula.compute
    if library == "torch.compile":
        compute = module.compile(compute, dynamic=False)
    data = [module.from_numpy(array).to(provider) for array in data]
    return Call(
        partial(compute, module, *data),
        lambda _: provider == "cuda" and module.cuda.synchronize(),
        lambda result: result.cpu().numpy(),
    )


def best_seconds(call: Call, provider: str) -> float:
    best, deadline = (
        float("inf"),
        time.perf_counter() + (0.03 if provider == "cuda" else 0.15),
    )
    while (begin := time.perf_counter()) < deadline:
        batch = 10 if provider == "cuda" and best < 2e-3 else 1
        for _ in range(batch):
            result = call.start()
        call.wait(result)
        best = min(best, (time.perf_counter() - begin) / batch)
    return best


def work(jobs: Any, all_ready: Any, turn: Any) -> None:
    """Workers compile side by side. When all have finished, they time one after another."""
    lines = []
    try:
        for index, library, provider in iter(jobs.get, None):
            label = f"{FORMULAS[index].row} {provider} {library}"
            try:
                call = prepare(FORMULAS[index], library, provider)
                magnitude = np.abs(call.fetch(call.start())).mean(dtype=np.float64)
                lines.append((label, call, provider, magnitude))
            except Exception as error:
                print(f"{label} is skipped: {error!r:.200}", file=sys.stderr)
    finally:
        all_ready.wait()
    with turn:
        for label, call, provider, magnitude in lines:
            print(label, best_seconds(call, provider), magnitude, flush=True)
    # Leaving takes a core, which would disturb the next worker's times.
    all_ready.wait()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "rows", nargs="*", default=["*"], help="names or shell patterns"
    )
    parser.add_argument("-p", "--provider", action="append", choices=["cpu", "cuda"])
    options = parser.parse_args()
    providers = options.provider or [
        "cpu",
        *["cuda"] * os.path.exists("/dev/nvidiactl"),
    ]
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")

    context = multiprocessing.get_context("spawn")
    count = os.cpu_count() or 1
    jobs, all_ready, turn = context.Queue(), context.Barrier(count), context.Lock()
    # The slowest to compile go first.
    for library in ("torch.compile", "JAX", "PyTorch", "OpenCV"):
        if not importlib.util.find_spec(MODULES[library]):
            print(f"{library} is skipped: it is not installed", file=sys.stderr)
            continue
        for index, formula in enumerate(FORMULAS):
            for provider in providers:
                wanted = any(fnmatch(formula.row, pattern) for pattern in options.rows)
                if wanted and library in formula.libraries[provider]:
                    jobs.put((index, library, provider))
    workers = [
        context.Process(target=work, args=(jobs, all_ready, turn)) for _ in range(count)
    ]
    for worker in workers:
        jobs.put(None)
        worker.start()
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    main()
