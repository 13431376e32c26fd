/* Queues old jobs again. A sweep stays one, and the new jobs wait for each other as the old did. */
#include "client/cli/rerun_plan.h"

#include "client/api/chain.h"
#include "client/api/job_list.h"
#include "client/cli/submission.h"
#include "client/jobfile/sweep_rebuild.h"
#include "client/view/job.h"

struct rerun_step {
    JobList jobs; /* one job, or some of one sweep */
    SubmitRequest *old;
    struct rerun_how how;
    bool done;
};

/* Gives the first job's spec a sweep of the step's points. */
static int rebuild_sweep(struct invocation *invocation, struct rerun_step *step)
{
    JobList members = JOB_LIST__INIT;
    int r = job_list_fetch_sweep(invocation, step->jobs.jobs[0]->id, &members);
    if (r < 0)
        return r;
    if (!sweep_rebuild_points(&invocation->arena, &members))
        return error_say(&invocation->error, -EPROTO, "dtraind did not give the sweep's points");
    step->old->spec->sweep = sweep_rebuild_points(&invocation->arena, &step->jobs);
    step->old->spec->name = sweep_rebuild_name(&invocation->arena, &members);
    return 0;
}

static bool resumes(const JobInfo *job, struct rerun_how how)
{
    if (job->sweep && job->attempts == 0 && job_has_ended(job))
        return false; /* it has no checkpoints, and so can stay in a sweep */
    /* A job that only comes along may itself have taken over checkpoints. */
    return how.resumes || (!how.is_named && !is_empty(job->run_dir));
}

/* Counts the jobs from `first` on that one submit can queue. */
static size_t count_members(const JobList *jobs, size_t first, struct rerun_how how)
{
    const SweepInfo *sweep = resumes(jobs->jobs[first], how) ? NULL : jobs->jobs[first]->sweep;
    size_t end = first + 1;
    while (sweep && end < jobs->n_jobs && jobs->jobs[end]->id < sweep->id + sweep->size &&
           !resumes(jobs->jobs[end], how))
        end++;
    return end - first;
}

int rerun_plan_add(struct invocation *invocation, struct rerun_plan *plan, const JobList *jobs,
                   struct rerun_how how)
{
    for (size_t i = 0, count; i < jobs->n_jobs; i += count) {
        struct rerun_how own = how;
        own.resumes = resumes(jobs->jobs[i], how);
        count = count_members(jobs, i, how);
        Reply *reply;
        int r = invocation_ask_about(invocation, REQUEST__BODY_RECALL, jobs->jobs[i]->id, &reply);
        if (r < 0)
            return r;
        struct rerun_step step = {{.jobs = jobs->jobs + i, .n_jobs = count}, reply->recalled, own};
        r = count > 1 || how.keeps_sweep ? rebuild_sweep(invocation, &step) : 0;
        if (r < 0)
            return r;
        ARENA_PUSH(&invocation->arena, plan->steps, plan->count, step);
    }
    return 0;
}

static bool is_any_pending(const struct rerun_plan *plan, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        FOR_EACH(step, plan->steps, plan->count)
            if (!step->done && chain_find(&step->jobs, ids[i]) >= 0)
                return true;
    return false;
}

/* After an update, a job may wait for a later one, so the order of ids is not enough. */
static struct rerun_step *next_step(const struct rerun_plan *plan)
{
    struct rerun_step *blocked = NULL;
    FOR_EACH(step, plan->steps, plan->count) {
        const Spec *spec = step->old->spec;
        if (step->done)
            continue;
        if (!is_any_pending(plan, spec->after, spec->n_after) &&
            !is_any_pending(plan, spec->after_any, spec->n_after_any))
            return step;
        blocked = blocked ?: step;
    }
    return blocked;
}

static void replace_ids(const struct rerun_plan *plan, uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < plan->replacement_count; k++)
            if (ids[i] == plan->replacements[k].old_id)
                ids[i] = plan->replacements[k].new_id;
}

static int run_step(struct invocation *invocation, struct rerun_plan *plan, struct rerun_step *step)
{
    Spec *spec = step->old->spec;
    replace_ids(plan, spec->after, spec->n_after);
    replace_ids(plan, spec->after_any, spec->n_after_any);
    struct jobfile *job = jobfile_recall(&invocation->arena, spec, step->old->submitter);
    if (step->how.is_named) {
        jobfile_add_arguments(job, invocation->operands.items + 1, invocation->operands.count - 1);
        if (submission_apply_flags(invocation, job) < 0)
            return -EINVAL;
    }
    JobInfo *queued;
    int r =
        submission_send(invocation, job, step->how.resumes ? step->jobs.jobs[0]->id : 0, &queued);
    step->done = true;
    const JobInfo *old = step->jobs.jobs[0];
    if (r == -EPERM && old->failed_dependency)
        return error_say(&invocation->error, r, "%s; for what to do, run: dtrain-submit why %s",
                         arena_strdup(&invocation->arena, invocation->error.message),
                         job_ref_id(old->id).text);
    if (!queued)
        return r;

    ARENA_PUSH(&invocation->arena, plan->queued.jobs, plan->queued.n_jobs, queued);
    size_t size = queued->sweep ? queued->sweep->size : 1; /* a flag may have changed the sweep */
    for (size_t i = 0; i < MIN(step->jobs.n_jobs, size); i++)
        ARENA_PUSH(&invocation->arena, plan->replacements, plan->replacement_count,
                   ((struct replacement){step->jobs.jobs[i]->id, queued->id + i}));
    return 0;
}

int rerun_plan_run(struct invocation *invocation, struct rerun_plan *plan)
{
    if (submission_options.dry_run && plan->count > 1)
        return error_say(&invocation->error, -EINVAL,
                         "--dry-run prints one job or one sweep; name only that");
    int r = 0;
    for (struct rerun_step *step; r == 0 && (step = next_step(plan));)
        r = run_step(invocation, plan, step);
    return r;
}
