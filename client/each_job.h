/* Commands that do one thing to each of several jobs. */
#pragma once

#include "client/command.h"
#include "client/json.h"

/* Returns as a command's `run` does, and on success may leave a new value in *report. */
typedef int each_job_fn(struct call *call, uint64_t id, json_t **report);

/*
 * Calls `act` for each operand, once all have proved to be ids. One job's refusal does not stop the
 * rest. With --json, prints the reports as an array. Returns the first status that is not 0.
 */
int each_job_run(struct call *call, each_job_fn *act);
