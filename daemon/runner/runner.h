/* Runs attempts: starts shims, finds them again after a restart, and says how they ended. */
#pragma once

#include "daemon/config.h"
#include "daemon/job/job.h"
#include "daemon/runner/protections.h"

struct runner {
    char *jobs_path; /* holds a directory per job, named by its id */
    int jobs_fd;
    uint64_t last_id_at_start; /* the highest that had files there */
    char *boot_id;
    char *cgroup; /* NULL if jobs go without */
    struct error why_no_cgroup;
    struct protections protections;
};

int runner_open(struct runner *runner, const struct config *config, struct error *error);

/* Leaves jobs running, and removes the base cgroup if there are none. */
void runner_close(struct runner *runner);

/* Writes into an allocation how the job's next attempt will be recognised. */
void runner_allocate(const struct runner *runner, const struct job *job, Allocation *allocation,
                     struct arena *arena);

/* The path of the job's directory, which holds its log. The caller frees it. */
char *runner_job_path(const struct runner *runner, uint64_t job);

/* Removes, in the background, an attempt's files. Its end must be committed, or it would rerun. */
void runner_forget_attempt(const struct runner *runner, uint64_t job, uint32_t attempt);

/* Removes a job's log, and its directory unless an attempt's is still in it. Blocks. */
void runner_remove_logs(const char *job_path);

/* Gets JOB_REPORTED events, and then one of another type, with which the run is freed. */
typedef void run_event_fn(void *context, const struct job_event *event);

/*
 * Starts the attempt unless it has been started before, and follows it either way. If `stop` is
 * given, an attempt that has not started never will.
 */
struct run *run_ensure_started(const struct runner *runner, const Launch *launch,
                               const Allocation *allocation, StopCause stop, run_event_fn *on_event,
                               void *context);

/* These are delivered as soon as the shim can be reached. */
void run_stop(struct run *run, StopCause cause);
void run_set_time_limit(struct run *run, int64_t time_limit);
void run_signal(struct run *run, int signal);

/* News that is worth nothing later: dropped if the shim cannot take it now. */
void run_tell(struct run *run, const ShimCommand *command);
