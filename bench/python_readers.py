"""Prints the CPU milliseconds of a full reading by nvidia-ml-py and by gpustat.

`corePercent` is what gpustat takes when it reads once a second.
"""

import importlib
import json
import time
from collections.abc import Callable

import pynvml as nvml


def read_with_pynvml() -> None:
    """Asks for the fields that watchgpu gives."""
    for index in range(nvml.nvmlDeviceGetCount()):
        gpu = nvml.nvmlDeviceGetHandleByIndex(index)
        nvml.nvmlDeviceGetUUID(gpu)
        nvml.nvmlDeviceGetName(gpu)
        nvml.nvmlDeviceGetMemoryInfo(gpu, nvml.nvmlMemory_v2)
        nvml.nvmlDeviceGetUtilizationRates(gpu)
        nvml.nvmlDeviceGetTemperatureV(gpu, nvml.NVML_TEMPERATURE_GPU)
        nvml.nvmlDeviceGetPowerUsage(gpu)
        nvml.nvmlDeviceGetCurrentClocksEventReasons(gpu)
        nvml.nvmlDeviceGetComputeRunningProcesses(gpu)
        nvml.nvmlDeviceGetGraphicsRunningProcesses(gpu)
        nvml.nvmlDeviceGetMPSComputeRunningProcesses(gpu)


def cpu_ms(read: Callable[[], object], count: int, pause: float = 0) -> float:
    read()
    start = time.process_time()
    for _ in range(count):
        read()
        if pause:
            time.sleep(pause)
    return 1000 * (time.process_time() - start) / count


nvml.nvmlInit()
pynvml_ms = cpu_ms(read_with_pynvml, 2000)
# Only now, because it patches pynvml.
gpustat = importlib.import_module("gpustat")
assert {len(gpu.processes) for gpu in gpustat.new_query()} == {1}
gpustat_ms = cpu_ms(gpustat.new_query, 20)
second_ms = cpu_ms(gpustat.new_query, 20, pause=1)
print(
    json.dumps(
        {"pynvml": pynvml_ms, "gpustat": gpustat_ms, "corePercent": second_ms / 10}
    )
)
