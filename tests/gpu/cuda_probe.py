"""Uses CUDA through the driver's own library. Its argument is list, hold or fault."""

import ctypes
import signal
import sys
import uuid

ILLEGAL_ADDRESS = 700
STRAY_WRITE = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry stray() {
    .reg .b64 address;
    mov.b64 address, 8;
    st.global.u64 [address], address;
    ret;
}
"""

cuda = ctypes.CDLL("libcuda.so.1")


def call(name, *arguments):
    status = getattr(cuda, name)(*arguments)
    assert status == 0, f"{name} gave CUDA error {status}"


def get(kind, name, *arguments):
    result = kind()
    call(name, ctypes.byref(result), *arguments)
    return result


def list_uuids():
    for ordinal in range(get(ctypes.c_int, "cuDeviceGetCount").value):
        device = get(ctypes.c_int, "cuDeviceGet", ordinal)
        raw = get(ctypes.c_ubyte * 16, "cuDeviceGetUuid", device)
        print(f"cuda GPU-{uuid.UUID(bytes=bytes(raw))}")


def make_context():
    device = get(ctypes.c_int, "cuDeviceGet", 0)
    call("cuCtxSetCurrent", get(ctypes.c_void_p, "cuDevicePrimaryCtxRetain", device))


def hold():
    make_context()
    get(ctypes.c_uint64, "cuMemAlloc_v2", ctypes.c_size_t(1 << 30))
    print("holding", flush=True)
    signal.pause()


def fault():
    make_context()
    module = get(ctypes.c_void_p, "cuModuleLoadData", STRAY_WRITE)
    kernel = get(ctypes.c_void_p, "cuModuleGetFunction", module, b"stray")
    call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, None, None)
    assert cuda.cuCtxSynchronize() == ILLEGAL_ADDRESS
    sys.exit("made an illegal memory access")


call("cuInit", 0)
{"list": list_uuids, "hold": hold, "fault": fault}[sys.argv[1]]()
