/* A make-believe box: real tenancies, in front of a queue and shims that are a few lines each. */
#include "tests/sim/gang_world.h"

#define PART_FOREACH(part, box)                                                              \
    for (struct sim_part * (part) = (box)->parts; (part) < (box)->parts + (box)->part_count; \
         (part)++)

int64_t sim_box_clock(const struct sim_world *world, const struct sim_box *box)
{
    return box->clock_offset + (int64_t)((double)world->now * box->clock_rate);
}

static bool has_shim(const struct sim_part *part)
{
    return part->phase >= PART_PHASE__PREPARING && part->phase < PART_PHASE__GONE;
}

unsigned sim_box_load(const struct sim_box *box)
{
    unsigned load = 0;
    PART_FOREACH(part, box) {
        load += has_shim(part) || part->phase == PART_PHASE__IN_LINE;
    }
    return load;
}

static void stop(struct sim_world *world, struct sim_part *part, StopCause cause, int64_t takes)
{
    if (part->phase == PART_PHASE__ABSENT || part->phase == PART_PHASE__GONE)
        return;
    part->trouble = part->trouble ?: cause;
    part->ends_at = MIN(part->ends_at ?: INT64_MAX, world->now + takes);
    if (part->phase == PART_PHASE__IN_LINE)
        part->phase = PART_PHASE__GONE;
}

void sim_box_crash(struct sim_world *world, struct sim_box *box, bool loses_power)
{
    box->life = 0;
    box->back_at = world->now + dice_between(&world->dice, 0, 2 * LEASE);
    if (loses_power)
        box->clock_offset -= sim_box_clock(world, box);
    PART_FOREACH(part, box) {
        part->has_tenancy = false;
        if (part->phase == PART_PHASE__ARRIVING)
            *part = (struct sim_part){
                .key = part->key, .phase = PART_PHASE__ABSENT, .was_stopped = part->was_stopped};
        if (loses_power && has_shim(part)) {
            part->phase = PART_PHASE__GONE;
            part->trouble = STOP_CAUSE__SHUTDOWN;
        }
    }
}

static void start_daemon(struct sim_world *world, struct sim_box *box)
{
    box->life = ++world->last_number;
    PART_FOREACH(part, box) {
        part->has_tenancy = part->phase != PART_PHASE__ABSENT;
        part->tenancy = tenancy_recover(LEASE, sim_box_clock(world, box));
    }
}

static void start_ranks(struct sim_world *world, struct sim_part *part)
{
    sim_require(world, part->key.attempt == world->jobs[part->key.job].attempt,
                "a part started after its attempt had ended");
    for (struct sim_box *box = world->boxes; box < world->boxes + BOX_COUNT; box++) {
        PART_FOREACH(other, box) {
            bool is_twin = other->key.job == part->key.job && other->node_rank == part->node_rank &&
                           other->key.attempt == part->key.attempt;
            sim_require(world, !is_twin || !other->has_run, "a node of an attempt ran twice");
            bool is_rival =
                other->key.job == part->key.job && other->key.attempt != part->key.attempt;
            sim_require(world, !is_rival || other->phase != PART_PHASE__UNDER_WAY,
                        "two attempts were alive at once");
        }
    }
    part->phase = PART_PHASE__UNDER_WAY;
    part->has_run = true;
    part->ends_at =
        world->now + dice_between(&world->dice, SECOND, world->is_calm ? LEASE : 4 * LEASE);
}

static struct sim_part *open_part(struct sim_world *world, struct sim_box *box, struct sim_key key)
{
    struct sim_part *found = NULL;
    PART_FOREACH(part, box) {
        found = memcmp(&part->key, &key, sizeof key) == 0 ? part : found;
    }
    if (!found) {
        struct sim_part fresh = {.key = key, .phase = PART_PHASE__ABSENT};
        ARENA_PUSH(&world->arena, box->parts, box->part_count, fresh);
        found = &box->parts[box->part_count - 1];
    }
    if (!found->has_tenancy)
        found->tenancy = (struct tenancy){0};
    found->has_tenancy = true;
    return found;
}

