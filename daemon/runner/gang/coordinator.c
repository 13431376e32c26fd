/* Coordinates one attempt: connects protocol.h to the event loop, the store and the other nodes. */
#include "daemon/runner/gang/coordinator.h"

#include <sys/stat.h>

#include "common/base/text.h"
#include "common/spec/spec.h"
#include "daemon/base/lane.h"
#include "daemon/runner/gang/offers.h"
#include "daemon/runner/log_import.h"

#define OFFERS_INTERVAL SECOND
#define DEFERRAL_PAUSE (3 * SECOND)

static void emit(struct coordinator *coordinator, enum job_event_type type, int64_t ended_at)
{
    AUTO_ARENA struct arena arena = {0};
    const Report *report = summary_report(coordinator, ended_at, &arena);
    coordinator->report_changed = false;
    coordinator->on_event(coordinator->context,
                          &(struct job_event){.type = type, .now = clock_wall(), .report = report});
}

static void on_recorded(void *context, const struct error *failure)
{
    struct coordinator *coordinator = context;
    coordinator->gang.recorded = coordinator->committing;
    coordinator->committing = 0;
    coordinator_wake(coordinator);
}

static bool has_new_nodes(const struct gang *gang, const GangPlan *old)
{
    for (uint32_t i = 0; i < gang->count; i++)
        if (!old || i >= old->n_members || !streq(old->members[i]->node, gang->members[i].node))
            return true;
    return false;
}

static void record(struct coordinator *coordinator)
{
    const struct gang *gang = &coordinator->gang;
    AUTO_BUFFER struct buffer note = {0};
    for (uint32_t i = 0; i < gang->count; i++)
        buffer_printf(&note, "%s%s", i ? ", " : "asking ", gang->members[i].node);
    AUTO_ARENA struct arena arena = {0};
    struct job_event event = {
        .type = JOB_PLANNED,
        .now = clock_wall(),
        .plan = gang_plan(gang, &arena),
        .text = has_new_nodes(gang, coordinator->job->recovery->gang) ? note.data : NULL,
    };
    coordinator->on_event(coordinator->context, &event);
    coordinator->committing = gang->version;
    writer_then(coordinator->runner->queue->store->writer, WRITER_UNTIL_DURABLE, on_recorded,
                coordinator);
}

static void release_parts(struct coordinator *coordinator)
{
    struct gang *gang = &coordinator->gang;
    for (size_t i = 0; i < gang->released_count; i++)
        part_poll_release(coordinator, &gang->released[i]);
    gang->released_count = 0;
}

static void on_offers(void *context, const struct offers_result *result)
{
    struct coordinator *coordinator = context;
    struct gang *gang = &coordinator->gang;
    coordinator->offers = NULL;
    coordinator->offers_at = clock_steady() + OFFERS_INTERVAL;
    node_select_assign(gang, result->offers, result->count, clock_steady());
    if (gang->count == 0 && !gang->stop) {
        replace_string(&coordinator->shortage, result->shortage);
        coordinator->unsatisfiable = result->unsatisfiable;
        coordinator->report_changed = true;
    }
    if (coordinator->unsatisfiable)
        gang_stop(gang, STOP_CAUSE__RANK_FAILED);
    coordinator_wake(coordinator);
}

void coordinator_defer(struct coordinator *coordinator, const char *node, const char *why)
{
    AUTO_FREE char *shown = text_printable(why ?: "");
    free(coordinator->shortage);
    coordinator->shortage = xasprintf("%s: %s", node, shown);
    offers_cancel(take_pointer(&coordinator->offers));
    coordinator->offers_at = clock_steady() + DEFERRAL_PAUSE;
}

