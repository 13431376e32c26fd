/* dtrain-submit check: runs the GPU self-test as a job. */
#include "client/submission.h"
#include "common/units.h"

static struct {
    const char *gpus;
    const char *gpu_ids;
} options;

static const struct flag flags[] = {
    {"gpus", 0, "N", "test any N GPUs", .text = &options.gpus},
    {"gpu-ids", 0, "IDS", "test these GPUs, as in 0,2-3", .text = &options.gpu_ids},
    {0},
};

static bool is_in_service(const GpuInfo *gpu)
{
    return gpu->state == GPU_STATE__FREE || gpu->state == GPU_STATE__ALLOCATED ||
           gpu->state == GPU_STATE__BUSY;
}

/* Returns how many GPUs can be tested, which is at least one; or fails. */
static int count_testable(const GpuList *list, struct error *error)
{
    if (list->n_gpus == 0 && !is_empty(list->problem))
        return error_say(error, -ENODEV, "%s has no GPU to test: %s", list->node, list->problem);
    if (list->n_gpus == 0 || list->gpus[0]->is_virtual)
        return error_say(error, -ENODEV, "%s has no GPU to test%s", list->node,
                         list->n_gpus ? ": its GPUs are virtual" : "");
    int count = 0;
    for (size_t i = 0; i < list->n_gpus; i++)
        count += is_in_service(list->gpus[i]);
    if (count == 0)
        return error_say(error, -ENODEV, "%s has no GPU in service; dtrain-submit gpus says why",
                         list->node);
    return count;
}

static int describe_job(struct call *call, struct jobfile *job, int testable)
{
    const char *all = options.gpu_ids ? NULL : arena_printf(&call->arena, "%d", testable);
    const char *const keys[][2] = {
        {"name", "check"},
        {"command", "[\"true\"]"},
        {"preflight", "true"},
        {"launch", "self"},
        {"workdir", "/"},
        {"gpu_ids", options.gpu_ids},
        {"gpus", options.gpus ? options.gpus : all},
    };
    uint64_t count;
    if (options.gpus && (units_parse_count(options.gpus, UINT32_MAX, &count) < 0 || count == 0))
        return error_say(&call->error, -EINVAL, "--gpus takes a whole number from 1, not \"%s\"",
                         options.gpus);
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (keys[i][1] && jobfile_set(job, keys[i][0], keys[i][1], &call->error) < 0)
            return -EINVAL;
    return 0;
}

static int run(struct call *call)
{
    GpusRequest request = GPUS_REQUEST__INIT;
    Reply *reply;
    int r = command_ask(call, REQUEST_OF(GPUS, gpus, &request), &reply);
    if (r < 0)
        return r;
    int testable = count_testable(reply->gpus, &call->error);
    if (testable < 0)
        return testable;

    struct jobfile *job = jobfile_new(&call->arena);
    r = describe_job(call, job, testable);
    if (r < 0)
        return r;
    submission_options.follow = true;
    return submission_run(call, job);
}

const struct command command_check = {
    .name = "check",
    .usage = "",
    .summary = "test the GPUs' memory and an all-reduce",
    .details = "The test is a job, and waits for its GPUs as any other does. By default it\n"
               "takes all that are in service. Exits with 0 only if they pass.",
    .flags = flags,
    .run = run,
};
