"""Tests the library that CMake built, from Python."""

import ctypes
from pathlib import Path

import pytest

library = ctypes.CDLL(str(Path(__file__).parent / "build" / "libhistogram.so"))


@pytest.mark.parametrize("data", [b"", b"abracadabra", bytes(range(256)) * 99], ids=len)
def test_histogram(data):
    counts = (ctypes.c_uint * 256)()
    assert library.histogram(data, ctypes.c_size_t(len(data)), counts) == 0
    assert list(counts) == [data.count(value) for value in range(256)]
