/* Shows the queue and the ledger to the scheduler, and carries its decisions out. */
#include "daemon/dispatcher.h"

#include "daemon/containment.h"
#include "daemon/gpu/health.h"

void dispatcher_describe(struct live_job *live)
{
    const Spec *spec = live->job.spec;
    live->sched = (struct sched_job){
        .id = live->job.id, .gpu_count = spec->gpus, .ports = spec->private_ports};
    for (size_t i = 0; i < spec->n_gpu_ids; i++)
        live->sched.exact_gpus |= GPU_BIT(MIN(spec->gpu_ids[i], SCHED_GPUS_MAX - 1));
}

static void start(struct live_job *live, gpu_set gpus)
{
    AUTO_ARENA struct arena arena = {0};
    Allocation allocation = ALLOCATION__INIT;
    ledger_allocate(&live->daemon->ledger, gpus, &allocation, &arena);
    runner_allocate(&live->daemon->runner, &live->job, &allocation, &arena);
    containment_allocate(live->daemon, live->job.spec, &allocation);
    containment_warn(live->daemon, &live->job);
    queue_apply(live, &(struct job_event){
                          .type = JOB_ALLOCATED, .now = clock_wall(), .allocation = &allocation});
}

static void restart(struct live_job *live, const struct sched_box *box)
{
    gpu_set gpus = ledger_gpus_of(&live->daemon->ledger, live->job.attempt.allocation);
    if (!box->drained && gpu_set_count(gpus & box->working) == live->job.spec->gpus)
        start(live, gpus);
    else
        queue_apply(live, &(struct job_event){.type = JOB_DISPLACED, .now = clock_wall()});
}

/* Restarts the jobs whose pause is over, and returns when the next one's is. */
static int64_t restart_due_jobs(struct daemon *daemon, int64_t now)
{
    struct sched_box box = ledger_box(&daemon->ledger);
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < daemon->queue.count; i++) {
        struct live_job *live = daemon->queue.jobs[i];
        int64_t due = live->job.recovery->restart_at;
        if (due > now)
            next = MIN(next, due);
        else if (due)
            restart(live, &box);
    }
    return next;
}

static size_t shared_port_count(const struct live_job *live)
{
    const struct attempt *attempt = &live->job.attempt;
    bool private = attempt->live ? attempt->allocation->containment->private_ports
                                 : containment_has_private_ports(live->daemon);
    return private ? 0 : live->job.spec->n_private_ports;
}

static void start_queued_jobs(struct daemon *daemon)
{
    const struct queue *queue = &daemon->queue;
    AUTO_FREE struct sched_job **jobs = xcalloc(queue->count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < queue->count; i++) {
        struct live_job *live = queue->jobs[i];
        live->sched.running = job_holds_gpus(&live->job);
        live->sched.port_count = shared_port_count(live);
        if (!job_is_done(&live->job))
            jobs[count++] = &live->sched;
    }

    struct sched_box box = ledger_box(&daemon->ledger);
    sched_pass(&box, jobs, count);
    for (size_t i = 0; i < count; i++)
        if (!jobs[i]->running && jobs[i]->decision.verdict == SCHED_START)
            start(CONTAINER_OF(jobs[i], struct live_job, sched), jobs[i]->decision.gpus);
}

static void on_wake(uv_timer_t *timer)
{
    dispatcher_run(timer->data);
}

void dispatcher_run(struct daemon *daemon)
{
    struct dispatcher *dispatcher = &daemon->dispatcher;
    uv_idle_stop(&dispatcher->soon);
    if (!dispatcher->started)
        return;
    int64_t now = clock_wall();
    int64_t next = restart_due_jobs(daemon, now);
    start_queued_jobs(daemon);
    health_follow_drain(daemon);
    if (next != INT64_MAX)
        loop_timer_start(&dispatcher->wake, on_wake, next - now);
}

static void on_soon(uv_idle_t *idle)
{
    dispatcher_run(idle->data);
}

void dispatcher_run_soon(struct daemon *daemon)
{
    uv_idle_start(&daemon->dispatcher.soon, on_soon);
}

void dispatcher_init(struct daemon *daemon)
{
    uv_idle_init(uv_default_loop(), &daemon->dispatcher.soon);
    daemon->dispatcher.soon.data = daemon;
    loop_timer_init(&daemon->dispatcher.wake, daemon);
}

void dispatcher_start(struct daemon *daemon)
{
    daemon->dispatcher.started = true;
    dispatcher_run(daemon);
}
