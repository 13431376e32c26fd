/* One look at the driver and all its GPUs. */
#pragma once

#include "daemon/gpumon/nvml.h"
#include "proto/gpumon.pb-c.h"

/* A zeroed one is ready. */
struct sampler {
    struct nvml nvml;
    struct arena arena;          /* lasts while the library is open, as indices do */
    struct identity *identities; /* by index */
    unsigned count;
};

/* Opens NVML if it is not open. Failures are part of the sample, and the next call tries again. */
GpuSample *sample_take(struct sampler *sampler, struct arena *arena);

void sample_close(struct sampler *sampler);
