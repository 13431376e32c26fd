/* What every command that makes a job shares: its flags, and the way from jobfile to queue. */
#pragma once

#include "client/command.h"
#include "client/jobfile/jobfile.h"

extern const struct flag submission_flags[];

/* Lays the flags over `job`, submits it, and follows or waits if asked. Returns as `run` does. */
int submission_run(struct call *call, struct jobfile *job);
