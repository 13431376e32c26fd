/* What each box has, as it last said. */
#include "daemon/cluster/census.h"

#include "daemon/cluster/peers.h"
#include "daemon/cluster/survey.h"
#include "daemon/daemon.h"
#include "daemon/loop.h"

#define WATCHED_INTERVAL SECOND
#define IDLE_INTERVAL (30 * SECOND)

LIST_HEAD(watchers, watcher);

struct census {
    struct daemon *daemon;
    uv_timer_t timer;
    bool asking;
    struct watchers for_this_round;
    struct watchers for_next_round;
    bool has_newcomer; /* who waits for a round to begin */
    struct arena arena;
    BoxReply **replies;
    size_t count;
};

GpuList *census_describe_gpus(const struct daemon *daemon, struct arena *arena)
{
    GpuList *list = wire_new(arena, &gpu_list__descriptor);
    list->node = (char *)daemon->config.node_name;
    list->problem = (char *)(ledger_problem(&daemon->ledger) ?: "");
    if (daemon->config.slurm)
        list->problem = "Slurm hands out the GPUs; \"sinfo -o '%N %G %T'\" lists them";
    for (size_t i = 0; i < ledger_count(&daemon->ledger); i++) {
        GpuInfo *gpu = ledger_describe(&daemon->ledger, i, arena);
        const struct live_job *live = queue_find(&daemon->queue, gpu->job_id);
        if (live) {
            gpu->job_name = live->job.spec->name;
            gpu->user = (char *)live->job.user;
        }
        const PartRecord *part = live ? live->job.standing->part : NULL;
        if (part) {
            gpu->job_id = part->key->job;
            gpu->job_node = part->key->owner;
        }
        if (live && job_has_ended(&live->job))
            gpu->note = "the job has ended, but some of its processes cannot be killed";
        ARENA_PUSH(arena, list->gpus, list->n_gpus, gpu);
    }
    return list;
}

NodeInfo *census_describe_self(const struct daemon *daemon, struct arena *arena)
{
    NodeInfo *info = wire_new(arena, &node_info__descriptor);
    info->name = (char *)daemon->config.node_name;
    info->version = DTRAIN_VERSION;
    info->gpus = census_describe_gpus(daemon, arena);
    for (size_t i = 0; i < info->gpus->n_gpus; i++)
        info->free_gpus += info->gpus->gpus[i]->state == GPU_STATE__FREE;
    for (size_t i = 0; i < daemon->queue.count; i++) {
        const struct live_job *live = daemon->queue.jobs[i];
        if (live->sched.delegated)
            continue;
        info->running += job_holds_gpus(&live->job);
        info->queued += live->job.state == JOB_STATE__QUEUED;
    }
    const struct drain *drain = ledger_find_drain(&daemon->ledger, LEDGER_WHOLE_BOX);
    if (drain)
        info->drained = drain->reason;
    return info;
}

static const BoxReply *find_reply(const struct census *census, const char *address)
{
    for (size_t i = 0; i < census->count; i++)
        if (streq(census->replies[i]->address, address))
            return census->replies[i];
    return NULL;
}

static struct box_view view_of(const struct census *census, const struct peer *peer,
                               struct arena *arena)
{
    const BoxReply *reply = find_reply(census, peer->address);
    struct box_view view = {.name = peer->name ?: peer->address};
    view.info = reply && reply->nodes && reply->nodes->gpus ? reply->nodes : NULL;
    view.answers = view.info && is_empty(reply->problem);
    if (reply && !is_empty(reply->problem))
        view.problem = reply->problem;
    else if (!view.answers)
        view.problem = arena_printf(arena, "%s has not answered yet", view.name);
    return view;
}

struct box_views census_views(struct daemon *daemon, struct arena *arena)
{
    size_t count = peers_count(daemon);
    struct box_view *boxes = arena_alloc(arena, count, sizeof *boxes);
    boxes[0] = (struct box_view){
        .name = daemon->config.node_name,
        .is_self = true,
        .answers = true,
        .info = census_describe_self(daemon, arena),
    };
    for (size_t i = 1; i < count; i++)
        boxes[i] = view_of(daemon->census, peers_at(daemon, i), arena);
    return (struct box_views){boxes, count};
}

/* Returns the watcher that it moved, or NULL if there was none. */
static struct watcher *move_one(struct watchers *from, struct watchers *to)
{
    struct watcher *watcher = LIST_FIRST(from);
    if (watcher) {
        LIST_REMOVE(watcher, link);
        LIST_INSERT_HEAD(to, watcher, link);
    }
    return watcher;
}

static void begin_round(uv_timer_t *timer);

static void end_round(struct census *census)
{
    struct watcher *watcher;
    while ((watcher = move_one(&census->for_this_round, &census->for_next_round)))
        watcher->on_change(watcher);
    census->asking = false;
    int64_t interval = LIST_EMPTY(&census->for_next_round) ? IDLE_INTERVAL : WATCHED_INTERVAL;
    loop_timer_start(&census->timer, begin_round, census->has_newcomer ? 0 : interval);
}

static void on_surveyed(void *context, BoxReply **replies, size_t count, struct arena *arena)
{
    struct census *census = context;
    /* What a silent box has is still worth knowing: a job may wait for it. */
    for (size_t i = 0; i < count; i++) {
        const BoxReply *old = find_reply(census, replies[i]->address);
        if (!replies[i]->nodes && old && old->nodes)
            replies[i]->nodes = wire_copy(arena, old->nodes);
    }
    arena_clear(&census->arena);
    arena_adopt(&census->arena, arena);
    census->replies = replies;
    census->count = count;
    end_round(census);
}

static void begin_round(uv_timer_t *timer)
{
    struct census *census = timer->data;
    census->asking = true;
    census->has_newcomer = false;
    while (move_one(&census->for_next_round, &census->for_this_round))
        continue;

    NodesRequest nodes = NODES_REQUEST__INIT;
    Request request = REQUEST__INIT;
    request.body_case = REQUEST__BODY_NODES;
    request.nodes = &nodes;
    if (peers_count(census->daemon) > 1)
        survey_start(census->daemon, NULL, &request, on_surveyed, census);
    else
        end_round(census);
}

void census_start(struct daemon *daemon)
{
    struct census *census = daemon->census = xcalloc(1, sizeof *census);
    census->daemon = daemon;
    loop_timer_init(&census->timer, census);
    loop_timer_start(&census->timer, begin_round, 0);
}

void census_watch(struct daemon *daemon, struct watcher *watcher)
{
    struct census *census = daemon->census;
    LIST_INSERT_HEAD(&census->for_next_round, watcher, link);
    census->has_newcomer = true;
    if (!census->asking)
        loop_timer_start(&census->timer, begin_round, 0);
}

void census_unwatch(struct watcher *watcher)
{
    LIST_REMOVE(watcher, link);
}
