/* Whether this box can take a job at all. */
#include "daemon/rpc/admission.h"

#include "common/file.h"
#include "common/text.h"

static int check_gpus(const struct daemon *daemon, const Spec *spec, struct error *error)
{
    const char *node = daemon->config.node_name;
    const char *key = spec->n_gpu_ids ? "gpu_ids" : "gpus";
    /* While the driver is broken, nobody knows how many there are. */
    bool known = daemon->ledger.inventory || !ledger_problem(&daemon->ledger);
    size_t count = known ? ledger_count(&daemon->ledger) : SCHED_GPUS_MAX;

    if (spec->gpus && count == 0)
        return error_in_key(error, key,
                            "the job asks for %u GPU%s, but %s has none; set \"gpus\": 0, or try "
                            "dtrain out with \"dtraind --virtual-gpus N\"",
                            spec->gpus, text_plural(spec->gpus), node);
    if (spec->gpus > count)
        return error_in_key(error, key, "the job asks for %u GPUs, but %s has %s%zu; ask for fewer",
                            spec->gpus, node, known ? "" : "at most ", count);
    for (size_t i = 0; i < spec->n_gpu_ids; i++)
        if (spec->gpu_ids[i] >= count)
            return error_in_key(
                error, key, "%s has no GPU %u; its last is %zu, as \"dtrain-submit gpus\" shows",
                node, spec->gpu_ids[i], count - 1);
    return 0;
}

static int check_preflight(const struct daemon *daemon, const Spec *spec, struct error *error)
{
    if (!spec->preflight)
        return 0;
    if (spec->gpus == 0 || daemon->ledger.is_virtual)
        return error_in_key(error, "preflight", "the GPU self-test needs a real GPU, and %s",
                            spec->gpus ? "this daemon's are virtual" : "the job has none");
    AUTO_FREE char *program = file_helper_path("dtrain-check");
    if (access(program, X_OK) < 0)
        return error_in_key(error, "preflight",
                            "this dtrain was built without dtrain-check, the GPU self-test; build "
                            "it again where the CUDA toolkit and NCCL are installed");
    return 0;
}

static int check_queue_length(const struct daemon *daemon, uid_t uid, struct error *error)
{
    const struct queue *queue = &daemon->queue;
    uint64_t most = daemon->config.max_queued_jobs;
    if (!most || queue->count < most)
        return 0;
    size_t own = 0;
    for (size_t i = 0; i < queue->count; i++)
        own += queue->jobs[i]->job.uid == uid && !job_has_ended(&queue->jobs[i]->job);
    if (own < most)
        return 0;
    return error_say(error, -EDQUOT,
                     "you have %zu job%s queued or running, and max_queued_jobs allows no more; "
                     "wait for some, or cancel them",
                     own, text_plural(own));
}

int admission_check(const struct daemon *daemon, uid_t uid, const Spec *spec, struct error *error)
{
    if (geteuid() != 0 && uid != geteuid())
        return error_say(error, -EPERM, "this dtraind runs jobs only for the user who started it");
    int r = check_gpus(daemon, spec, error);
    if (r == 0)
        r = check_preflight(daemon, spec, error);
    return r < 0 ? r : check_queue_length(daemon, uid, error);
}
