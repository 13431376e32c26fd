/* A FAKE libcudart with no GPU behind it; see fault.h. */
#include <cuda_runtime_api.h>

#include "tests/fake_cuda/fault.h"

#define FREE_MEMORY (10 * MIB)
#define LARGEST_BLOCK (8 * MIB)
#define BAD_BYTE (5 * MIB + 8)
#define BAD_BIT 0x10

static _Thread_local int current = -1;
static _Thread_local unsigned char *block; /* the first that this thread was given */

const char *cudaGetErrorString(cudaError_t error)
{
    if (error == cudaErrorNoDevice)
        return "no CUDA-capable device is detected";
    return error == cudaErrorECCUncorrectable ? "uncorrectable ECC error encountered"
                                              : "fake error";
}

cudaError_t cudaGetLastError(void)
{
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count)
{
    fault_hang_if("driver_hang", 0);
    const char *visible = getenv("CUDA_VISIBLE_DEVICES") ?: "";
    for (*count = *visible != '\0'; *visible; visible++)
        *count += *visible == ',';
    const char *forced = getenv("FAKE_CUDA_GPUS");
    if (forced)
        *count = (int)strtol(forced, NULL, 10);
    return *count ? cudaSuccess : cudaErrorNoDevice;
}

cudaError_t cudaSetDevice(int device)
{
    current = device;
    return cudaSuccess;
}

/* The real one would use device 0, which is never what a thread of dtrain-check means. */
static cudaError_t need_device(void)
{
    return current < 0 ? cudaErrorInvalidDevice : cudaSuccess;
}

cudaError_t cudaMemGetInfo(size_t *free, size_t *total)
{
    *free = *total = FREE_MEMORY;
    return need_device();
}

cudaError_t cudaMallocHost(void **ptr, size_t size)
{
    *ptr = calloc(1, size);
    return need_device();
}

cudaError_t cudaFreeHost(void *ptr)
{
    free(ptr);
    return cudaSuccess;
}

cudaError_t cudaMalloc(void **devPtr, size_t size)
{
    if (size > LARGEST_BLOCK || fault_strikes("full", current))
        return cudaErrorMemoryAllocation;
    cudaError_t status = cudaMallocHost(devPtr, size);
    if (!block && size > BAD_BYTE)
        block = *devPtr;
    return status;
}

cudaError_t cudaFree(void *devPtr)
{
    if (devPtr == block)
        block = NULL;
    return cudaFreeHost(devPtr);
}

static void damage(void)
{
    if (fault_strikes("stuck_high", current))
        block[BAD_BYTE] |= BAD_BIT;
    if (fault_strikes("stuck_low", current))
        block[BAD_BYTE] &= ~BAD_BIT;
}

cudaError_t cudaMemcpy(void *dst, const void *src, size_t count, enum cudaMemcpyKind kind)
{
    fault_hang_if("copy_hang", current);
    if (kind == cudaMemcpyDeviceToHost && fault_strikes("ecc", current))
        return cudaErrorECCUncorrectable;
    memcpy(dst, src, count);
    if (block && kind == cudaMemcpyHostToDevice) {
        damage();
        if (dst != block && fault_strikes("alias", current)) /* an address line is dead */
            memcpy(block, src, count);
    }
    return need_device();
}

cudaError_t cudaDeviceSynchronize(void)
{
    return need_device();
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t *pStream, unsigned flags)
{
    *pStream = NULL;
    return need_device();
}

cudaError_t cudaStreamDestroy(cudaStream_t stream)
{
    return need_device();
}

cudaError_t cudaStreamQuery(cudaStream_t stream)
{
    bool stalled = fault_strikes("stream_hang", current) || fault_strikes("link_error", current);
    return stalled ? cudaErrorNotReady : need_device();
}
