/* Whether a failed attempt gets a successor, and when. */
#include "daemon/job/restart.h"

/* Attempts shorter than this back off: not at all, then 1 s, 2 s, 4 s and so on. */
#define QUICK_FAILURE (10 * SECOND)
#define LONGEST_BACKOFF MINUTE

/* A checkpoint last touched this close to an attempt's end may have been cut short by it. */
#define WRITE_WINDOW (30 * SECOND)

/* Loading a model takes time, so this much still counts as dying at once. */
#define AT_ONCE (3 * MINUTE)

#define BAD_CHECKPOINTS_MAX 8

int64_t restart_time_left(const struct job *job)
{
    int64_t limit = job->spec->time_limit;
    return limit ? MAX(limit - job->recovery->time_used, MILLISECOND) : 0;
}

static bool died_on_torn_checkpoint(const struct job *job, const struct outcome *outcome,
                                    int64_t ran_for)
{
    const Checkpoint *checkpoint = job->attempt.report ? job->attempt.report->checkpoint : NULL;
    const Verdict *verdict = outcome->judgement.verdict;
    int64_t last_end = job->recovery->last_ended_at;
    if (!checkpoint || !verdict || !last_end || ran_for > AT_ONCE)
        return false;
    bool by_itself =
        verdict->kind == VERDICT_KIND__EXCEPTION || verdict->kind == VERDICT_KIND__EXIT;
    return by_itself && checkpoint->written_at > last_end - WRITE_WINDOW;
}

/* Only the last few, so that the record stays small however often the job restarts. */
static void pass_over(struct job *job, const Checkpoint *checkpoint)
{
    Recovery *recovery = job->recovery;
    size_t kept = MIN(recovery->n_bad_checkpoints, BAD_CHECKPOINTS_MAX - 1);
    Checkpoint **list = arena_alloc(&job->arena, kept + 1, sizeof(void *));
    list[0] = wire_copy(&job->arena, checkpoint);
    for (size_t i = 0; i < kept; i++)
        list[i + 1] = recovery->bad_checkpoints[i];
    recovery->bad_checkpoints = list;
    recovery->n_bad_checkpoints = kept + 1;
}

static int64_t backoff(uint32_t quick_failures)
{
    return quick_failures < 2 ? 0 : MIN(SECOND << MIN(quick_failures - 2, 8), LONGEST_BACKOFF);
}

const char *restart_consider(struct arena *arena, struct job *job, const struct outcome *outcome,
                             int64_t now)
{
    Recovery *recovery = job->recovery;
    const Allocation *allocation = job->attempt.allocation;
    bool local = allocation->runner == RUNNER_KIND__LOCAL;
    int64_t ran_for = MAX(now - (local ? allocation->made_at : recovery->running_since ?: now), 0);
    bool torn = died_on_torn_checkpoint(job, outcome, ran_for);
    /* Falling back is free once per real failure, or a single restart could never reach it. */
    bool free_try = torn && outcome->judgement.unreadable_file && !recovery->fell_back;

    /* Nobody knows for how long an attempt without an exit record really ran. */
    recovery->time_used += outcome->state == JOB_STATE__LOST ? 0 : ran_for;
    recovery->last_ended_at = now;
    recovery->quick_failures = ran_for < QUICK_FAILURE ? recovery->quick_failures + 1 : 0;
    recovery->fell_back = torn;

    bool failed = outcome->state == JOB_STATE__FAILED || outcome->state == JOB_STATE__LOST;
    bool allowed = free_try || recovery->restarts < job->spec->max_restarts;
    if (!failed || !allowed || job->stop_cause == STOP_CAUSE__CANCEL || job->standing->part)
        return NULL;
    if (outcome->judgement.hopeless && !free_try) {
        job_warn(job, "it was not restarted, since this failure would only repeat");
        return NULL;
    }

    if (torn)
        pass_over(job, job->attempt.report->checkpoint);
    if (free_try) {
        recovery->restart_at = now;
        return "trying the checkpoint before";
    }
    int64_t pause = backoff(recovery->quick_failures);
    recovery->restart_at = now + pause;
    return arena_printf(arena, "restart %u of %u%s%s", ++recovery->restarts,
                        job->spec->max_restarts, pause ? " after " : "",
                        pause ? units_duration(pause).text : "");
}
