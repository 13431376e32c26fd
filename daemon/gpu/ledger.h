/* Which GPUs there are, and who has them. Claims go by UUID, since numbers can change. */
#pragma once

#include "common/wire.h"
#include "daemon/sched/sched.h"
#include "proto/api.pb-c.h"
#include "proto/gpumon.pb-c.h"
#include "proto/store.pb-c.h"

struct claim {
    char *uuid;
    uint64_t job;
    uint64_t until_poll; /* 0 while the job has it; then it lapses with that sample */
};

/* A zeroed ledger knows nothing yet. */
struct ledger {
    struct arena arena;
    const GpuSample *inventory; /* the last one from a working driver, or NULL */
    bool sampled;
    DriverState driver;
    char *problem;
    bool is_virtual;
    struct claim *claims;
    size_t claim_count;
};

void ledger_clear(struct ledger *ledger);
void ledger_make_virtual(struct ledger *ledger, uint32_t count);

/* Takes in a sample. Returns whether the scheduler would now see something else. */
bool ledger_update(struct ledger *ledger, const GpuSample *sample, uint64_t poll);

/* Why no GPU can be handed out although there may be some; else NULL. */
const char *ledger_problem(const struct ledger *ledger);

/* False only if the box is known to have none. */
bool ledger_has_gpus(const struct ledger *ledger);

size_t ledger_count(const struct ledger *ledger);
struct sched_box ledger_box(const struct ledger *ledger);

/* Describes the `position`th GPU, but for its job's name and user. */
GpuInfo *ledger_describe(const struct ledger *ledger, size_t position, struct arena *arena);

/* Writes the identities of `gpus` into an allocation. */
void ledger_allocate(const struct ledger *ledger, gpu_set gpus, Allocation *allocation,
                     struct arena *arena);

void ledger_claim(struct ledger *ledger, const Allocation *allocation, uint64_t job);

/* Frees a job's GPUs once sample `poll` has shown them empty; at once if `poll` is 0. */
void ledger_release(struct ledger *ledger, uint64_t job, uint64_t poll);
