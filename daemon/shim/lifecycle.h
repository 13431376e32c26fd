/* An attempt's way through its phases. */
#pragma once

#include "daemon/shim/shim.h"

/* Sets the time limit going, and the making of the run_dir if the job needs one. */
void lifecycle_begin(struct shim *shim);

/* Ends an attempt in which no rank can start. */
void lifecycle_refuse(struct shim *shim, const struct error *error);

/* Stops the job politely, unless it is ending already. `why` is for the log. */
void lifecycle_stop(struct shim *shim, StopCause cause, const char *why);

/* Reaps the children that have ended, and acts on that. */
void lifecycle_reap(struct shim *shim);

/* Moves on as far as it can. Returns how long to wait for an event before calling it again. */
int64_t lifecycle_advance(struct shim *shim);
