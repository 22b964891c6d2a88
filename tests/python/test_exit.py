"""Python programs that end while the device still has work."""

import subprocess
import sys

# The second callback's turn comes once the interpreter is gone.
LATE_CALLBACK = """
import ctypes
cuda, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
assert cuda.cuInit(0) == 0
assert cuda.cuCtxCreate_v2(ctypes.byref(context), 0, 0) == 0
callback = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(lambda _: print("called"))
assert cuda.cuLaunchHostFunc(None, callback, None) == 0
assert cuda.cuCtxSynchronize() == 0
assert cuda.cuLaunchHostFunc(None, ctypes.CDLL(None).sleep, ctypes.c_void_p(1)) == 0
assert cuda.cuLaunchHostFunc(None, callback, None) == 0
"""


def test_a_callback_is_dropped_after_the_interpreter():
    command = [sys.executable, "-c", LATE_CALLBACK]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("called\n")
