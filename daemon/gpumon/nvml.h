/* NVML, loaded at run time. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "daemon/gpumon/nvml_abi.h"

/* A zeroed one is closed. In an open one, only those marked optional may be NULL. */
struct nvml {
    void *library;
    __typeof__(nvmlInit_v2) *init;
    __typeof__(nvmlShutdown) *shutdown;
    __typeof__(nvmlErrorString) *error_string;
    __typeof__(nvmlSystemGetDriverVersion) *driver_version;
    __typeof__(nvmlDeviceGetCount_v2) *count;
    __typeof__(nvmlDeviceGetHandleByIndex_v2) *handle;
    __typeof__(nvmlDeviceGetUUID) *uuid;
    __typeof__(nvmlDeviceGetName) *name;
    __typeof__(nvmlDeviceGetPciInfo_v3) *pci;
    __typeof__(nvmlDeviceGetMinorNumber) *minor;
    __typeof__(nvmlDeviceGetUtilizationRates) *utilization;
    __typeof__(nvmlDeviceGetMemoryInfo) *memory;
    __typeof__(nvmlDeviceGetMemoryInfo_v2) *memory_v2;                 /* optional */
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v2) *processes_v2; /* optional */
    __typeof__(nvmlDeviceGetComputeRunningProcesses_v3) *processes_v3; /* optional */
};

/* Loads and starts the library. Fails with -ENODEV if there is no library or no driver. */
int nvml_open(struct nvml *nvml, struct error *error);

/* Unloads it too, so that the next nvml_open finds an upgraded one. */
void nvml_close(struct nvml *nvml);

/* The library's words for a status, and the usual mend if there is one. */
char *nvml_explain(const struct nvml *nvml, enum nvml_status status, struct arena *arena);

/* As nvidia-smi counts them, which leaves the driver's reserve out of `used` where it can. */
enum nvml_status nvml_read_memory(const struct nvml *nvml, struct nvml_device *device,
                                  struct nvml_memory *memory);

/* The compute processes, however many there are. *count is 0 after a failure. */
enum nvml_status nvml_list_processes(const struct nvml *nvml, struct nvml_device *device,
                                     struct arena *arena, struct nvml_process **processes,
                                     unsigned *count);