static void obey(struct sim_world *world, struct sim_part *part, struct tenancy_actions actions)
{
    if (actions.create) {
        sim_require(world, !part->was_stopped, "a part was made after its stop");
        part->phase = PART_PHASE__ARRIVING;
    }
    part->lease_until = MAX(part->lease_until, actions.renew_until);
    if (actions.go && part->phase == PART_PHASE__PREPARED && !part->trouble)
        start_ranks(world, part);
    if (actions.stop)
        stop(world, part, actions.stop, dice_between(&world->dice, 0, LEASE / 2));
}

void sim_box_receive(struct sim_world *world, const struct sim_message *message)
{
    struct sim_box *box = &world->boxes[message->box];
    struct sim_part *part = open_part(world, box, message->key);
    struct sim_message reply = *message;
    if (message->orders.create)
        part->node_rank = message->node_rank;
    PartRequest request = PART_REQUEST__INIT;
    request.lease = LEASE;
    request.stamp = &reply.stamp;
    request.create = message->orders.create ? &(PartOrder)PART_ORDER__INIT : NULL;
    request.go = message->orders.go ? &(Go)GO__INIT : NULL;
    request.stop = message->orders.stop;
    request.forget = message->forget;

    Stamp now = {.life = box->life, .at = sim_box_clock(world, box)};
    world->trial->late_creates += request.create && part->was_stopped;
    obey(world, part, tenancy_hear(&part->tenancy, &request, &now));
    /* Any other stop may come from a daemon whose successor knows nothing of it. */
    part->was_stopped |= message->forget;

    reply.is_reply = true;
    reply.news = (struct gang_news){.stamp = now, .phase = part->phase, .trouble = part->trouble};
    if (part->phase == PART_PHASE__ABSENT && part->tenancy.taken)
        reply.news = (struct gang_news){now, PART_PHASE__GONE, .trouble = STOP_CAUSE__LEASE_ENDED};
    if (reply.call)
        sim_send(world, reply);
}

static void run_shim(struct sim_world *world, struct sim_part *part, int64_t clock)
{
    static const StopCause mishaps[] = {STOP_CAUSE__RANK_FAILED, STOP_CAUSE__PREEMPTED};
    if (clock >= part->lease_until)
        stop(world, part, STOP_CAUSE__LEASE_ENDED, dice_between(&world->dice, 0, TICK));
    if (!world->is_calm && dice_chance(&world->dice, 0.01))
        stop(world, part, mishaps[dice_between(&world->dice, 0, 1)], TICK);
    if (part->ends_at && world->now >= part->ends_at)
        part->phase = PART_PHASE__GONE;
    else if (part->phase == PART_PHASE__PREPARING && dice_chance(&world->dice, 0.7))
        part->phase = PART_PHASE__PREPARED;
}

static void do_chores(struct sim_world *world, struct sim_part *part, int64_t clock)
{
    int64_t next;
    enum tenancy_chore chore = tenancy_chore(&part->tenancy, part->phase, clock, &next);
    if (chore == TENANCY_EXPIRE) {
        stop(world, part, STOP_CAUSE__LEASE_ENDED, 0);
    } else if (chore == TENANCY_REMOVE) {
        part->phase = PART_PHASE__ABSENT;
        part->trouble = STOP_CAUSE__NOT_STOPPED;
        part->ends_at = 0;
    } else if (chore == TENANCY_DROP) {
        part->has_tenancy = false;
    } else if (part->phase == PART_PHASE__ARRIVING) {
        part->phase = part->trouble ? PART_PHASE__GONE : PART_PHASE__IN_LINE;
    }
}

void sim_box_tick(struct sim_world *world, struct sim_box *box)
{
    if (!box->life && world->now >= box->back_at)
        start_daemon(world, box);
    int64_t clock = sim_box_clock(world, box);
    struct sim_part *first_in_line = NULL;
    bool is_busy = false;
    PART_FOREACH(part, box) {
        if (has_shim(part))
            run_shim(world, part, clock);
        else if (part->has_tenancy)
            do_chores(world, part, clock);
        is_busy |= has_shim(part);
        if (part->phase == PART_PHASE__IN_LINE && !first_in_line)
            first_in_line = part;
    }
    if (box->life && first_in_line && !is_busy) {
        first_in_line->phase = PART_PHASE__PREPARING;
        first_in_line->lease_until = first_in_line->tenancy.lease_until;
    }
}
