/* Finds stragglers and slow input among the ranks of one node. */
#include "common/diagnose/pace.h"

#include "common/base/units.h"
#include "common/diagnose/collectives.h"
#include "common/wire/wire.h"

#define WINDOW_LEAST (2.5 * SECOND)
#define WINDOW_STEPS 2
#define STREAK_WINDOWS 3
#define STREAK_LEAST (10 * SECOND)

#define INPUT_SHARE 0.25                   /* of a window's time */
#define INPUT_WAIT_LEAST (3 * MILLISECOND) /* for each batch */
#define LATE_SHARE 0.12                    /* of a window's time */
#define LATE_LEAST (3 * MILLISECOND)       /* for each step */
#define LATE_DOMINANCE 0.8                 /* of the lateness of all ranks */
#define LATE_STEPS 0.45                    /* two optimizers count each step twice */
#define NOTICEABLE 0.05                    /* of a step */

/* What one process did in a window. Doubles keep untrusted counters from overflowing. */
struct usage {
    int32_t rank;
    double steps, batches, loader_time, cpu_wait;
    double late;       /* how long after all other members it entered collectives */
    double late_count; /* how often that was noticeable */
};

struct window {
    struct usage *usages; /* in the order of the snapshot's processes */
    size_t count;
    int64_t since;
    double time;
    double steps;    /* of the process that made the fewest */
    double recorded; /* the part of `time` that the recorded collectives cover */
    bool exchanges;  /* a process has used send or receive */
};

void pace_free(struct pace *pace)
{
    arena_clear(&pace->arena);
    *pace = (struct pace){0};
}

static struct usage usage_between(const ProbeProcess *before, const ProbeProcess *after)
{
    struct usage usage = {
        .rank = after->rank,
        .batches = (double)after->batches - (double)before->batches,
        .loader_time = (double)after->loader_time - (double)before->loader_time,
        .cpu_wait = (double)after->cpu_wait - (double)before->cpu_wait,
    };
    usage.steps = after->steps ? (double)after->steps - (double)before->steps : usage.batches;
    return usage;
}

/* Returns false if the two snapshots are not of the same processes. */
static bool measure(struct arena *arena, const ProbeSnapshot *before, const ProbeSnapshot *after,
                    struct window *window)
{
    *window = (struct window){.since = before->taken_at,
                              .time = (double)after->taken_at - (double)before->taken_at};
    for (size_t i = 0; i < after->n_processes; i++) {
        const ProbeProcess *process = after->processes[i];
        size_t old = 0;
        while (old < before->n_processes && before->processes[old]->pid != process->pid)
            old++;
        if (old == before->n_processes)
            return false;
        struct usage usage = usage_between(before->processes[old], process);
        ARENA_PUSH(arena, window->usages, window->count, usage);
        window->exchanges |= process->exchanges;
        if (usage.steps > 0 && (window->steps == 0 || usage.steps < window->steps))
            window->steps = usage.steps;
    }
    return window->time >= 0 && before->n_breakpoints == 0 && after->n_breakpoints == 0;
}

/* Charges the member that entered a collective last with its delay after the last but one. */
static void charge_last(struct window *window, const struct group *group, uint64_t sequence)
{
    double latest = 0, previous = 0;
    struct usage *last = NULL;
    for (size_t i = 0; i < group->count; i++) {
        const ProbeCollective *call = collectives_at(group->members[i].view, sequence);
        if (!call || call->entered_at <= 0 || collectives_family(call) >= FAMILY_BROADCAST)
            return;
        double at = (double)call->entered_at;
        previous = MAX(previous, MIN(at, latest));
        if (at > latest) {
            latest = at;
            last = &window->usages[group->members[i].process];
        }
    }
    if (!last)
        return;
    last->late += latest - previous;
    last->late_count += latest - previous >= NOTICEABLE * window->time / window->steps;
}

static void measure_group(struct window *window, const struct group *group)
{
    const ProbeGroup *view = group->members[0].view;
    if (group->count < 2 || view->n_recent < 2)
        return;
    double end = (double)view->recent[view->n_recent - 1]->entered_at;
    for (size_t i = 1; i < view->n_recent; i++) {
        double age = end - (double)view->recent[i - 1]->entered_at;
        if (age > window->time)
            continue;
        window->recorded = MAX(window->recorded, age);
        charge_last(window, group, view->recent[i]->sequence);
    }
}

static void extend(struct pace_streak *streak, const struct pace_streak *window)
{
    if (window->windows == 0 || window->rank != streak->rank)
        *streak = (struct pace_streak){.rank = window->rank};
    if (window->windows == 0)
        return;
    streak->windows += window->windows;
    streak->since = streak->since ?: window->since;
    streak->steps += window->steps;
    streak->time += window->time;
    streak->lost += window->lost;
    streak->waits += window->waits;
    streak->waits_for_rank += window->waits_for_rank;
}

static struct pace_streak judge_input(const struct window *window)
{
    struct pace_streak found = {
        .rank = -1, .steps = window->steps, .time = window->time, .since = window->since};
    for (size_t i = 0; i < window->count; i++) {
        const struct usage *usage = &window->usages[i];
        if (usage->steps <= 0 || usage->loader_time < INPUT_SHARE * window->time ||
            usage->loader_time < INPUT_WAIT_LEAST * usage->batches)
            continue;
        found.rank = found.windows ? -1 : MAX(usage->rank, -1);
        found.windows = 1;
        found.lost = MAX(found.lost, MIN(usage->loader_time, window->time));
    }
    return found;
}

