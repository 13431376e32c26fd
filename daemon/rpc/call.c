/* A request in progress. */
#include "daemon/rpc/call.h"

#include <stdarg.h>

#include "common/spec.h"
#include "common/text.h"
#include "daemon/rpc/connection.h"

struct call *call_new(struct daemon *daemon, struct connection *connection, struct caller caller,
                      Request *request, struct arena *arena)
{
    struct call *call = xcalloc(1, sizeof *call);
    *call = (struct call){
        .daemon = daemon,
        .connection = connection,
        .caller = caller,
        .arena = *arena,
        .request = request,
        .reply = REPLY__INIT,
    };
    *arena = (struct arena){0};
    return call;
}

void call_abandon(struct call *call)
{
    call->abandoned = true;
    if (call->on_abandon)
        call->on_abandon(call);
}

void call_reply(struct call *call)
{
    connection_reply(call->connection, &call->reply);
    job_clear(&call->stored_job);
    arena_clear(&call->arena);
    free(call);
}

void call_refuse_with(struct call *call, RefusalKind kind, const struct error *error)
{
    AUTO_FREE char *message = text_printable(error->message);
    Refusal refusal = REFUSAL__INIT;
    refusal.kind = kind;
    refusal.message = message;
    refusal.key = (char *)error->key;
    call->reply = (Reply)REPLY__INIT;
    call->reply.refusal = &refusal;
    call_reply(call);
}

void call_refuse(struct call *call, RefusalKind kind, const char *format, ...)
{
    struct error error = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    call_refuse_with(call, kind, &error);
}

const struct job *call_find_job(struct call *call)
{
    const struct live_job *live = queue_find(&call->daemon->queue, call->job_id);
    if (live)
        return &live->job;

    struct error error;
    job_clear(&call->stored_job);
    int r = store_load_job(&call->daemon->store, call->job_id, &call->stored_job, &error);
    if (r == 0)
        return &call->stored_job;
    call_refuse_with(call, r == -ENOENT ? REFUSAL_KIND__NOT_FOUND : REFUSAL_KIND__REFUSED, &error);
    return NULL;
}

void call_reply_with_job(struct call *call)
{
    const struct job *job = call_find_job(call);
    if (!job)
        return;
    call->reply.job = call_describe(call, job);
    call_reply(call);
}

bool call_owns(const struct call *call, const struct job *job)
{
    return call->caller.is_admin || call->caller.uid == job->uid;
}

static char *explain_wait(struct call *call, const struct job *job)
{
    const struct live_job *live = queue_find(&call->daemon->queue, job->id);
    struct sched_decision decision = live ? live->sched.decision : (struct sched_decision){0};
    AUTO_BUFFER struct buffer text = {0};
    sched_explain(&decision, &text);
    const char *problem = ledger_problem(&call->daemon->ledger);
    if (decision.verdict == SCHED_WAIT_DRIVER && problem)
        buffer_printf(&text, ": %s", problem);
    return arena_strdup(&call->arena, text.data);
}

/* A reason or a warning can quote the job's command, paths and output. */
static void describe_private(const struct job *job, JobInfo *info, struct arena *arena)
{
    info->exit_code = job->exit_code;
    if (job->reason)
        info->reason = arena_strdup(arena, job->reason);
    char *lines = arena_strdup(arena, buffer_text(&job->warnings));
    while (!is_empty(lines))
        ARENA_PUSH(arena, info->warnings, info->n_warnings, strsep(&lines, "\n"));
}

static Verdict *describe_verdict(struct call *call, const struct job *job)
{
    Verdict *verdict = wire_new(&call->arena, &verdict__descriptor);
    verdict->kind = job->attempt.verdict->kind;
    verdict->rank = verdict->gpu = -1;
    if (!call_owns(call, job))
        return verdict;

    Verdict whole = *job->attempt.verdict;
    whole.node = (char *)call->daemon->config.node_name;
    if (call->request->body_case == REQUEST__BODY_LIST)
        whole.traceback = NULL;
    return wire_copy(&call->arena, &whole);
}

JobInfo *call_describe(struct call *call, const struct job *job)
{
    struct arena *arena = &call->arena;
    JobInfo *info = wire_new(arena, &job_info__descriptor);
    info->id = job->id;
    info->owner_node = (char *)call->daemon->config.node_name;
    info->name = arena_strdup(arena, job->spec->name);
    info->user = arena_strdup(arena, job->user);
    info->state = job->state;
    info->exit_code = JOB_NO_EXIT_CODE;
    info->gpus = job->spec->gpus;
    info->ranks = spec_process_count(job->spec);
    info->self_launched = job->spec->launch == LAUNCH_MODE__SELF;
    info->attempts = job->attempts;
    info->submitted_at = job->submitted_at;
    info->started_at = job->started_at;
    info->ended_at = job->ended_at;

    const Allocation *allocation = job->state > JOB_STATE__HELD ? job->attempt.allocation : NULL;
    info->virtual_gpus =
        allocation ? allocation->virtual_gpus : job->spec->gpus && call->daemon->ledger.is_virtual;
    for (size_t i = 0; allocation && i < allocation->n_gpu_ids; i++)
        ARENA_PUSH(arena, info->gpu_ids, info->n_gpu_ids, allocation->gpu_ids[i]);

    if (job->attempt.verdict)
        info->verdict = describe_verdict(call, job);
    if (call_owns(call, job))
        describe_private(job, info, arena);
    if (job->state == JOB_STATE__QUEUED)
        info->reason = explain_wait(call, job);
    return info;
}
