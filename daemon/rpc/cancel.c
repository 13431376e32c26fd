/* cancel: takes a job out of the queue, or stops it politely. Safe to repeat. */
#include <inttypes.h>

#include "daemon/rpc/rpc.h"

static void on_committed(void *context, const struct error *failure)
{
    struct call *call = context;
    const struct live_job *live = queue_find(&call->daemon->queue, call->job_id);
    /* A shim remembers that it was told to stop. A job that has none has only the database. */
    if (failure && live && job_is_done(&live->job))
        call_refuse(call, REFUSAL_KIND__REFUSED,
                    "job %" PRIu64 " is cancelled, but a restart of the daemon would undo that "
                    "until it can be recorded: %s",
                    call->job_id, failure->message);
    else
        call_reply_with_job(call);
}

static void handle_cancel(struct call *call, const struct job *job)
{
    struct live_job *live = queue_find(&call->daemon->queue, job->id);
    struct job_event event = {
        .type = JOB_CANCELLED,
        .now = clock_wall(),
        .text = call->caller.uid == job->uid ? job->user : "an administrator",
    };
    if (live)
        queue_apply(live, &event);
    writer_then(call->daemon->store.writer, WRITER_ONE_TRY, on_committed, call);
}

const struct rpc rpc_cancel = {
    .action = "cancel it", .access = ACCESS_OWNER, .handle = handle_cancel};
