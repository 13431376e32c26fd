/* Times how long the probe's counters have stood still. */
#include "helpers/shim/hang/rank_clocks.h"

#include "common/base/text.h"
#include "common/diagnose/standstill.h"
#include "common/wire/wire.h"

#define OWN_READS_A_SECOND (16.0 * KIB) /* more than a loop that polls a small file reads */
#define BULK_A_SECOND (256.0 * KIB)     /* more than an experiment tracker moves */
#define BUSY_SHARE 0.1
#define CPU_TICKS (20 * MILLISECOND)

/* Packed sizes, for all processes of a node. Beyond them, the job is watched only from outside. */
#define KEPT_SIZE_MAX (4 * MIB)
#define STANDSTILL_SIZE_MAX (512 * KIB) /* a coordinator judges it on the daemon's loop */

/* The first four are of the main thread alone. The last two include descendants. */
struct counters {
    double run_time, read, written, wakes;
    double traffic, cpu_time;
};

struct rank_clock {
    ProbeProcess *process;
    uint64_t collectives;
    bool measured;        /* `counters` were read at the latest snapshot */
    bool has_other_stack; /* its frames are not the probe's */
    struct counters counters;
    int64_t active_at;
    const char *posture;
};

/* The fields of schedstat are the time on a CPU and the time in the run queue, in nanoseconds. */
static int64_t read_schedstat(pid_t pid, int field)
{
    AUTO_BUFFER struct buffer text = {0};
    process_read_file(pid, "schedstat", &text);
    char *rest;
    uint64_t first = strtoull(buffer_text(&text), &rest, 10);
    return (int64_t)((field == 0 ? first : strtoull(rest, NULL, 10)) / 1000);
}

int64_t rank_clocks_cpu_wait(pid_t pid)
{
    return read_schedstat(pid, 1);
}

static const struct member *find_member(const struct sample *sample, pid_t pid)
{
    for (size_t i = 0; i < sample->count; i++)
        if (sample->members[i].process.pid == pid)
            return &sample->members[i];
    return NULL;
}

static void add_tree(struct counters *counters, const struct sample *sample,
                     const struct member *top)
{
    counters->traffic += (double)top->traffic;
    counters->cpu_time += (double)top->process.cpu_time;
    for (const struct member *member = top + 1; member < sample->members + sample->count; member++)
        if (member->process.parent == top->process.pid)
            add_tree(counters, sample, member);
}

static struct counters read_counters(const struct sample *sample, const struct member *member)
{
    pid_t pid = member->process.pid;
    AUTO_FREE char *name = xasprintf("task/%d/io", pid);
    AUTO_BUFFER struct buffer io = {0};
    process_read_file(pid, name, &io);
    const char *text = buffer_text(&io);
    struct counters counters = {
        .run_time = (double)read_schedstat(pid, 0),
        .read =
            (double)process_figure(text, "rchar:") + (double)process_figure(text, "read_bytes:"),
        .written =
            (double)process_figure(text, "wchar:") + (double)process_figure(text, "\nwrite_bytes:"),
        .wakes = (double)member->wakes,
    };
    add_tree(&counters, sample, member);
    return counters;
}

/* Other threads and processes count only in bulk, or while the main thread waits for a child. */
static bool moves_data(const struct counters *before, const struct counters *after,
                       const struct member *member, double seconds)
{
    double allowance = streq(member->wait, "do_wait") ? 0 : BULK_A_SECOND * seconds;
    return after->written > before->written ||
           after->read - before->read > OWN_READS_A_SECOND * seconds ||
           after->traffic - before->traffic > allowance;
}

static const char *posture_of(const struct counters *before, const struct counters *after,
                              const struct member *member, double elapsed)
{
    char state = member->process.state;
    if (state == 'T' || state == 't')
        return "stopped by a signal or a debugger";
    if (state == 'D')
        return "stuck in the kernel";
    if (after->run_time - before->run_time > BUSY_SHARE * elapsed)
        return "busy";
    if (after->wakes > before->wakes)
        return "polling";
    return state == 'R' ? "busy" : strstr(member->wait, "nanosleep") ? "asleep" : "blocked";
}

