/* Jobs that take none of this box's GPUs, since a gang of boxes or Slurm finds them some. */
#pragma once

#include "daemon/config.h"
#include "daemon/queue.h"

/* Who would run a job that started now. */
RunnerKind delegation_runner(const struct config *config, const Spec *spec);

/* Lets only so many more of each sweep start as its runner should have waiting at once. */
void delegation_pace_sweeps(const struct queue *queue);

/* Why a queued job waits, if the scheduler's decision does not tell; else NULL. */
const char *delegation_wait_reason(const struct live_job *live);
