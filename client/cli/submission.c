/* Submits a job, reports the result, and follows or waits if asked to. */
#include "client/cli/submission.h"

#include <inttypes.h>
#include <sys/random.h>

#include "client/api/job_list.h"
#include "client/cli/follow.h"
#include "client/jobfile/local_check.h"
#include "client/view/job.h"
#include "client/view/queue_status.h"
#include "common/base/clock.h"
#include "common/json/job_json.h"
#include "common/json/spec_json.h"

#define PLACEMENT_TIMEOUT (3 * SECOND)
#define PLACEMENT_PAUSE (20 * MILLISECOND)

struct submission_options submission_options;

const struct flag submission_flags[] = {SUBMISSION_FLAGS, {0}};

int submission_apply_flags(struct invocation *invocation, struct jobfile *job)
{
    const struct words *keys = &invocation->job_keys;
    for (size_t i = 0; i < keys->count; i += 2)
        if (jobfile_add(job, keys->items[i], keys->items[i + 1], &invocation->error) < 0)
            return -EINVAL;
    for (size_t i = 0; i < submission_options.assignments.count; i++)
        if (jobfile_assign(job, submission_options.assignments.items[i], &invocation->error) < 0)
            return -EINVAL;
    return 0;
}

static int set_request_id(struct invocation *invocation, SubmitRequest *request)
{
    uint64_t random[2];
    if (getentropy(random, sizeof random) < 0)
        return error_set(&invocation->error, -errno, "cannot make a request id");
    request->request_id =
        arena_printf(&invocation->arena, "%016" PRIx64 "%016" PRIx64, random[0], random[1]);
    return 0;
}

static int send_job(struct invocation *invocation, const struct jobfile *job,
                    SubmitRequest *request, Reply **reply)
{
    int r = invocation_ask(invocation, REQUEST_OF(SUBMIT, submit, request), reply);
    if (r == -EPERM && (*reply)->refusal->kind == REFUSAL_KIND__UNREACHABLE)
        r = -ECONNRESET;
    if (r == -EINVAL || r == -EPERM)
        return error_say(&invocation->error, r, "%s",
                         jobfile_locate(job, (*reply)->refusal->key, (*reply)->refusal->message));
    if (r == -ECONNRESET && !request->dry_run)
        return error_say(&invocation->error, r,
                         "%s, so it is unknown whether the job was queued; "
                         "look at dtrain-submit ls before you submit it again",
                         arena_strdup(&invocation->arena, invocation->error.message));
    return r;
}

static void say_warnings(const JobInfo *job, size_t from)
{
    for (size_t i = from; i < job->n_warnings; i++)
        terminal_say("warning: %s", job->warnings[i]);
}

static int dry_run(struct invocation *invocation, const struct jobfile *job, SubmitRequest *request)
{
    Reply *reply;
    request->dry_run = true;
    int r = send_job(invocation, job, request, &reply);
    if (r == -ECONNREFUSED) {
        json_print(spec_json_of(request->spec));
        terminal_say("%s", invocation->error.message);
        terminal_say(
            "only the job file was checked: its program, its GPUs and its defaults need dtraind");
        return 0;
    }
    if (r < 0)
        return r;
    json_print(spec_json_of(reply->details->spec));
    if (reply->job)
        say_warnings(reply->job, 0);
    return 0;
}

static void announce(const struct invocation *invocation, const JobInfo *job)
{
    if (!invocation->json)
        puts(job_ref_id(job->id).text);
    else if (submission_options.follow)
        json_print_line(job_json_of(job, NULL));
    else if (!submission_options.wait)
        json_print(job_json_of(job, NULL));
    job_say_state(job);
    say_warnings(job, 0);
}

static struct log_options log_options_of(const struct invocation *invocation)
{
    struct log_options log = LOG_OPTIONS_INIT;
    log.follow = true;
    log.json = invocation->json;
    return log;
}

static int wait_or_follow(struct invocation *invocation, const JobInfo *submitted)
{
    struct log_options log = log_options_of(invocation);
    JobInfo *job;
    int r = submission_options.follow ? follow_log(invocation, submitted->id, &log, &job)
                                      : follow_to_end(invocation, submitted->id, &job);
    if (r < 0)
        return r;
    if (invocation->json && !submission_options.follow)
        json_print(job_json_of(job, NULL));
    say_warnings(job, submitted->n_warnings);
    job_say_end(job);
    return job_exit_status(job);
}

static int announce_sweep(struct invocation *invocation, const JobInfo *first, JobList *members)
{
    const SweepInfo *sweep = first->sweep;
    for (uint32_t i = 0; !invocation->json && i < sweep->size; i++)
        puts(job_ref_id(sweep->id + i).text);
    bool waits = submission_options.follow || submission_options.wait;
    bool needs_members = waits || invocation->json || !queue_status_is_whole_sweep(first);
    int r = needs_members ? job_list_fetch_sweep(invocation, sweep->id, members) : 0;
    if (r < 0)
        return r;
    if (invocation->json && submission_options.follow)
        json_print_line(job_json_of_list(members));
    else if (invocation->json && !waits)
        job_json_print_list(members);
    job_say_state(needs_members ? job_list_fold(&invocation->arena, members) : first);
    say_warnings(first, 0);
    return 0;
}

static int report_sweep(struct invocation *invocation, const JobInfo *first, bool waits)
{
    if (waits)
        follow_announce_leaving_sweep(first->sweep->id);
    JobList members = JOB_LIST__INIT;
    int r = announce_sweep(invocation, first, &members);
    if (r < 0 || !waits)
        return r;
    struct log_options log = log_options_of(invocation);
    r = follow_sweep(invocation, &members, submission_options.follow ? &log : NULL);
    if (r >= 0 && invocation->json && !submission_options.follow)
        job_json_print_list(&members);
    return r;
}

