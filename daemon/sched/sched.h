/* Decides who runs next, and on which GPUs. Pure: the same input gives the same decisions. */
#pragma once

#include "common/buffer.h"

#define SCHED_GPUS_MAX 64

/* Bit n stands for the GPU that nvidia-smi numbers n. */
typedef uint64_t gpu_set;

#define GPU_BIT(index) ((gpu_set)1 << (index))

static inline uint32_t gpu_set_count(gpu_set set)
{
    return (uint32_t)__builtin_popcountll(set);
}

/* Writes the members in ascending order, and returns how many there are. */
size_t gpu_set_list(gpu_set set, uint32_t ids[SCHED_GPUS_MAX]);

enum sched_verdict {
    SCHED_UNDECIDED,
    SCHED_START,       /* on `gpus` */
    SCHED_WAIT_DRIVER, /* nothing is known of the GPUs */
    SCHED_WAIT_DRAIN,  /* the box is drained */
    SCHED_WAIT_REPAIR, /* too few of them work */
    SCHED_WAIT_GPUS,   /* `count` more, or exactly `gpus` */
    SCHED_WAIT_PORT,   /* port `count`, which job `other` has */
    SCHED_WAIT_TURN,   /* behind job `other` */
};

struct sched_decision {
    enum sched_verdict verdict;
    uint32_t count;
    gpu_set gpus;
    uint64_t other;
};

struct sched_job {
    uint64_t id;
    bool running; /* it holds its ports and GPUs, and gets no decision */
    uint32_t gpu_count;
    gpu_set exact_gpus; /* 0 if any will do */
    const uint32_t *ports;
    size_t port_count;
    struct sched_decision decision;
};

struct sched_box {
    bool driver_works;
    bool drained;
    gpu_set working;
    gpu_set free;
};

/* Gives each waiting job its decision. `jobs` are in the order of submission. */
void sched_pass(const struct sched_box *box, struct sched_job *const *jobs, size_t count);

/* Appends the reason for a wait, such as "waiting for 2 more GPUs". */
void sched_explain(const struct sched_decision *decision, struct buffer *out);
