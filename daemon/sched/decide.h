/* Decides for one waiting job, given all that the jobs ahead of it were granted. */
#pragma once

#include "daemon/sched/pass.h"

/* Describes a job with only what it can count on at a later time. */
void decide_describe_future(const struct pass *pass, struct sched_job *job,
                            struct request *request);

/* Starts the job, promises it GPUs, or says what it waits for. */
void decide(struct pass *pass, struct sched_job *job);

/* Does the same and returns true if the job can only wait, and that affects no job behind it. */
bool decide_if_stuck(const struct pass *pass, struct sched_job *job);

/* Starts a preemptible job beyond its owner's quota, if idle GPUs allow. */
bool decide_loan(struct pass *pass, struct sched_job *job);