/*
 * A job for other nodes is placed a moment after it is queued, and its line should say where.
 * Likewise, a job that has started makes its run_dir a moment later.
 */
static bool is_settling(const struct invocation *invocation, const JobInfo *job)
{
    return job->arranging ||
           (invocation->json && job->state == JOB_STATE__RUNNING && job->run_dir_is_planned);
}

static const JobInfo *await_placement(struct invocation *invocation, const JobInfo *job)
{
    JobRequest request = JOB_REQUEST__INIT;
    request.id = job->id;
    for (int64_t end = clock_steady() + PLACEMENT_TIMEOUT;
         is_settling(invocation, job) && clock_steady() < end;) {
        usleep(PLACEMENT_PAUSE);
        Reply *reply;
        if (invocation_ask(invocation, REQUEST_OF(SHOW, show, &request), &reply) < 0)
            break;
        job = reply->job;
    }
    return job;
}

static int report_job(struct invocation *invocation, const JobInfo *job, bool waits)
{
    if (waits)
        follow_announce_leaving(job->id);
    job = await_placement(invocation, job);
    announce(invocation, job);
    return waits ? wait_or_follow(invocation, job) : 0;
}

static int prepare(struct invocation *invocation, struct jobfile *job, SubmitRequest *request)
{
    request->needs_login = jobfile_needs_login(job);
    if (jobfile_finish(job, &request->spec, &request->submitter, &invocation->error) < 0)
        return -EINVAL;
    return set_request_id(invocation, request);
}

int submission_defaults_to_gpu(struct invocation *invocation)
{
    SubmitRequest request = SUBMIT_REQUEST__INIT;
    struct jobfile *job = jobfile_new(&invocation->arena);
    jobfile_set_command(job, (char *[]){"/bin/true"}, 1);
    request.dry_run = true;
    Reply *reply;
    int r = prepare(invocation, job, &request);
    if (r == 0)
        r = send_job(invocation, job, &request, &reply);
    return r != 0 ? r : reply->details->spec->gpus > 0;
}

int submission_send(struct invocation *invocation, struct jobfile *job, uint64_t resumes,
                    JobInfo **queued)
{
    SubmitRequest request = SUBMIT_REQUEST__INIT;
    request.resumes = resumes;
    *queued = NULL;
    int r = prepare(invocation, job, &request);
    if (r < 0 || submission_options.dry_run)
        return r < 0 ? r : dry_run(invocation, job, &request);
    if (!jobfile_remote_home && !request.spec->snapshot)
        request.passed_check = local_check_run(&invocation->arena, request.spec, request.submitter);
    Reply *reply;
    r = send_job(invocation, job, &request, &reply);
    if (r == 0)
        *queued = reply->job;
    return r;
}

int submission_report(struct invocation *invocation, const JobInfo *queued)
{
    bool waits = submission_options.follow || submission_options.wait;
    return queued->sweep ? report_sweep(invocation, queued, waits)
                         : report_job(invocation, queued, waits);
}

static int wait_for_each(struct invocation *invocation, JobList *jobs)
{
    struct log_options log = log_options_of(invocation);
    int status = 0;
    FOR_EACH(job, jobs->jobs, jobs->n_jobs) {
        follow_announce_leaving((*job)->id);
        int r = submission_options.follow ? follow_log(invocation, (*job)->id, &log, job)
                                          : follow_to_end(invocation, (*job)->id, job);
        if (r < 0)
            return r;
        job_say_end(*job);
        status = status ?: job_exit_status(*job);
    }
    if (invocation->json && !submission_options.follow)
        json_print(job_json_of_list(jobs));
    return status;
}

int submission_report_all(struct invocation *invocation, const JobList *queued, bool may_wait)
{
    JobList jobs = JOB_LIST__INIT;
    for (size_t i = 0; i < queued->n_jobs; i++) {
        JobInfo *job = queued->jobs[i];
        JobList members = {.jobs = job->sweep ? NULL : &job, .n_jobs = !job->sweep};
        int r = job->sweep ? job_list_fetch_sweep(invocation, job->id, &members) : 0;
        if (r < 0)
            return r;
        for (size_t k = 0; k < members.n_jobs; k++) {
            ARENA_PUSH(&invocation->arena, jobs.jobs, jobs.n_jobs, members.jobs[k]);
            if (!invocation->json)
                puts(job_ref_id(members.jobs[k]->id).text);
        }
        job_say_state(job->sweep ? job_list_fold(&invocation->arena, &members) : job);
        say_warnings(job, 0);
    }
    bool waits = may_wait && (submission_options.follow || submission_options.wait);
    if (invocation->json && submission_options.follow)
        json_print_line(job_json_of_list(&jobs));
    else if (invocation->json && !waits)
        json_print(job_json_of_list(&jobs));
    return waits ? wait_for_each(invocation, &jobs) : 0;
}

int submission_queue(struct invocation *invocation, struct jobfile *job, JobInfo **queued)
{
    int r = submission_apply_flags(invocation, job);
    if (r == 0)
        r = submission_send(invocation, job, 0, queued);
    if (r == 0 && *queued)
        say_warnings(*queued, 0);
    return r;
}

int submission_run(struct invocation *invocation, struct jobfile *job)
{
    JobInfo *queued = NULL;
    int r = submission_apply_flags(invocation, job);
    if (r == 0)
        r = submission_send(invocation, job, 0, &queued);
    return queued ? submission_report(invocation, queued) : r;
}
