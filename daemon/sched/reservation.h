/* Keeps GPUs for the first blocked job, and says who may use them meanwhile. */
#pragma once

#include "daemon/sched/pass.h"

/* Gives the job the pass's one reservation, on the GPUs that it can have first. */
void reservation_make(struct pass *pass, const struct request *request);

/* The GPUs that the reservation leaves to a job that would start at `start`. */
gpu_set reservation_leaves(const struct pass *pass, const struct sched_job *job, int64_t start);