/* Requests offers if they are due. Returns the time of the next call. */
static int64_t look_for_nodes(struct coordinator *coordinator, int64_t now)
{
    if (coordinator->offers || !node_select_is_open(&coordinator->gang))
        return INT64_MAX;
    if (now < coordinator->offers_at)
        return coordinator->offers_at;
    coordinator->offers = offers_start(coordinator->runner, coordinator->user,
                                       coordinator->job->spec, on_offers, coordinator);
    return INT64_MAX;
}

/* Parts are released only after the commit, because a restarted daemon would need their reports. */
static void on_end_recorded(void *context, const struct error *failure)
{
    struct coordinator *coordinator = context;
    release_parts(coordinator);
    for (uint32_t i = 0; i < coordinator->gang.count; i++)
        part_poll_release(coordinator, &coordinator->gang.members[i]);
    gang_clear(&coordinator->gang);
    arena_clear(&coordinator->arena);
    loop_close_and_free(&coordinator->timer);
}

static void finish(struct coordinator *coordinator)
{
    uv_timer_stop(&coordinator->timer);
    offers_cancel(coordinator->offers);
    log_import_free(coordinator->log_import);
    emit(coordinator, JOB_FINISHED, clock_wall());
    for (uint32_t i = 0; i < coordinator->gang.nodes; i++)
        part_poll_clear(&coordinator->polls[i]);
    free(coordinator->shortage);
    coordinator->after_end(coordinator->context, on_end_recorded, coordinator);
}

static bool is_finished(const struct coordinator *coordinator)
{
    for (uint32_t i = 0; i < coordinator->gang.nodes; i++)
        if (!part_poll_is_done(&coordinator->polls[i]))
            return false;
    return gang_is_over(&coordinator->gang) && !coordinator->committing &&
           !coordinator->opening_log;
}

static void note_start(struct coordinator *coordinator)
{
    for (uint32_t i = 0; !coordinator->started_at && i < coordinator->gang.count; i++) {
        const PartReply *reply = coordinator->polls[i].reply;
        if (reply && reply->report && reply->report->n_ranks)
            coordinator->started_at = clock_wall();
    }
}

/* A part whose lease expires sends no reply, so the parts that are gone are counted here. */
static void count_gone_parts(struct coordinator *coordinator)
{
    uint32_t gone = 0;
    for (uint32_t i = 0; i < coordinator->gang.count; i++)
        gone += coordinator->gang.members[i].phase == PART_PHASE__GONE;
    coordinator->report_changed |= gone != coordinator->gone;
    coordinator->gone = gone;
}

static void step(uv_timer_t *timer)
{
    struct coordinator *coordinator = timer->data;
    struct gang *gang = &coordinator->gang;
    int64_t now = clock_steady();
    StopCause stop = gang->stop;
    gang_stop(gang, summary_stop_due(coordinator));
    int64_t next = gang_advance(gang, now);
    for (uint32_t i = 0; i < gang->nodes; i++)
        part_poll_follow_member(&coordinator->polls[i]);
    note_start(coordinator);
    count_gone_parts(coordinator);
    /* This precedes all requests, so that the job knows the run_dir that node 0 has created. */
    if (coordinator->report_changed || gang->stop != stop)
        emit(coordinator, JOB_REPORTED, 0);

    if (gang->recorded == gang->version)
        release_parts(coordinator);
    else if (!coordinator->committing)
        record(coordinator);
    for (uint32_t i = 0; i < gang->nodes; i++) {
        int64_t due = part_poll_advance(&coordinator->polls[i], now);
        next = MIN(next, due);
    }
    int64_t due = look_for_nodes(coordinator, now);
    next = MIN(next, due);
    if (is_finished(coordinator))
        finish(coordinator);
    else if (next != INT64_MAX)
        loop_timer_start(timer, step, next - now);
}

void coordinator_wake(struct coordinator *coordinator)
{
    loop_timer_start(&coordinator->timer, step, 0);
}

static void open_log(void *context)
{
    struct coordinator *coordinator = context;
    mkdir(coordinator->job_path, 0700);
    coordinator->log_result = log_import_append(coordinator->log_import, NULL);
}

