/* The job state machine: one handler per event. */
#include "daemon/job/job.h"

#include "common/text.h"
#include "daemon/job/restart.h"

#define WARNINGS_SIZE_MAX (8 * KIB)

#define NOTE(actions, ...) \
    ((actions)->save = true, snprintf((actions)->note, sizeof(actions)->note, __VA_ARGS__))

static void set_reason(struct job *job, const char *text)
{
    free(job->reason);
    job->reason = is_empty(text) ? NULL : text_printable(text);
}

static void end(struct job *job, JobState state, int64_t at, struct job_actions *actions)
{
    job->state = state;
    job->ended_at = at;
    NOTE(actions, "%s%s%s", wire_enum_name(&job_state__descriptor, (int)state).text,
         job->reason ? ": " : "", job->reason ? job->reason : "");
}

static void attempt_clear(struct attempt *attempt)
{
    arena_clear(&attempt->arena);
    arena_clear(&attempt->report_arena);
    *attempt = (struct attempt){0};
}

static void on_allocated(struct job *job, const struct job_event *event,
                         struct job_actions *actions)
{
    if (job->state != JOB_STATE__QUEUED && !job->recovery->restart_at)
        return;
    attempt_clear(&job->attempt);
    Allocation *allocation = wire_copy(&job->attempt.arena, event->allocation);
    allocation->made_at = event->now;
    job->attempt.allocation = allocation;
    job->attempt.live = true;
    job->state = JOB_STATE__RUNNING;
    job->stop_cause = STOP_CAUSE__NOT_STOPPED;
    job->recovery->restart_at = 0;
    job->recovery->gpu_fault = "";
    set_reason(job, NULL);
    if (job->attempts++ == 0)
        job->started_at = event->now;
    if (!job->resolved->has_checkpoints_since) {
        job->resolved->has_checkpoints_since = true;
        job->resolved->checkpoints_since = event->now;
    }

    actions->launch = true;
    const char *verb = job->attempts > 1 ? "started again" : "started";
    if (allocation->n_gpu_ids == 0)
        NOTE(actions, "%s", verb);
    else
        NOTE(actions, "%s on %sGPU%s %s", verb, allocation->virtual_gpus ? "virtual " : "",
             text_plural(allocation->n_gpu_ids),
             units_ranges(allocation->gpu_ids, allocation->n_gpu_ids).text);
}

static void begin_stopping(struct job *job, StopCause cause, const char *reason,
                           struct job_actions *actions)
{
    set_reason(job, reason);
    job->stop_cause = cause;
    job->state = JOB_STATE__STOPPING;
    actions->stop = cause != STOP_CAUSE__NOT_STOPPED;
    NOTE(actions, "stopping: %s", job->reason);
}

/* For a job between two attempts. */
static void give_up_gpus(struct job *job, struct job_actions *actions)
{
    actions->release = job->recovery->restart_at != 0;
    job->recovery->restart_at = 0;
}

static void on_cancelled(struct job *job, const struct job_event *event,
                         struct job_actions *actions)
{
    if (job_has_ended(job) || job->stop_cause == STOP_CAUSE__CANCEL)
        return;
    AUTO_FREE char *reason = xasprintf("cancelled by %s", event->text);
    if (job->attempt.live) {
        begin_stopping(job, STOP_CAUSE__CANCEL, reason, actions);
        return;
    }
    set_reason(job, reason);
    give_up_gpus(job, actions);
    end(job, JOB_STATE__CANCELLED, event->now, actions);
}

static void on_displaced(struct job *job, const struct job_event *event,
                         struct job_actions *actions)
{
    if (!job->recovery->restart_at)
        return;
    give_up_gpus(job, actions);
    job->state = JOB_STATE__QUEUED;
    NOTE(actions, "queued again, since it cannot restart where it was");
}

static void on_gpu_faulted(struct job *job, const struct job_event *event,
                           struct job_actions *actions)
{
    if (!job->attempt.live || job_has_ended(job) || !is_empty(job->recovery->gpu_fault))
        return;
    job->recovery->gpu_fault = arena_strdup(&job->arena, event->text);
    job->recovery->sick_gpu = event->gpu;
    actions->save = true;
    if (job->state == JOB_STATE__RUNNING)
        begin_stopping(job, STOP_CAUSE__SICK_GPU, event->text, actions);
}

static void warn(struct job *job, const char *text, struct job_actions *actions)
{
    AUTO_FREE char *printable = text_printable(text);
    if (job_warn(job, text))
        NOTE(actions, "warning: %s", printable);
}

static void on_warned(struct job *job, const struct job_event *event, struct job_actions *actions)
{
    warn(job, event->text, actions);
}

static void keep_report(struct job *job, const Report *report, struct job_actions *actions)
{
    arena_clear(&job->attempt.report_arena);
    job->attempt.report = wire_copy(&job->attempt.report_arena, report);
    for (size_t i = 0; i < report->n_ranks; i++)
        job->attempt.report->ranks[i]->evidence = NULL; /* the verdict is what is kept of it */

    if (!is_empty(report->run_dir) && !job->resolved->run_dir) {
        job->resolved->run_dir = arena_strdup(&job->arena, report->run_dir);
        actions->save = true;
    }
    for (size_t i = 0; i < report->n_warnings; i++)
        warn(job, report->warnings[i], actions);
}

