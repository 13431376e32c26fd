/* A job and its state machine. Pure: no I/O, and time is an argument. */
#pragma once

#include "common/wire.h"
#include "proto/api.pb-c.h"
#include "proto/shim.pb-c.h"
#include "proto/store.pb-c.h"

#define JOB_NO_EXIT_CODE (-1)

/* The latest attempt. */
struct attempt {
    struct arena arena;
    Allocation *allocation; /* NULL before the first */
    bool live;              /* from before its shim starts until its last process is gone */
    struct arena report_arena;
    Report *report; /* NULL until the shim has spoken to this daemon */
};

struct job {
    struct arena arena; /* user, spec and resolved */
    uint64_t id;
    uint64_t submission;
    uid_t uid;
    const char *user;
    Spec *spec;
    Resolved *resolved;

    JobState state;
    StopCause stop_cause; /* what the daemon has asked of the shim */
    char *reason;         /* printable; NULL unless it ended badly or is stopping */
    int exit_code;
    struct buffer warnings; /* printable lines */
    int64_t submitted_at;
    int64_t started_at;
    int64_t ended_at;
    bool log_expired;
    uint32_t attempts;
    struct attempt attempt;
};

enum job_event_type {
    JOB_ALLOCATED, /* the scheduler starts it on `allocation` */
    JOB_CANCELLED, /* by `text` */
    JOB_REPORTED,  /* the shim sent `report` */
    JOB_FINISHED,  /* nothing of the attempt is left; `report` is its exit record */
    JOB_VANISHED,  /* nothing is left, not even an exit record; `text` says why */
};

struct job_event {
    enum job_event_type type;
    int64_t now;
    const Allocation *allocation;
    const Report *report;
    const char *text;
};

/* What the caller must do, in this order. */
struct job_actions {
    bool save;      /* record the job and its attempt */
    char note[512]; /* and, unless it is empty, this line of its timeline */
    bool launch;
    bool stop;
    bool release; /* the attempt's GPUs */
};

struct job_actions job_step(struct job *job, const struct job_event *event);

/* Adds a warning unless the job has it already. Returns whether it was new. */
bool job_warn(struct job *job, const char *text);

void job_clear(struct job *job);

static inline bool job_has_ended(const struct job *job)
{
    return job->state >= JOB_STATE__SUCCEEDED;
}

/* Nothing more will happen to it. */
static inline bool job_is_done(const struct job *job)
{
    return job_has_ended(job) && !job->attempt.live;
}