/* Doubt counts as activity: a process that cannot be found, or has no earlier counters. */
static void measure(struct rank_clock *clock, const struct sample *sample, int64_t elapsed)
{
    const struct member *member = find_member(sample, (pid_t)clock->process->pid);
    if (!member) {
        clock->active_at = sample->at;
        return;
    }
    struct counters after = read_counters(sample, member);
    struct counters before = clock->measured ? clock->counters : after;
    bool moves = moves_data(&before, &after, member, (double)elapsed / SECOND);
    bool busy = member->process.state == 'R' ||
                after.cpu_time - before.cpu_time > BUSY_SHARE * (double)elapsed + CPU_TICKS;
    if (!clock->measured || moves || (busy && clock->process->rank == 0))
        clock->active_at = sample->at;
    clock->posture =
        moves ? "printing or moving data" : posture_of(&before, &after, member, (double)elapsed);
    clock->counters = after;
    clock->measured = true;
}

static const struct rank_clock *find_clock(const struct rank_clocks *clocks, uint32_t pid)
{
    for (size_t i = 0; i < clocks->count; i++)
        if (clocks->ranks[i].process->pid == pid)
            return &clocks->ranks[i];
    return NULL;
}

/* A process that has not answered keeps its sequence numbers and stack, but is not waiting. */
static struct rank_clock follow(struct arena *arena, const struct rank_clock *old,
                                const ProbeProcess *process)
{
    struct rank_clock clock = old ? *old : (struct rank_clock){.posture = "standing"};
    ProbeProcess *copy = clock.process = wire_copy(arena, process);
    if (old && (process->silent || process->n_groups == 0)) {
        const ProbeProcess *earlier = wire_copy(arena, old->process);
        copy->groups = earlier->groups;
        copy->n_groups = earlier->n_groups;
        if (process->silent && process->n_frames == 0 && old->has_other_stack) {
            copy->frames = earlier->frames;
            copy->n_frames = earlier->n_frames;
        }
        for (size_t i = 0; i < copy->n_groups; i++)
            copy->groups[i]->n_recent = 0;
    }
    clock.has_other_stack &= process->silent;
    clock.collectives = 0;
    for (size_t i = 0; i < copy->n_groups; i++)
        clock.collectives += copy->groups[i]->sequence;
    return clock;
}

static bool has_moved(const struct rank_clock *old, const struct rank_clock *new)
{
    return !old || old->collectives != new->collectives ||
           old->process->steps != new->process->steps ||
           old->process->batches != new->process->batches;
}

static bool has_rank(const struct rank_clocks *clocks, int64_t rank)
{
    for (size_t i = 0; i < clocks->count; i++)
        if (clocks->ranks[i].process->rank == rank)
            return true;
    return false;
}

/* A spawned rank may fall silent before it has said its rank. It is then the one that is missing.
 */
static void infer_silent_rank(struct rank_clocks *clocks)
{
    ProbeProcess *unknown = NULL;
    const ProbeGroup *largest = NULL;
    for (size_t i = 0; i < clocks->count; i++) {
        ProbeProcess *process = clocks->ranks[i].process;
        if (process->silent && process->rank < 0 && unknown)
            return;
        if (process->silent && process->rank < 0)
            unknown = process;
        for (size_t j = 0; j < process->n_groups; j++)
            if (!largest || process->groups[j]->n_members > largest->n_members)
                largest = process->groups[j];
    }
    size_t missing = 0;
    uint32_t rank = 0;
    for (size_t i = 0; unknown && largest && i < largest->n_members && missing < 2; i++) {
        if (!has_rank(clocks, largest->members[i])) {
            rank = largest->members[i];
            missing++;
        }
    }
    if (missing == 1)
        unknown->rank = (int32_t)rank;
}

