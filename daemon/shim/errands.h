/* What dtrain-asuser does for an attempt, one at a time: its run_dir, and then its `output`. */
#pragma once

#include "daemon/shim/shim.h"

/* Starts making the run_dir and the copy of the config. */
int errands_begin_run_dir(struct shim *shim, struct error *error);

/* Once that helper has ended: puts the run_dir into the plan and the report. */
int errands_end_run_dir(struct shim *shim, struct error *error);

/* Starts copying the log to `output`. Trouble with that file is only ever a warning. */
void errands_begin_output(struct shim *shim);

/* Once that helper has ended. */
void errands_end_output(struct shim *shim);

/* Kills a helper that is still at work. It may be stuck, so it is not waited for. */
void errands_abandon(struct shim *shim);