/* The share of the window in which `slow` waited for input or a CPU, beyond the others' mean. */
static double excused_share(const struct window *window, const struct usage *slow)
{
    double loader_time = 0, cpu_wait = 0, others = (double)window->count - 1;
    FOR_EACH(other, window->usages, window->count) {
        loader_time += (slow->loader_time - other->loader_time) / others;
        cpu_wait += (slow->cpu_wait - other->cpu_wait) / others;
    }
    return (MAX(loader_time, 0) + MAX(cpu_wait, 0)) / window->time;
}

/* The stages of a pipeline always reach their common collectives at different times. */
static struct pace_streak judge_straggler(const struct window *window)
{
    if (window->count < 2 || window->exchanges || window->recorded <= 0)
        return (struct pace_streak){0};
    const struct usage *slow = window->usages;
    double late = 0, waits = 0;
    for (size_t i = 0; i < window->count; i++) {
        late += window->usages[i].late;
        waits += window->usages[i].late_count;
        slow = window->usages[i].late > slow->late ? &window->usages[i] : slow;
    }
    double steps = window->steps * window->recorded / window->time;
    bool holds = slow->late >= LATE_DOMINANCE * late && slow->late >= LATE_LEAST * steps &&
                 slow->late_count >= LATE_STEPS * steps &&
                 slow->late / window->recorded - excused_share(window, slow) >= LATE_SHARE;
    return (struct pace_streak){slow->rank,       holds,        steps,
                                window->recorded, slow->late,   waits,
                                slow->late_count, window->since};
}

/* Which ranks wait for input may change from one window to the next. */
static void extend_input(struct pace_streak *streak, struct pace_streak window)
{
    if (streak->windows > 0 && window.rank != streak->rank)
        window.rank = streak->rank = -1;
    extend(streak, &window);
}

static Finding *new_finding(struct arena *arena, FindingKind kind, const struct pace_streak *streak,
                            const char *subject, const char *hint)
{
    double lost = MIN(streak->lost, streak->time);
    Finding *finding = wire_new(arena, &finding__descriptor);
    finding->kind = kind;
    finding->rank = streak->rank;
    finding->message =
        arena_printf(arena, "%s %.0f ms a step, which is %.0f%% of the time", subject,
                     lost / streak->steps / MILLISECOND, 100 * lost / streak->time);
    finding->hint = (char *)hint;
    return finding;
}

static Finding *describe_input(struct arena *arena, const struct pace_streak *streak)
{
    const char *subject =
        streak->rank < 0 ? "the job waits for its DataLoader"
                         : arena_printf(arena, "rank %d waits for its DataLoader", streak->rank);
    return new_finding(arena, FINDING_KIND__FINDING_INPUT_BOUND, streak, subject,
                       "raise the DataLoader's num_workers, and \"cpus\" to match; put the data on "
                       "a local disk; or preprocess it beforehand");
}

static Finding *describe_straggler(struct arena *arena, const struct pace_streak *streak)
{
    const char *subject =
        arena_printf(arena, "rank %d is last in %.0f of %.0f collectives; the others wait",
                     streak->rank, streak->waits_for_rank, streak->waits);
    return new_finding(arena, FINDING_KIND__FINDING_STRAGGLER, streak, subject,
                       "look for work that only this rank does, such as logging, for longer "
                       "samples in its share of the data, and at its GPU's clock and temperature");
}

static void judge(struct pace *pace, struct window *window, const ProbeSnapshot *snapshot,
                  bool gpus_busy)
{
    AUTO_ARENA struct arena arena = {0};
    struct groups groups = collectives_groups(&arena, snapshot->processes, snapshot->n_processes);
    for (size_t i = 0; i < groups.count; i++)
        measure_group(window, &groups.items[i]);
    extend_input(&pace->input, gpus_busy ? (struct pace_streak){0} : judge_input(window));
    struct pace_streak straggler = judge_straggler(window);
    extend(&pace->straggler, &straggler);
}

static bool has_lasted(const struct pace_streak *streak, const ProbeSnapshot *snapshot)
{
    return streak->windows >= STREAK_WINDOWS &&
           (double)snapshot->taken_at - (double)streak->since >= STREAK_LEAST;
}

Finding *pace_add(struct pace *pace, struct arena *arena, const ProbeSnapshot *snapshot,
                  bool gpus_busy)
{
    AUTO_ARENA struct arena scratch = {0};
    struct window window;
    if (!pace->window_start || !measure(&scratch, pace->window_start, snapshot, &window))
        pace_free(pace);
    else if (window.time < WINDOW_LEAST || window.steps < WINDOW_STEPS)
        return NULL;
    else
        judge(pace, &window, snapshot, gpus_busy);
    arena_clear(&pace->arena);
    pace->window_start = wire_copy(&pace->arena, snapshot);

    if (has_lasted(&pace->input, snapshot))
        return describe_input(arena, &pace->input);
    return has_lasted(&pace->straggler, snapshot) ? describe_straggler(arena, &pace->straggler)
                                                  : NULL;
}