void rank_clocks_add(struct rank_clocks *clocks, const ProbeSnapshot *snapshot,
                     const struct sample_signs *signs, int64_t now)
{
    struct rank_clocks next = {
        .moved_at = clocks->moved_at, .seen_at = now, .moves = clocks->moves};
    next.has_frames = snapshot->has_frames;
    next.at_breakpoint = snapshot->n_breakpoints > 0;
    bool moved = false;
    size_t size = 0;
    for (size_t i = 0; i < snapshot->n_processes && size <= KEPT_SIZE_MAX; i++) {
        const struct rank_clock *old = find_clock(clocks, snapshot->processes[i]->pid);
        struct rank_clock clock = follow(&next.arena, old, snapshot->processes[i]);
        moved |= has_moved(old, &clock);
        size += probe_process__get_packed_size(clock.process);
        ARENA_PUSH(&next.arena, next.ranks, next.count, clock);
    }
    if (size > KEPT_SIZE_MAX)
        next.count = 0;
    infer_silent_rank(&next);
    next.moves += moved;
    if (moved || next.count == 0 || next.at_breakpoint || clocks->at_breakpoint || signs->paused) {
        next.moved_at = now;
        for (size_t i = 0; i < next.count; i++)
            next.ranks[i].measured = false;
    } else {
        struct sample sample = sample_take(signs, now);
        for (size_t i = 0; i < next.count; i++)
            measure(&next.ranks[i], &sample, now - clocks->seen_at);
        arena_clear(&sample.arena);
    }
    arena_clear(&clocks->arena);
    *clocks = next;
}

bool rank_clocks_lack_frames(const struct rank_clocks *clocks)
{
    for (size_t i = 0; i < clocks->count; i++)
        if (clocks->ranks[i].process->n_frames == 0)
            return true;
    return false;
}

void rank_clocks_add_stacks(struct rank_clocks *clocks, const Stacks *stacks)
{
    for (size_t i = 0; stacks && i < stacks->n_stacks; i++) {
        const Stack *stack = stacks->stacks[i];
        FOR_EACH(each, clocks->ranks, clocks->count) {
            ProbeProcess *process = each->process;
            bool matches =
                stack->pid ? stack->pid == process->pid : (int64_t)stack->rank == process->rank;
            if (!matches || process->n_frames > 0)
                continue;
            const Stack *copy = wire_copy(&clocks->arena, stack);
            process->frames = copy->frames;
            process->n_frames = copy->n_frames;
            each->has_other_stack = true;
        }
    }
}

int64_t rank_clocks_still_for(const struct rank_clocks *clocks)
{
    return clocks->seen_at - clocks->moved_at;
}

/* A child that has inherited RANK, and is in no group, is not that rank. */
static bool is_child_of_rank(const struct rank_clocks *clocks, const ProbeProcess *process)
{
    for (size_t i = 0; process->n_groups == 0 && i < clocks->count; i++)
        if (clocks->ranks[i].process->rank == process->rank && clocks->ranks[i].process->n_groups)
            return true;
    return false;
}

/* Keeps a report small. The rules need only the pending collectives and a few before them. */
static void drop_history(ProbeGroup *view)
{
    const size_t history = 8, most = 24;
    size_t first = 0;
    while (first < view->n_recent && view->recent[first]->retired)
        first++;
    first -= MIN(first, history);
    if (first > 0)
        view->recent += first;
    view->n_recent = MIN(view->n_recent - first, most);
}

Standstill *rank_clocks_standstill(struct arena *arena, const struct rank_clocks *clocks,
                                   int64_t warning, int64_t timeout)
{
    int64_t still = rank_clocks_still_for(clocks);
    const int64_t limits[] = {warning, timeout, STANDSTILL_MISMATCH_AFTER};
    Standstill *standstill = wire_new(arena, &standstill__descriptor);
    for (size_t i = 0; i < COUNT_OF(limits); i++)
        if (still >= limits[i])
            standstill->lasted = MAX(standstill->lasted, limits[i]);
    standstill->past_warning = still >= warning;
    standstill->past_timeout = still >= timeout;

    for (size_t at = 0; at < clocks->count; at++) {
        const struct rank_clock *clock = &clocks->ranks[at];
        if (is_child_of_rank(clocks, clock->process))
            continue;
        int64_t idle = clocks->seen_at - MAX(clock->active_at, clocks->moved_at);
        StillRank *rank = wire_new(arena, &still_rank__descriptor);
        rank->process = wire_copy(arena, clock->process);
        for (size_t i = 0; i < rank->process->n_groups; i++)
            drop_history(rank->process->groups[i]);
        rank->posture = (char *)clock->posture;
        rank->timed_out = idle >= timeout;
        rank->active = !rank->timed_out && idle < still / 3;
        ARENA_PUSH(arena, standstill->ranks, standstill->n_ranks, rank);
    }
    if (standstill__get_packed_size(standstill) > STANDSTILL_SIZE_MAX)
        return wire_new(arena, &standstill__descriptor);
    return standstill;
}
