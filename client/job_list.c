/* Lists of jobs, gathered from the daemon's pages. */
#include "client/job_list.h"

#include <inttypes.h>

#include "client/job.h"
#include "common/wire.h"

static void reverse(JobList *list)
{
    for (size_t i = 0; i < list->n_jobs / 2; i++) {
        JobInfo *job = list->jobs[i];
        list->jobs[i] = list->jobs[list->n_jobs - 1 - i];
        list->jobs[list->n_jobs - 1 - i] = job;
    }
}

int job_list_fetch(struct call *call, ListRequest *request, size_t most, JobList *list)
{
    do {
        request->limit = most == SIZE_MAX ? 0 : (uint32_t)(most - list->n_jobs);
        Reply *reply;
        int r = command_ask(call, REQUEST_OF(LIST, list, request), &reply);
        if (r < 0)
            return r;
        for (size_t i = 0; i < reply->list->n_jobs && list->n_jobs < most; i++)
            ARENA_PUSH(&call->arena, list->jobs, list->n_jobs, reply->list->jobs[i]);
        request->before_id = reply->list->next_before_id;
    } while (request->before_id > 0 && list->n_jobs < most);
    reverse(list);
    return 0;
}

int job_list_check_sweep(struct call *call, uint64_t id)
{
    JobRequest request = JOB_REQUEST__INIT;
    request.id = id;
    Reply *reply;
    int r = command_ask(call, REQUEST_OF(SHOW, show, &request), &reply);
    if (r < 0 || reply->job->sweep)
        return r;
    return error_say(&call->error, -EPERM,
                     "job %" PRIu64 " is not part of a sweep; leave out --sweep", id);
}

int job_list_fetch_sweep(struct call *call, uint64_t id, JobList *list)
{
    ListRequest request = LIST_REQUEST__INIT;
    request.sweep = id;
    int r = job_list_check_sweep(call, id);
    if (r == 0)
        r = job_list_fetch(call, &request, SIZE_MAX, list);
    if (r < 0 || (list->n_jobs > 0 && list->jobs[0]->sweep))
        return r;
    error_say(&call->error, -EPERM, "the sweep of job %" PRIu64 " has no jobs left", id);
    return -EPERM;
}

JobInfo *job_list_fold(struct arena *arena, const JobList *members)
{
    JobInfo *whole = wire_copy(arena, members->jobs[0]);
    SweepInfo *sweep = whole->sweep;
    sweep->n_counts = job_state__descriptor.n_values;
    sweep->counts = arena_alloc(arena, sweep->n_counts, sizeof *sweep->counts);
    for (size_t i = 0; i < members->n_jobs; i++)
        if ((size_t)members->jobs[i]->state < sweep->n_counts)
            sweep->counts[members->jobs[i]->state]++;
    return whole;
}

json_t *job_list_to_json(const JobList *list)
{
    json_t *array = json_array();
    for (size_t i = 0; i < list->n_jobs; i++)
        json_array_append_new(array, job_to_json(list->jobs[i], NULL));
    return array;
}