static void on_log_opened(void *context)
{
    struct coordinator *coordinator = context;
    coordinator->opening_log = false;
    coordinator->log_is_open = coordinator->log_result == 0;
    if (!coordinator->log_is_open) {
        AUTO_FREE char *text =
            xasprintf("its log cannot be kept: %s", strerror(-coordinator->log_result));
        coordinator->on_event(
            coordinator->context,
            &(struct job_event){.type = JOB_WARNED, .now = clock_wall(), .text = text});
    }
    coordinator_wake(coordinator);
}

static void start_log(struct coordinator *coordinator, const Launch *launch)
{
    AUTO_FREE char *path = job_dirs_path(coordinator->runner->queue->job_dirs, launch->job_id);
    coordinator->job_path = arena_strdup(&coordinator->arena, path);
    coordinator->log_import =
        log_import_new(path, launch->attempt, coordinator->gang.nodes, launch->log_limit);
    coordinator->opening_log = true;
    lane_run(LANE_LOGS, open_log, on_log_opened, coordinator);
}

static void stop(struct run *run, StopCause cause)
{
    struct coordinator *coordinator = CONTAINER_OF(run, struct coordinator, run);
    gang_stop(&coordinator->gang, cause);
    coordinator_wake(coordinator);
}

static void set_time_limit(struct run *run, int64_t time_limit)
{
    struct coordinator *coordinator = CONTAINER_OF(run, struct coordinator, run);
    coordinator->time_limit = time_limit;
    coordinator_wake(coordinator);
}

static void send_signal(struct run *run, int signal)
{
    struct coordinator *coordinator = CONTAINER_OF(run, struct coordinator, run);
    FOR_EACH(poll, coordinator->polls, coordinator->gang.count) {
        poll->signals |= UINT64_C(1) << (signal - 1);
        poll->signals_serial = MAX(clock_wall(), poll->signals_serial + 1);
    }
    coordinator_wake(coordinator);
}

static const struct run_ops run_ops = {stop, set_time_limit, send_signal};

struct run *coordinator_ensure_started(struct runner *runner, const struct run_order *order)
{
    const Launch *launch = order->launch;
    struct coordinator *coordinator = xcalloc(1, sizeof *coordinator);
    *coordinator = (struct coordinator){
        .run.ops = &run_ops,
        .runner = GANG_RUNNER_OF(runner),
        .job = order->job,
        .key = PART_KEY__INIT,
        .on_event = order->on_event,
        .after_end = order->after_end,
        .context = order->context,
        .time_limit = launch->spec->time_limit ?: -1,
    };
    coordinator->user = arena_strdup(&coordinator->arena, order->job->user);
    coordinator->key.owner = arena_strdup(&coordinator->arena, launch->node);
    coordinator->key.job = launch->job_id;
    coordinator->key.attempt = launch->attempt;
    coordinator->key.token = arena_strdup(&coordinator->arena, launch->token);

    const Recovery *recovery = coordinator->job->recovery;
    uint32_t nodes = spec_node_count(launch->spec);
    coordinator->started_at = recovery->running_since;
    int64_t lease = MIN(MAX(coordinator->runner->queue->config->lease, SECOND), DAY);
    gang_init(&coordinator->gang, nodes, lease, recovery->gang, clock_steady());
    coordinator->gang.saves_on_stop = launch->spec->resume_auto;
    gang_stop(&coordinator->gang, order->job->stop_cause);
    coordinator->polls = arena_alloc(&coordinator->arena, nodes, sizeof *coordinator->polls);
    for (uint32_t i = 0; i < nodes; i++)
        coordinator->polls[i] = (struct part_poll){.coordinator = coordinator, .index = i};

    loop_timer_init(&coordinator->timer, coordinator);
    start_log(coordinator, launch);
    coordinator_wake(coordinator);
    return &coordinator->run;
}
