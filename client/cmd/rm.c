/* dtrain-submit rm: forgets jobs that have ended. */
#include "client/each_job.h"

static int remove_job(struct call *call, uint64_t id, json_t **report)
{
    JobRequest request = JOB_REQUEST__INIT;
    request.id = id;
    Reply *reply;
    int r = command_ask(call, REQUEST_OF(REMOVE, remove, &request), &reply);
    if (r < 0)
        return r;
    *report = json_pack("{sI}", "id", (json_int_t)id);
    return 0;
}

static int run(struct call *call)
{
    return each_job_run(call, remove_job);
}

const struct command command_rm = {
    .name = "rm",
    .usage = "ID...",
    .summary = "delete ended jobs and their logs",
    .details = "The files that a job wrote, and its run_dir, stay.",
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .run = run,
};
