/* The job state machine: one handler per event. */
#include "daemon/job/job.h"

#include "common/text.h"
#include "daemon/job/outcome.h"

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
    if (job->state != JOB_STATE__QUEUED || job->attempt.live)
        return;
    const Allocation *allocation = event->allocation;
    attempt_clear(&job->attempt);
    job->attempt.allocation = wire_copy(&job->attempt.arena, allocation);
    job->attempt.live = true;
    job->state = JOB_STATE__RUNNING;
    if (job->attempts++ == 0)
        job->started_at = event->now;

    actions->launch = true;
    if (allocation->n_gpu_ids == 0)
        NOTE(actions, "started");
    else
        NOTE(actions, "started on %sGPU%s %s", allocation->virtual_gpus ? "virtual " : "",
             text_plural(allocation->n_gpu_ids),
             units_ranges(allocation->gpu_ids, allocation->n_gpu_ids).text);
}

static void on_cancelled(struct job *job, const struct job_event *event,
                         struct job_actions *actions)
{
    if (job_has_ended(job) || job->stop_cause == STOP_CAUSE__CANCEL)
        return;
    AUTO_FREE char *reason = xasprintf("cancelled by %s", event->text);
    set_reason(job, reason);
    job->stop_cause = STOP_CAUSE__CANCEL;
    if (!job->attempt.live) {
        end(job, JOB_STATE__CANCELLED, event->now, actions);
        return;
    }
    job->state = JOB_STATE__STOPPING;
    actions->stop = true;
    NOTE(actions, "stopping: %s", job->reason);
}

static void keep_report(struct job *job, const Report *report, struct job_actions *actions)
{
    arena_clear(&job->attempt.report_arena);
    job->attempt.report = wire_copy(&job->attempt.report_arena, report);

    if (!is_empty(report->run_dir) && !job->resolved->run_dir) {
        job->resolved->run_dir = arena_strdup(&job->arena, report->run_dir);
        actions->save = true;
    }
    for (size_t i = 0; i < report->n_warnings; i++)
        actions->save |= job_warn(job, report->warnings[i]);
}

/* Takes the reason from the outcome, except that only the job knows who cancelled it. */
static struct outcome judge(struct job *job, const Report *report)
{
    struct outcome outcome = outcome_of(job->spec, report);
    if (outcome.state != JOB_STATE__CANCELLED || !job->reason)
        set_reason(job, outcome.reason);
    return outcome;
}

static void conclude(struct job *job, const Report *report, struct job_actions *actions)
{
    struct outcome outcome = judge(job, report);
    job->exit_code = outcome.exit_code;
    end(job, outcome.state, report->ended_at, actions);
}

static void on_reported(struct job *job, const struct job_event *event, struct job_actions *actions)
{
    const Report *report = event->report;
    if (!job->attempt.live || job_has_ended(job))
        return;
    keep_report(job, report, actions);

    /* An ordinary end waits for JOB_FINISHED, so that an ended job has left nothing behind. */
    if (report->unkillable) {
        job_warn(job, "some of its processes outlived SIGKILL; its GPUs stay out until they end");
        conclude(job, report, actions);
    } else if (report->stop_cause != STOP_CAUSE__NOT_STOPPED && job->state == JOB_STATE__RUNNING) {
        judge(job, report);
        job->state = JOB_STATE__STOPPING;
        NOTE(actions, "stopping: %s", job->reason);
    }
}

/* Returns whether the job's outcome is still open. */
static bool release(struct job *job, struct job_actions *actions)
{
    if (!job->attempt.live)
        return false;
    job->attempt.live = false;
    actions->release = true;
    if (job_has_ended(job))
        NOTE(actions, "its last process is gone");
    return !job_has_ended(job);
}

static void on_finished(struct job *job, const struct job_event *event, struct job_actions *actions)
{
    if (!release(job, actions))
        return;
    keep_report(job, event->report, actions);
    conclude(job, event->report, actions);
}

static void on_vanished(struct job *job, const struct job_event *event, struct job_actions *actions)
{
    if (!release(job, actions))
        return;
    set_reason(job, event->text);
    end(job, JOB_STATE__LOST, event->now, actions);
}

struct job_actions job_step(struct job *job, const struct job_event *event)
{
    static void (*const handlers[])(struct job *, const struct job_event *,
                                    struct job_actions *) = {
        [JOB_ALLOCATED] = on_allocated, [JOB_CANCELLED] = on_cancelled,
        [JOB_REPORTED] = on_reported,   [JOB_FINISHED] = on_finished,
        [JOB_VANISHED] = on_vanished,
    };
    struct job_actions actions = {0};
    handlers[event->type](job, event, &actions);
    return actions;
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
