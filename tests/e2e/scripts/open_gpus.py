"""Prints the devices in a folder that it may open, and the GPUs that NVML lists, in its order."""

import ctypes
import errno
import json
import os
import sys
from pathlib import Path


def may_open(path):
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENXIO):
            raise
        return error.errno == errno.ENXIO  # it got as far as the driver, and there is none
    return True


def listed_minors():
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    count, minor, device = ctypes.c_uint(), ctypes.c_uint(), ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == nvml.nvmlDeviceGetCount_v2(ctypes.byref(count)) == 0
    for index in range(count.value):
        assert nvml.nvmlDeviceGetHandleByIndex_v2(index, ctypes.byref(device)) == 0
        assert nvml.nvmlDeviceGetMinorNumber(device, ctypes.byref(minor)) == 0
        yield minor.value


assert may_open("/dev/null")
opened = sorted(path.name for path in Path(sys.argv[1]).iterdir() if may_open(path))
cuda, ids = os.environ["CUDA_VISIBLE_DEVICES"], os.environ["DTRAIN_GPU_IDS"]
print(json.dumps({"opened": opened, "listed": list(listed_minors()), "cuda": cuda, "ids": ids}))
