/* Takes GPUs back from jobs that have agreed to yield. */
#pragma once

#include "daemon/sched/pass.h"

/* Finds the jobs that run beyond their owners' quotas. Call it once all holders are known. */
void preemption_find_borrowed(struct pass *pass);

/* The GPUs that a waiting job may take by preemption. */
gpu_set preemption_yielding(const struct pass *pass, const struct sched_job *job);

/* Decides that a running job stops for the sake of `beneficiary`. */
void preemption_stop(struct pass *pass, struct sched_job *victim,
                     const struct sched_job *beneficiary);

/*
 * Promises the job GPUs of an opening that has enough at hand, and preempts no job that it can
 * do without.
 */
void preemption_claim(struct pass *pass, const struct request *request, struct opening opening);