static void keep_verdict(struct job *job, const struct outcome *outcome)
{
    if (outcome->judgement.verdict)
        job->attempt.verdict = wire_copy(&job->attempt.arena, outcome->judgement.verdict);
}

static void conclude(struct job *job, const struct outcome *outcome, int64_t at,
                     struct job_actions *actions)
{
    keep_verdict(job, outcome);
    set_reason(job, outcome->reason);
    job->exit_code = outcome->judgement.exit_code;
    end(job, outcome->state, at, actions);
}

static void on_reported(struct job *job, const struct job_event *event, struct job_actions *actions)
{
    const Report *report = event->report;
    if (!job->attempt.live || job_has_ended(job))
        return;
    keep_report(job, report, actions);

    /* An ordinary end waits for JOB_FINISHED, so that an ended job has left nothing behind. */
    AUTO_ARENA struct arena arena = {0};
    if (report->unkillable) {
        job_warn(job, "some of its processes outlived SIGKILL; its GPUs stay out until they end");
        struct outcome outcome = outcome_of(&arena, job, report);
        conclude(job, &outcome, report->ended_at, actions);
    } else if (report->stop_cause != STOP_CAUSE__NOT_STOPPED && job->state == JOB_STATE__RUNNING) {
        /* Who is to blame is not known until every rank has had its say. */
        const char *reason = report->stop_cause == STOP_CAUSE__RANK_FAILED
                                 ? "a rank has failed"
                                 : outcome_of(&arena, job, report).reason;
        begin_stopping(job, STOP_CAUSE__NOT_STOPPED, reason, actions);
    }
}

static void on_attempt_gone(struct job *job, const struct job_event *event,
                            struct job_actions *actions)
{
    if (!job->attempt.live)
        return;
    job->attempt.live = false;
    actions->release = actions->forget = true;
    if (job_has_ended(job)) {
        NOTE(actions, "its last process is gone");
        return;
    }

    AUTO_ARENA struct arena arena = {0};
    const Report *report = event->type == JOB_FINISHED ? event->report : NULL;
    if (report)
        keep_report(job, report, actions);
    struct outcome outcome = report ? outcome_of(&arena, job, report)
                                    : outcome_of_vanishing(&arena, event->type == JOB_REBOOTED);
    int64_t ended_at = report ? report->ended_at : event->now;
    const char *restart = restart_consider(&arena, job, &outcome, ended_at);
    if (!restart) {
        conclude(job, &outcome, ended_at, actions);
        return;
    }
    keep_verdict(job, &outcome);
    set_reason(job, arena_printf(&arena, "%s; %s", outcome.reason, restart));
    job->state = JOB_STATE__RUNNING;
    actions->release = false;
    NOTE(actions, "attempt %u failed: %s", job->attempts - 1, job->reason);
}

typedef void handler_fn(struct job *job, const struct job_event *event,
                        struct job_actions *actions);

struct job_actions job_step(struct job *job, const struct job_event *event)
{
    static handler_fn *const handlers[] = {
        [JOB_ALLOCATED] = on_allocated,   [JOB_CANCELLED] = on_cancelled,
        [JOB_REPORTED] = on_reported,     [JOB_FINISHED] = on_attempt_gone,
        [JOB_VANISHED] = on_attempt_gone, [JOB_REBOOTED] = on_attempt_gone,
        [JOB_DISPLACED] = on_displaced,   [JOB_GPU_FAULTED] = on_gpu_faulted,
        [JOB_WARNED] = on_warned,
    };
    struct job_actions actions = {0};
    handlers[event->type](job, event, &actions);
    return actions;
}

void job_init(struct job *job, const char *user, const Spec *spec, const Resolved *resolved)
{
    struct arena *arena = &job->arena;
    job->user = arena_strdup(arena, user);
    job->spec = wire_copy(arena, spec);
    job->resolved = resolved ? wire_copy(arena, resolved) : wire_new(arena, &resolved__descriptor);
    job->recovery = wire_new(arena, &recovery__descriptor);
    job->exit_code = JOB_NO_EXIT_CODE;
}

bool job_warn(struct job *job, const char *text)
{
    AUTO_BUFFER struct buffer line = {0};
    text_add_printable(&line, text);
    buffer_add_char(&line, '\n');
    if (job->warnings.size > WARNINGS_SIZE_MAX || strstr(buffer_text(&job->warnings), line.data))
        return false;
    buffer_add(&job->warnings, line.data, line.size);
    return true;
}

void job_clear(struct job *job)
{
    attempt_clear(&job->attempt);
    arena_clear(&job->arena);
    buffer_free(&job->warnings);
    free(job->reason);
    *job = (struct job){0};
}
