/* The jobs that are not done. Record first, act second; recovery then takes the same path. */
#include "daemon/queue.h"

#include <inttypes.h>

#include "daemon/containment.h"
#include "daemon/journal.h"

static int compare_id(const void *id, const void *slot)
{
    uint64_t wanted = *(const uint64_t *)id;
    uint64_t found = (*(struct live_job *const *)slot)->job.id;
    return (wanted > found) - (wanted < found);
}

static struct live_job **find_slot(const struct queue *queue, uint64_t id)
{
    return queue->count ? bsearch(&id, queue->jobs, queue->count, sizeof(void *), compare_id)
                        : NULL;
}

struct live_job *queue_find(const struct queue *queue, uint64_t id)
{
    struct live_job **slot = find_slot(queue, id);
    return slot ? *slot : NULL;
}

static void on_run_event(void *context, const struct job_event *event)
{
    struct live_job *live = context;
    if (event->type != JOB_REPORTED)
        live->run = NULL;
    queue_apply(live, event);
}

static void launch(void *context, const struct error *failure)
{
    struct live_job *live = context;
    struct daemon *daemon = live->daemon;
    const struct job *job = &live->job;
    const Allocation *allocation = job->attempt.allocation;

    Launch request = LAUNCH__INIT;
    request.job_id = job->id;
    request.attempt = job->attempts - 1;
    request.node = (char *)daemon->config.node_name;
    request.uid = job->uid;
    request.spec = job->spec;
    request.run_dir = job->resolved->run_dir;
    request.gpu_ids = allocation->gpu_ids;
    request.n_gpu_ids = allocation->n_gpu_ids;
    request.cuda_ids = allocation->cuda_ids;
    request.n_cuda_ids = allocation->n_cuda_ids;
    request.cgroup = allocation->cgroup;
    request.token = allocation->token;
    request.containment = allocation->containment;
    request.log_limit = daemon->config.log_limit;
    request.memlock = daemon->config.job_memlock;
    request.open_files = daemon->config.job_open_files;

    AUTO_ARENA struct arena arena = {0};
    struct error error;
    if (store_load_submitter(&daemon->store, job->submission, &request.submitter, &arena, &error))
        journal(LOG_ERR, "job %" PRIu64 ": %s", job->id, error.message);
    live->run = run_ensure_started(&daemon->runner, &request, allocation, job->stop_cause,
                                   on_run_event, live);
}

/* Even if the commit failed: a full disk is just when people need to stop jobs. */
static void stop(void *context, const struct error *failure)
{
    struct live_job *live = context;
    if (live->run)
        run_stop(live->run, live->job.stop_cause);
}

static void retire(void *context, const struct error *failure)
{
    struct live_job *live = context;
    struct queue *queue = &live->daemon->queue;
    if (live->job.attempts)
        runner_forget_attempt(&live->daemon->runner, live->job.id, live->job.attempts - 1);

    struct live_job **slot = find_slot(queue, live->job.id);
    size_t later = (size_t)(queue->jobs + --queue->count - slot);
    memmove(slot, slot + 1, later * sizeof(void *));
    expiry_nudge(live->daemon);
    job_clear(&live->job);
    free(live);
}

static void record(struct live_job *live, const char *note, int64_t now)
{
    struct store *store = &live->daemon->store;
    store_save_job(store, &live->job);
    if (!*note)
        return;
    store_add_event(store, live->job.id, now, note);
    journal(LOG_INFO, "job %" PRIu64 ": %s", live->job.id, note);
}

static void release_gpus(struct daemon *daemon, const struct job *job)
{
    bool ask_driver = job->attempt.allocation->n_gpu_uuids && !daemon->ledger.is_virtual;
    ledger_release(&daemon->ledger, job->id, ask_driver ? monitor_refresh(&daemon->monitor) : 0);
}

static void notify_watchers(struct live_job *live)
{
    for (struct watcher *watcher = LIST_FIRST(&live->watchers), *next; watcher; watcher = next) {
        next = LIST_NEXT(watcher, link);
        watcher->on_change(watcher);
    }
}

