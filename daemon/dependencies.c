/* `after` and `after_any`. Nothing is stored: a job that another waits for cannot be removed. */
#include "daemon/dependencies.h"

#include <inttypes.h>

#include "common/placeholder.h"
#include "common/spec.h"

struct finding {
    uint64_t waits_for; /* 0 once all are met */
    bool wants_run_dir;
    char *run_dir; /* the first one's */
    int code;      /* negative if they cannot be met */
    struct error error;
};

static void finding_clear(struct finding *finding)
{
    free(finding->run_dir);
    *finding = (struct finding){0};
}

static int take_run_dir(const struct job *other, uid_t uid, const char *key,
                        struct finding *finding)
{
    bool will_have_one =
        job_has_ended(other) ? other->resolved->run_dir != NULL : spec_needs_run_dir(other->spec);
    if (other->uid != uid || !will_have_one)
        return error_in_key(&finding->error, key,
                            "{{after_run_dir}} cannot be had: job %" PRIu64 " %s", other->id,
                            other->uid != uid ? "is not yours" : "has no run_dir");
    replace_string(&finding->run_dir, other->resolved->run_dir);
    finding->wants_run_dir = false;
    return 0;
}

static int consider(struct daemon *daemon, uid_t uid, uint64_t id, bool must_succeed,
                    struct finding *finding)
{
    const char *key = must_succeed ? "after" : "after_any";
    const struct live_job *live = queue_find(&daemon->queue, id);
    AUTO(job_clear) struct job stored = {0};
    if (!live && store_load_job(&daemon->store, id, &stored, &finding->error) < 0)
        return error_in_key(&finding->error, key, "%s to wait for", finding->error.message);

    const struct job *other = live ? &live->job : &stored;
    if (must_succeed && job_has_ended(other) && other->state != JOB_STATE__SUCCEEDED)
        return error_in_key(&finding->error, key,
                            "job %" PRIu64 ", which it waits for, ended as %s; \"after_any\" would "
                            "not mind",
                            id, wire_enum_name(&job_state__descriptor, other->state).text);
    if (!job_has_ended(other) && !finding->waits_for)
        finding->waits_for = id;
    return finding->wants_run_dir ? take_run_dir(other, uid, key, finding) : 0;
}

static void find(struct daemon *daemon, uid_t uid, const Spec *spec, struct finding *finding)
{
    finding_clear(finding);
    finding->wants_run_dir = placeholder_set_of_spec(spec) & PLACEHOLDER_BIT(AFTER_RUN_DIR);
    for (size_t i = 0; finding->code == 0 && i < spec->n_after; i++)
        finding->code = consider(daemon, uid, spec->after[i], true, finding);
    for (size_t i = 0; finding->code == 0 && i < spec->n_after_any; i++)
        finding->code = consider(daemon, uid, spec->after_any[i], false, finding);
}

int dependencies_check(struct daemon *daemon, uid_t uid, const Spec *spec, struct error *error)
{
    AUTO(finding_clear) struct finding finding = {0};
    if (spec->n_after || spec->n_after_any)
        find(daemon, uid, spec, &finding);
    if (finding.code < 0)
        *error = finding.error;
    return finding.code;
}

/* A job's dependencies have lower ids, so in this order a failure runs down a chain in one go. */
void dependencies_review(struct daemon *daemon)
{
    AUTO(finding_clear) struct finding finding = {0};
    uint64_t found_for = 0; /* a sweep's jobs all wait for the same ones */
    for (size_t i = 0; i < daemon->queue.count; i++) {
        struct live_job *live = daemon->queue.jobs[i];
        struct job *job = &live->job;
        if (!live->sched.dependency || job_has_ended(job))
            continue;
        if (found_for != job->submission)
            find(daemon, job->uid, job->spec, &finding);
        found_for = job->submission;

        struct job_event event = {.type = JOB_STRANDED, .now = clock_wall()};
        if (finding.code < 0) {
            event.text = finding.error.message;
        } else if (finding.waits_for == 0) {
            event.type = JOB_UNBLOCKED;
            event.text = finding.run_dir;
        }
        live->sched.dependency = finding.waits_for;
        if (finding.code < 0 || finding.waits_for == 0)
            queue_apply(live, &event);
    }
}

static bool lists(const uint64_t *ids, size_t count, uint64_t id)
{
    for (size_t i = 0; i < count; i++)
        if (ids[i] == id)
            return true;
    return false;
}

uint64_t dependencies_find_waiter(const struct queue *queue, uint64_t id)
{
    for (size_t i = 0; i < queue->count; i++) {
        const struct job *job = &queue->jobs[i]->job;
        if (queue->jobs[i]->sched.dependency && !job_has_ended(job) &&
            (lists(job->spec->after, job->spec->n_after, id) ||
             lists(job->spec->after_any, job->spec->n_after_any, id)))
            return job->id;
    }
    return 0;
}
