/* Explains in words why a job waits or is preempted. */
#include "daemon/queue/wait_reason.h"

#include "common/base/text.h"

#define JOBS_NAMED_MAX 3 /* of each user */

static const char *runner_reason(const struct live_job *live)
{
    const struct job *job = &live->job;
    const struct sched_decision *decision = &live->sched.decision;
    if (job->state != JOB_STATE__QUEUED)
        return NULL;
    if (job->attempt.live && job->attempt.report && !is_empty(job->attempt.report->waiting))
        return job->attempt.report->waiting;
    if (job->attempt.live)
        return live->runner->ops->wait_reason;
    if (!live->sched.delegated)
        return NULL;
    if (decision->action == SCHED_UNDECIDED && decision->count)
        return "waiting behind its owner's other jobs that wait for boxes";

    bool paced = decision->action == SCHED_WAIT_SWEEP && decision->count != job->spec->max_parallel;
    return paced ? "waiting behind earlier jobs of its sweep" : NULL;
}

/* A job that has some of the GPUs that another waits for. */
struct holder {
    const struct job *job;
    double gpus;
};

/* The claims are searched, since a node has few GPUs and may have a long queue. */
static size_t find_holders(const struct queue *queue, gpu_set wanted, struct holder *holders)
{
    size_t count = 0;
    for (size_t i = 0; i < queue->ledger->claim_count; i++) {
        const struct claim *claim = &queue->ledger->claims[i];
        const struct live_job *live = claim->until_poll ? NULL : queue_find(queue, claim->job);
        size_t at = 0;
        while (at < count && holders[at].job->id != claim->job)
            at++;
        double size = claim->fraction ? (double)claim->fraction / FRACTION_ONE : 1;
        if (live && at == count && live->sched.gpus & wanted)
            holders[count++] =
                (struct holder){&live->job, size * gpu_set_count(live->sched.gpus & wanted)};
    }
    return count;
}

/* Writes "ann has 3 (jobs 5, 6)" for the first holder's user, and clears that user's holders. */
static void name_user(const struct queue *queue, struct holder *holders, size_t count,
                      struct buffer *out)
{
    AUTO_ARENA struct arena arena = {0};
    AUTO_BUFFER struct buffer names = {0};
    const struct job *first = holders[0].job;
    double gpus = 0;
    size_t jobs = 0;
    FOR_EACH(holder, holders, count) {
        if (!holder->job || holder->job->uid != first->uid)
            continue;
        if (jobs++ < JOBS_NAMED_MAX)
            buffer_printf(&names, "%s%s", names.size ? ", " : "",
                          queue_job_name(queue, holder->job->id, &arena));
        gpus += holder->gpus;
        holder->job = NULL;
    }
    if (jobs > JOBS_NAMED_MAX)
        buffer_printf(&names, " and %zu more", jobs - JOBS_NAMED_MAX);
    buffer_printf(out, "%s has %.3g (job%s %s)", first->user, gpus, text_plural(jobs), names.data);
}

static void name_holders(const struct queue *queue, gpu_set wanted, struct buffer *out)
{
    AUTO_FREE struct holder *holders = xcalloc(queue->ledger->claim_count, sizeof *holders);
    size_t count = find_holders(queue, wanted, holders);
    for (size_t i = 0; i < count; i++) {
        if (!holders[i].job)
            continue;
        buffer_add_string(out, i == 0 ? "; " : ", ");
        name_user(queue, holders + i, count - i, out);
    }
}

void wait_reason_explain(const struct live_job *live, struct buffer *out)
{
    const struct sched_decision *decision = &live->sched.decision;
    AUTO_ARENA struct arena arena = {0};
    const char *reason = runner_reason(live);
    struct error error;
    if (reason)
        buffer_add_string(out, reason);
    else if (decision->action == SCHED_WAIT_REPAIR &&
             dispatcher_check(live->queue, &live->sched, &error) < 0)
        buffer_printf(out, "waiting, but it no longer fits this box: %s", error.message);
    else
        sched_explain_naming(decision, queue_job_name(live->queue, decision->other, &arena), out);
    if (!reason && decision->action == SCHED_WAIT_GPUS)
        name_holders(live->queue, decision->gpus ?: ~(gpu_set)0, out);
}
