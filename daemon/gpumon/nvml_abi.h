/*
 * The part of NVML's binary interface that dtrain uses, so that building needs no CUDA.
 * tests/e2e/test_nvml_abi.py checks it against NVIDIA's own bindings.
 */
#pragma once

#include <stdint.h>

enum nvml_status {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_LIBRARY_NOT_FOUND = 12,
    NVML_ERROR_FUNCTION_NOT_FOUND = 13,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
};

#define NVML_LIBRARY "libnvidia-ml.so.1"
#define NVML_TEXT_SIZE 96 /* holds a UUID, a name or a version */
#define NVML_MEMORY_V2 (sizeof(struct nvml_memory_v2) | 2U << 24)
#define NVML_UNKNOWN_MEMORY UINT64_MAX

struct nvml_device;

struct nvml_pci {
    char bus_id_legacy[16];
    unsigned domain;
    unsigned bus;
    unsigned device;
    unsigned device_id;
    unsigned subsystem_id;
    char bus_id[32];
};

struct nvml_memory {
    uint64_t total;
    uint64_t free;
    uint64_t used; /* includes what the driver reserves */
};

struct nvml_memory_v2 {
    unsigned version;
    uint64_t total;
    uint64_t reserved;
    uint64_t free;
    uint64_t used;
};

struct nvml_utilization {
    unsigned gpu;
    unsigned memory;
};

struct nvml_process {
    unsigned pid;
    uint64_t memory;
    unsigned gpu_instance;
    unsigned compute_instance;
};

/* dtrain-gpumon takes only the types from these; the fake library of the tests defines them. */
enum nvml_status nvmlInit_v2(void);
enum nvml_status nvmlShutdown(void);
const char *nvmlErrorString(enum nvml_status status);
enum nvml_status nvmlSystemGetDriverVersion(char *text, unsigned size);
enum nvml_status nvmlDeviceGetCount_v2(unsigned *count);
enum nvml_status nvmlDeviceGetHandleByIndex_v2(unsigned index, struct nvml_device **device);
enum nvml_status nvmlDeviceGetUUID(struct nvml_device *device, char *text, unsigned size);
enum nvml_status nvmlDeviceGetName(struct nvml_device *device, char *text, unsigned size);
enum nvml_status nvmlDeviceGetPciInfo_v3(struct nvml_device *device, struct nvml_pci *pci);
enum nvml_status nvmlDeviceGetMinorNumber(struct nvml_device *device, unsigned *number);
enum nvml_status nvmlDeviceGetMemoryInfo(struct nvml_device *device, struct nvml_memory *memory);
enum nvml_status nvmlDeviceGetMemoryInfo_v2(struct nvml_device *device,
                                            struct nvml_memory_v2 *memory);
enum nvml_status nvmlDeviceGetUtilizationRates(struct nvml_device *device,
                                               struct nvml_utilization *rates);
enum nvml_status nvmlDeviceGetComputeRunningProcesses_v2(struct nvml_device *device,
                                                         unsigned *count,
                                                         struct nvml_process *processes);
enum nvml_status nvmlDeviceGetComputeRunningProcesses_v3(struct nvml_device *device,
                                                         unsigned *count,
                                                         struct nvml_process *processes);
