/*
 * What the fake NVML pretends, read from the file named in FAKE_NVML_STATE. Its lines are:
 *
 *   driver_error STATUS      starting and counting fail
 *   hang                     calls block until this line is gone
 *   old_calls_only           no version 2 of the memory call
 *   new_calls_only           no version 2 of the process call
 *   devices FOLDER           a GPU is left out if FOLDER/nvidia<MINOR> may not be opened
 *   gpu UUID BUS MINOR TOTAL USED LOAD OPEN_ERROR QUERY_ERROR LIST_ERROR MODEL
 *   process PID MEMORY       on the GPU above
 *
 * A byte is added to "<file>.polls" each time the GPUs are counted, and to "<file>.hangs" each time
 * a call blocks, so that tests can wait for either.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "daemon/gpumon/nvml_abi.h"

#define FAKE_GPUS_MAX 16
#define FAKE_PROCESSES_MAX 256

struct nvml_device {
    char uuid[NVML_TEXT_SIZE];
    char model[NVML_TEXT_SIZE];
    unsigned bus;
    unsigned minor;
    uint64_t total;
    uint64_t used;
    int load; /* negative: not supported */
    enum nvml_status open_error;
    enum nvml_status query_error;
    enum nvml_status list_error;
    struct nvml_process processes[FAKE_PROCESSES_MAX];
    unsigned process_count;
};

struct state {
    enum nvml_status driver_error;
    bool hang;
    bool old_calls_only;
    bool new_calls_only;
    char devices[PATH_MAX];
    struct nvml_device gpus[FAKE_GPUS_MAX];
    unsigned gpu_count;
};

/* Reads the file again, always into the same memory, and waits out a hang. */
struct state *state_load(void);

/* Adds a byte to "<file>.<name>". */
void state_tally(const char *name);
