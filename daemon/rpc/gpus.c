/* gpus: the ledger, with the name and owner of each GPU's job. */
#include "daemon/rpc/rpc.h"

static void handle_gpus(struct call *call, const struct job *unused)
{
    const struct daemon *daemon = call->daemon;
    GpuList list = GPU_LIST__INIT;
    list.node = (char *)daemon->config.node_name;
    list.problem = (char *)ledger_problem(&daemon->ledger);

    for (size_t i = 0; i < ledger_count(&daemon->ledger); i++) {
        GpuInfo *gpu = ledger_describe(&daemon->ledger, i, &call->arena);
        const struct live_job *live = queue_find(&daemon->queue, gpu->job_id);
        if (live) {
            gpu->job_name = live->job.spec->name;
            gpu->user = (char *)live->job.user;
        }
        if (live && job_has_ended(&live->job))
            gpu->note = "the job has ended, but some of its processes cannot be killed";
        ARENA_PUSH(&call->arena, list.gpus, list.n_gpus, gpu);
    }
    call->reply.gpus = &list;
    call_reply(call);
}

const struct rpc rpc_gpus = {.access = ACCESS_ANYONE, .handle = handle_gpus};