void queue_apply(struct live_job *live, const struct job_event *event)
{
    struct daemon *daemon = live->daemon;
    struct writer *writer = daemon->store.writer;
    struct job_actions actions = job_step(&live->job, event);

    if (actions.save)
        record(live, actions.note, event->now);
    if (actions.launch) {
        ledger_claim(&daemon->ledger, live->job.attempt.allocation, live->job.id);
        writer_then(writer, WRITER_UNTIL_DURABLE, launch, live);
    }
    if (actions.stop)
        writer_then(writer, WRITER_ONE_TRY, stop, live);
    if (actions.release)
        release_gpus(daemon, &live->job);
    if (actions.save && job_is_done(&live->job)) {
        writer_then(writer, WRITER_UNTIL_DURABLE, retire, live);
        queue_schedule_soon(daemon);
    }
    notify_watchers(live);
}

static struct sched_job needs_of(const struct job *job)
{
    const Spec *spec = job->spec;
    struct sched_job needs = {
        .id = job->id,
        .gpu_count = spec->gpus,
        .ports = spec->private_ports,
    };
    for (size_t i = 0; i < spec->n_gpu_ids; i++)
        needs.exact_gpus |= GPU_BIT(MIN(spec->gpu_ids[i], SCHED_GPUS_MAX - 1));
    return needs;
}

struct live_job *queue_add(struct daemon *daemon, struct job *job)
{
    struct live_job *live = xcalloc(1, sizeof *live);
    *live = (struct live_job){.job = *job, .sched = needs_of(job), .daemon = daemon};
    *job = (struct job){0};

    struct queue *queue = &daemon->queue;
    queue->jobs = xreallocarray(queue->jobs, roundup(queue->count + 1, 1024), sizeof(void *));
    queue->jobs[queue->count++] = live;
    queue->last_added_id = MAX(queue->last_added_id, live->job.id);
    return live;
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

static size_t shared_port_count(const struct live_job *live)
{
    const struct attempt *attempt = &live->job.attempt;
    bool private = attempt->live ? attempt->allocation->containment->private_ports
                                 : containment_has_private_ports(live->daemon);
    return private ? 0 : live->job.spec->n_private_ports;
}

void queue_schedule(struct daemon *daemon)
{
    struct queue *queue = &daemon->queue;
    uv_idle_stop(&queue->schedule_soon);

    AUTO_FREE struct sched_job **jobs = xcalloc(queue->count, sizeof(void *));
    size_t count = 0;
    for (size_t i = 0; i < queue->count; i++) {
        struct live_job *live = queue->jobs[i];
        live->sched.running = live->job.attempt.live;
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

static void on_schedule_soon(uv_idle_t *idle)
{
    queue_schedule(idle->data);
}

void queue_schedule_soon(struct daemon *daemon)
{
    uv_idle_start(&daemon->queue.schedule_soon, on_schedule_soon);
}

static int recover_job(void *daemon, struct job *job)
{
    queue_add(daemon, job);
    return 0;
}

int queue_recover(struct daemon *daemon, struct error *error)
{
    struct queue *queue = &daemon->queue;
    uv_idle_init(uv_default_loop(), &queue->schedule_soon);
    queue->schedule_soon.data = daemon;

    int r = store_last_id(&daemon->store, &queue->last_id, error);
    if (r == 0)
        r = store_each_open_job(&daemon->store, recover_job, daemon, error);
    if (r < 0)
        return error_say(error, r, "cannot load the queue: %s", error->message);
    /* With a database from a backup, a new job must not adopt a forgotten one's files. */
    uint64_t last_on_disk = runner_last_id(&daemon->runner);
    queue->last_added_id = queue->last_id = MAX(queue->last_id, last_on_disk);

    for (size_t i = 0; i < queue->count; i++) {
        struct live_job *live = queue->jobs[i];
        if (!live->job.attempt.live)
            continue;
        ledger_claim(&daemon->ledger, live->job.attempt.allocation, live->job.id);
        launch(live, NULL);
    }
    queue_schedule_soon(daemon);
    return 0;
}
