/* Whether a failed attempt gets a successor, and when. Pure. */
#pragma once

#include "daemon/job/outcome.h"

/*
 * Books the attempt that ended at `now` in job->recovery. If there is to be another, sets its
 * restart_at and returns a few words on it; else returns NULL.
 */
const char *restart_consider(struct arena *arena, struct job *job, const struct outcome *outcome,
                             int64_t now);

/* How much of its time limit the job has left for a new attempt; 0 if it has no limit. */
int64_t restart_time_left(const struct job *job);
