"""GPU memory from CUDA's driver alone: no toolkit or framework. Exit code 42 means that it ran out."""

import ctypes
import sys

OUT_OF_MEMORY = 2

cuda = ctypes.CDLL("libcuda.so.1")


def call(name: str, *args: object) -> None:
    status = getattr(cuda, name)(*args)
    if status == OUT_OF_MEMORY:
        print("CUDA_ERROR_OUT_OF_MEMORY", file=sys.stderr)
        sys.exit(42)
    if status != 0:
        sys.exit(f"{name} failed with {status}")


def open_first_gpu() -> int:
    """Returns its free bytes."""
    device, context = ctypes.c_int(), ctypes.c_void_p()
    free, total = ctypes.c_size_t(), ctypes.c_size_t()
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
    return free.value


def allocate(size: int) -> None:
    call("cuMemAlloc_v2", ctypes.byref(ctypes.c_uint64()), ctypes.c_size_t(size))
