/* Follows a job's log or waits for its end. An interrupt leaves the job running. */
#include "client/cli/follow.h"

#include <inttypes.h>
#include <signal.h>

#include "client/api/job_list.h"
#include "client/view/job.h"
#include "client/view/progress.h"
#include "client/view/queue_status.h"
#include "common/base/file.h"
#include "common/base/text.h"
#include "common/wire/wire.h"

#define FAILURES_SAID_MAX 10

/* The message is formatted in advance, since a signal handler cannot call printf. */
static char leaving_message[512];

static void leave(int number)
{
    file_write_all(STDERR_FILENO, leaving_message, strlen(leaving_message));
    /* A calling shell stops its loop only if this process is killed by the signal. */
    raise(number);
}

static void catch_leaving(void)
{
    struct sigaction action = {.sa_handler = leave, .sa_flags = SA_RESETHAND};
    struct sigaction hang_up;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) /* nohup */
        sigaction(SIGHUP, &action, NULL);
}

void follow_announce_leaving(uint64_t id)
{
    struct label job = job_ref_id(id);
    snprintf(leaving_message, sizeof leaving_message,
             "%sjob %s keeps running\n"
             "  follow it: dtrain-submit logs -f %s\n"
             "  cancel it: dtrain-submit cancel %s\n",
             isatty(STDERR_FILENO) ? "\n" : "", job.text, job.text, job.text);
    catch_leaving();
}

void follow_announce_leaving_sweep(uint64_t id)
{
    struct label sweep = job_ref_id(id);
    snprintf(leaving_message, sizeof leaving_message,
             "%ssweep %s keeps running\n"
             "  list it:   dtrain-submit ls --sweep %s\n"
             "  cancel it: dtrain-submit cancel --sweep %s\n",
             isatty(STDERR_FILENO) ? "\n" : "", sweep.text, sweep.text, sweep.text);
    catch_leaving();
}

static int check_options(const struct log_options *options, const JobInfo *job, struct error *error)
{
    struct label id = job_ref_id(job->id);
    if (options->rank >= job->ranks && job->self_launched)
        return error_say(error, -EINVAL, "job %s starts its own ranks, so %s", id.text,
                         job->ranks > 1 ? "its output is labelled by node rank"
                                        : "all its output is rank 0's");
    if (options->rank >= job->ranks)
        return error_say(error, -EINVAL, "job %s has no rank %" PRId64 ": it has %s, from 0",
                         id.text, options->rank, job_processes(job).text);
    bool may_come = options->follow && !job_has_ended(job);
    if (options->attempt >= job->attempts && !may_come)
        return error_say(error, -EINVAL,
                         "job %s has no attempt %" PRId64 ": it has had %u attempt%s, from 0",
                         id.text, options->attempt, job->attempts, text_plural(job->attempts));
    return 0;
}

/* Asks for the next piece and prints it. Returns 1 if more is to come; else sets *job. */
static int read_next(struct invocation *invocation, LogsRequest *request,
                     const struct log_options *options, struct log_view *view, JobInfo **job)
{
    AUTO_ARENA struct arena arena = {0};
    Reply *reply;
    int r = job_ref_ask(&invocation->connection, REQUEST_OF(LOGS, logs, request), &arena, &reply,
                        &invocation->error);
    if (r < 0)
        return r;
    const LogsReply *logs = reply->logs;
    r = check_options(options, logs->job, &invocation->error);
    if (r < 0)
        return r;
    bool last = logs->caught_up && (!options->follow || job_has_ended(logs->job));
    r = log_view_show(view, logs, last, &invocation->error);
    if (r < 0)
        return r;

    /* Requests block only after catching up, so that a tail or an error is shown at once. */
    request->wait = request->wait || logs->caught_up;
    request->offset = logs->next_offset;
    request->tail = 0;
    if (last)
        *job = wire_copy(&invocation->arena, logs->job);
    return !last;
}

int follow_log(struct invocation *invocation, uint64_t id, const struct log_options *options,
               JobInfo **job)
{
    uint32_t rank = (uint32_t)options->rank;
    uint32_t attempt = (uint32_t)options->attempt;
    LogsRequest request = LOGS_REQUEST__INIT;
    request.id = id;
    request.ranks = &rank;
    request.n_ranks = options->rank >= 0;
    request.attempts = &attempt;
    request.n_attempts = options->attempt >= 0;
    /* The last lines that match a pattern may be anywhere. */
    if (options->tail == 0 || (options->tail > 0 && !options->pattern))
        request.tail = (uint64_t)MAX(options->tail, 1);

    AUTO_LOG_VIEW struct log_view *view = log_view_new(options);
    int r;
    do
        r = read_next(invocation, &request, options, view, job);
    while (r > 0);
    return r;
}

int follow_to_end(struct invocation *invocation, uint64_t id, JobInfo **job)
{
    progress_show(invocation, id);
    WaitRequest request = WAIT_REQUEST__INIT;
    request.id = id;
    Reply *reply;
    do {
        int r = invocation_ask(invocation, REQUEST_OF(WAIT, wait, &request), &reply);
        if (r < 0)
            return r;
    } while (!job_has_ended(reply->job));
    *job = reply->job;
    return 0;
}

static int follow_member(struct invocation *invocation, JobInfo **job,
                         const struct log_options *log)
{
    if (!log)
        return job_has_ended(*job) ? 0 : follow_to_end(invocation, (*job)->id, job);
    terminal_say("job %s: %s", job_ref_id((*job)->id).text,
                 queue_status_point(&invocation->arena, *job));
    return follow_log(invocation, (*job)->id, log, job);
}

int follow_sweep(struct invocation *invocation, JobList *members, const struct log_options *log)
{
    uint64_t id = members->jobs[0]->id;
    int status = 0;
    size_t failures = 0;
    FOR_EACH(job, members->jobs, members->n_jobs) {
        SweepInfo *sweep = (*job)->sweep;
        int r = follow_member(invocation, job, log);
        if (r < 0)
            return r;
        (*job)->sweep = sweep;
        if (job_exit_status(*job) && (++failures <= FAILURES_SAID_MAX || log))
            job_say_state(*job);
        status = status ? status : job_exit_status(*job);
    }
    job_say_state(job_list_fold(&invocation->arena, members));
    if (failures)
        terminal_say("to queue again those that did not succeed, run: "
                     "dtrain-submit rerun --sweep %s --failed",
                     job_ref_id(id).text);
    return status;
}
