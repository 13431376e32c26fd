/* dtrain-submit gpus: lists the box's GPUs and who has them. */
#include "client/gpu_list.h"

static int run(struct call *call)
{
    GpusRequest request = GPUS_REQUEST__INIT;
    Reply *reply;
    int r = command_ask(call, REQUEST_OF(GPUS, gpus, &request), &reply);
    if (r < 0)
        return r;
    gpu_list_print(call, reply->gpus);
    return 0;
}

const struct command command_gpus = {
    .name = "gpus",
    .usage = "",
    .summary = "list GPUs and who has them",
    .details =
        "A GPU is free, allocated to a job, busy with a process outside dtrain, unavailable,\n"
        "quarantined after a hardware fault, drained by an administrator, or in MIG mode.",
    .run = run,
};
