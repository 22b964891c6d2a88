"""CuPy beside NumPy, which runs on one core. It prints what way.h does."""

import sys
import timeit
from collections.abc import Callable
from types import ModuleType
from typing import Any

import cupy  # type: ignore[import-not-found]
import numpy  # type: ignore[import-not-found]

SIZES = ("1,024 floats", 32, 200), ("16 million floats", 4096, 1)
OPERATIONS: dict[str, Callable[[ModuleType, Any], Any]] = {
    "x * x + 1": lambda _, x: x * x + 1,
    "exp": lambda module, x: module.exp(x),
    "sum": lambda _, x: x.sum(),
    "sums of rows": lambda _, x: x.sum(axis=1),
    "transposed copy": lambda _, x: x.T.copy(),
    "x[x > 0.5]": lambda _, x: x[x > 0.5],
}


def best_ms(name: str, module: ModuleType, x: Any, repeats: int) -> float:
    """Time an operation until the device is idle."""

    def run() -> None:
        for _ in range(repeats):
            OPERATIONS[name](module, x)
        cupy.cuda.runtime.deviceSynchronize()

    return min(timeit.repeat(run, number=1, repeat=4)) * 1000 / repeats


def main(word: str = "") -> None:
    """Time the operations with a word in their names."""
    for size, side, repeats in SIZES:
        host = numpy.random.default_rng(1).random((side, side), dtype=numpy.float32)
        device = cupy.asarray(host)
        for name, operation in OPERATIONS.items():
            way = f"CuPy: {name}, {size}"
            if word not in way:
                continue
            got, want = operation(cupy, device).get(), operation(numpy, host)
            verdict = "ok" if numpy.allclose(got, want, rtol=1e-4) else "WRONG"
            ms = best_ms(name, cupy, device, repeats)
            reference_ms = best_ms(name, numpy, host, repeats)
            print(f'"{way}",{ms},NumPy,{reference_ms},{verdict}', flush=True)


main(*sys.argv[1:])
