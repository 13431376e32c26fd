/* dtrain-submit rerun: queues a new job from an old one. */
#include "client/submission.h"

static bool resume;

static const struct flag flags[] = {
    SUBMISSION_FLAGS,
    {"resume", 0, NULL, "keep the old job's run_dir and checkpoints", .on = &resume},
    {0},
};

static int run(struct call *call)
{
    const struct words *operands = &call->operands;
    JobRequest request = JOB_REQUEST__INIT;
    int r = command_parse_id(call, operands->items[0], &request.id);
    if (r < 0)
        return r;
    if (operands->count - call->operands_after_dashes > 1)
        return error_say(&call->error, -EINVAL,
                         "unexpected \"%s\"; rerun takes one id, and more arguments after --",
                         operands->items[1]);
    Reply *reply;
    r = command_ask(call, REQUEST_OF(RECALL, recall, &request), &reply);
    if (r < 0)
        return r;

    const SubmitRequest *old = reply->recalled;
    struct jobfile *job = jobfile_recall(&call->arena, old->spec, old->submitter);
    jobfile_add_arguments(job, operands->items + 1, operands->count - 1);
    submission_options.resumes = resume ? request.id : 0;
    return submission_run(call, job);
}

const struct command command_rerun = {
    .name = "rerun",
    .usage = "ID [-- ARG...]",
    .summary = "queue a new job from an old one",
    .details = "It has the old job's keys, environment and copy of its config, but runs the\n"
               "code as it is now. Each ARG is appended to the command.",
    .flags = flags,
    .least_operands = 1,
    .most_operands = SIZE_MAX,
    .takes_job_keys = true,
    .run = run,
};
