/* Picks the rank to blame. If all failed ranks are bystanders, infers which peer they lost. */
#include "common/diagnose/root_cause.h"

#include <signal.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/diagnose/error_file.h"
#include "common/diagnose/inner_ranks.h"
#include "common/diagnose/launcher_exit.h"
#include "common/diagnose/timeout_blame.h"
#include "common/spec/shell/command.h"

/* This runs on the daemon's loop, so less is read of each rank when there are many. */
#define BYTES_PER_RANK (64 * KIB)
#define BYTES_IN_ALL (512 * KIB)

static bool runs_under_shell(const Spec *spec)
{
    const char *program = spec->n_argv > 0 ? spec->argv[0] : "";
    return spec->shell || command_is_shell(program) || text_ends_with(program, ".sh");
}

/* Returns the exception of the rank's process, or else the first of a Python program below it. */
static const struct reported *find_reported(const struct reported_list *list, const Rank *rank,
                                            const Spec *spec)
{
    int number = spec->launch == LAUNCH_MODE__SELF ? NO_RANK : (int)rank->rank;
    const struct reported *found = NULL;
    FOR_EACH(each, list->items, list->count)
        if (reported_may_explain(each, rank) &&
            (each->pid == rank->pid || (!found && each->rank == number)))
            found = each;
    return found;
}

/* Reads at most `limit` bytes each of the output and the error file, which may be missing. */
static struct rank_failure_facts read_facts(struct arena *arena, const Spec *spec, const Rank *rank,
                                            struct reported_list on_node, size_t limit)
{
    struct rank_failure_facts facts = {
        .rank = rank, .reported = on_node, .under_shell = runs_under_shell(spec)};
    const Evidence *evidence = rank->evidence;
    if (!evidence)
        return facts;
    facts.oom_killed = evidence->oom_killed;
    ProtobufCBinaryData output = evidence->output, file = evidence->error_file;
    size_t late_from = rank->stopped ? evidence->output_when_stopped : SIZE_MAX;
    facts.output = clean_output_read(arena, output.data, output.len, limit, late_from);
    const struct traceback *printed = traceback_find(arena, &facts.output);
    const struct traceback *filed = error_file_read(arena, file.data, MIN(file.len, limit));
    facts.last = traceback_prefer(arena, filed, printed);
    rank_failure_prefer_reported(arena, &facts, find_reported(&on_node, rank, spec));
    return facts;
}

void root_cause_classify_ranks(struct root_cause *analysis)
{
    const Report *report = analysis->input->report;
    struct rank_failure_list *list = &analysis->failures;
    struct reported_list on_node = {0};
    for (size_t i = 0; i < report->n_ranks; i++) {
        if (i == 0 || report->ranks[i]->trouble_order != report->ranks[i - 1]->trouble_order)
            on_node = reported_read(analysis->arena, report->ranks[i]->evidence);
        size_t share = MIN(BYTES_PER_RANK, BYTES_IN_ALL / report->n_ranks);
        struct rank_failure_facts facts =
            read_facts(analysis->arena, analysis->input->spec, report->ranks[i], on_node, share);
        ARENA_PUSH(analysis->arena, list->items, list->count,
                   rank_failure_classify(analysis->arena, &facts));
    }
}

/* The ranks that a launcher started, or none if they explain less than its own failure does. */
static struct rank_failure_list launched_ranks(const struct root_cause *analysis,
                                               const struct rank_failure *parent)
{
    const struct rank_failure_list none = {0};
    if (parent->facts.rank->signal && parent->facts.rank->stopped)
        return none;
    uint32_t first = parent->facts.rank->rank * analysis->input->spec->ranks;
    struct rank_failure_list inner = inner_ranks_classify(analysis->arena, &parent->facts, first);
    const struct rank_failure *top = inner.count > 0 ? rank_failure_most_to_blame(&inner) : NULL;
    if (!top || top->blame == BLAME_NONE)
        return none;
    /* Lightning's launcher is also a rank, and kills itself when another one fails. */
    bool may_be_caught = top->exception && !top->exception->uncaught &&
                         !launcher_exit_is_reported(&parent->facts.output);
    bool died_first = parent->facts.rank->signal && parent->kind == VERDICT_KIND__SIGNAL &&
                      !parent->lost_peer && (top->blame < BLAME_UNEXPLAINED || may_be_caught);
    bool hides_oom = parent->kind == VERDICT_KIND__HOST_OOM && parent->facts.oom_killed &&
                     top->kind != VERDICT_KIND__HOST_OOM;
    return died_first || hides_oom ? none : inner;
}

/* If each node runs one launcher, replaces its entry with those of the ranks that it started. */
static void expand_launchers(struct root_cause *analysis)
{
    if (analysis->input->spec->launch != LAUNCH_MODE__SELF)
        return;
    struct rank_failure_list all = {0};
    for (size_t node = 0; node < analysis->failures.count; node++) {
        struct rank_failure parent = analysis->failures.items[node];
        struct rank_failure_list inner = launched_ranks(analysis, &parent);
        for (size_t i = 0; i < inner.count; i++)
            ARENA_PUSH(analysis->arena, all.items, all.count, inner.items[i]);
        parent.rank = NO_RANK;
        if (inner.count == 0)
            ARENA_PUSH(analysis->arena, all.items, all.count, parent);
        analysis->inner |= inner.count > 0;
    }
    if (analysis->inner)
        analysis->failures = all;
}

static const struct rank_failure *first_clean_exit(const struct rank_failure_list *list)
{
    const struct rank_failure *first = NULL;
    FOR_EACH(each, list->items, list->count) {
        const Rank *rank = each->facts.rank;
        bool left =
            rank->ended_at && !rank->stopped && !rank_failure_ended_badly(rank) && !each->lost_peer;
        if (left && (!first || rank_failure_ended_first(rank, first->facts.rank)))
            first = each;
    }
    return first;
}

/* The only rank that reported no lost peer, or NO_RANK. */
static int only_rank_without_peer_error(const struct rank_failure_list *list)
{
    int rank = NO_RANK;
    FOR_EACH(each, list->items, list->count) {
        if (each->rank == NO_RANK || (!each->lost_peer && rank != NO_RANK))
            return NO_RANK;
        if (!each->lost_peer)
            rank = each->rank;
    }
    return rank;
}

/* How many ranks a launcher on one node has probably started, or 0 if the list is complete. */
static size_t expected_inner_ranks(const struct root_cause *analysis)
{
    return analysis->inner && analysis->input->report->n_ranks == 1 ? analysis->input->gpu_count
                                                                    : 0;
}

/* The only rank below a launcher of which nothing is known, if all others lost a peer. */
static int only_unlisted_rank(const struct root_cause *analysis)
{
    const struct rank_failure_list *list = &analysis->failures;
    size_t count = expected_inner_ranks(analysis);
    if (list->count + 1 != count)
        return NO_RANK;
    int unlisted = (int)(count * (count - 1) / 2);
    FOR_EACH(each, list->items, list->count) {
        if (!each->lost_peer || each->rank == NO_RANK || (size_t)each->rank >= count)
            return NO_RANK;
        unlisted -= each->rank;
    }
    return unlisted;
}

/* A launcher may report only a bystander's exit. NCCL's watchdog aborts bystanders too. */
static uint32_t unreported_signal(const Report *report)
{
    for (size_t i = 0; i < report->n_ranks; i++) {
        const Rank *rank = report->ranks[i];
        uint32_t number = rank->evidence && !rank->stopped ? rank->evidence->worker_signal : 0;
        if (number && number != SIGABRT)
            return number;
    }
    return 0;
}

/* All that failed blame a peer, so the culprit is among those that did not fail. */
static struct rank_failure infer_from_bystanders(const struct root_cause *analysis,
                                                 const struct rank_failure *bystander)
{
    const struct rank_failure *early_exit = first_clean_exit(&analysis->failures);
    const struct rank_failure *timeout = timeout_blame_example(&analysis->failures);
    int rank = only_rank_without_peer_error(&analysis->failures);
    if (timeout && rank == NO_RANK)
        rank = timeout_blame_rank(analysis->arena, &analysis->failures,
                                  expected_inner_ranks(analysis));
    if (early_exit)
        return rank_failure_inferred(
            VERDICT_KIND__EXIT, early_exit->rank,
            "exited with code 0 while other ranks still needed it",
            "every rank must take part in every collective; look for an early return, "
            "or for ranks with different numbers of batches");
    if (rank != NO_RANK && timeout)
        return rank_failure_inferred(
            VERDICT_KIND__HANG, rank,
            arena_printf(analysis->arena, "the other ranks timed out waiting for it: %s",
                         timeout->message),
            "set \"hang_timeout\" below the collectives' timeout to get its stack");
    if (rank != NO_RANK)
        return rank_failure_inferred(
            VERDICT_KIND__EXIT, rank,
            arena_printf(analysis->arena,
                         "left the process group, and had not said why when it was stopped; the "
                         "others saw: %s",
                         bystander->message),
            "slow cleanup may have held back its exception; print that before cleaning "
            "up");

    struct rank_failure unknown = timeout ? *timeout : *bystander;
    if (analysis->inner || analysis->failures.count > 1)
        unknown.rank = NO_RANK;
    unknown.kind = timeout ? VERDICT_KIND__HANG : unknown.kind;
    if (timeout)
        unknown.hint = "the ranks waited for one another; check that all call the same collectives "
                       "in the same order";
    else if (analysis->inner)
        unknown.hint =
            "this only follows from another rank's failure, which the script's launcher "
            "did not show; print exceptions in the worker, or let dtrain start the ranks";
    else
        unknown.hint = "this only follows from the loss of another rank, which did not say why";
    return unknown;
}

static bool names_other_rank(struct rank_failure_list inner, int own)
{
    for (size_t i = 0; i < inner.count; i++)
        if (inner.items[i].rank != own || !inner.items[i].exception ||
            !inner.items[i].exception->uncaught)
            return true;
    return false;
}

static bool shows_own_ranks(struct arena *arena, const struct rank_failure *failure)
{
    struct rank_failure_facts own = failure->facts;
    own.reported.count = 0; /* that list has the other copies' exceptions too */
    return strstr(failure->traceback ?: "", "torch/distributed/launcher/") ||
           strstr(failure->traceback ?: "", "torch/multiprocessing/spawn.py") ||
           names_other_rank(inner_ranks_classify(arena, &own, 0), failure->rank);
}

/* Some hints depend on earlier output, or on the other ranks. */
static void refine_hint(const struct root_cause *analysis, struct rank_failure *culprit)
{
    const struct clean_output *output = &culprit->facts.output;
    for (size_t i = 0; i < output->count && (!culprit->hint || culprit->pattern->hopeless); i++) {
        const struct error_pattern *pattern = error_pattern_find(output->lines[i].text, "");
        if (pattern->explains_later_failure)
            culprit->hint = pattern->hint;
    }
    bool copies = !analysis->inner && analysis->failures.count > 1;
    bool clashed = culprit->kind == VERDICT_KIND__PORT_IN_USE ||
                   culprit->hint == error_pattern_hint_shared_gpu;
    if (copies && clashed && shows_own_ranks(analysis->arena, culprit))
        culprit->hint = error_pattern_hint_spawns_itself;
}

/* An exception that was passed on to all ranks belongs to the one that first raised it. */
static void move_to_origin(const struct rank_failure_list *list, struct rank_failure *culprit)
{
    if (!culprit->exception || culprit->exception->origin == NO_RANK)
        return;
    culprit->rank = culprit->exception->origin;
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].rank == culprit->rank)
            culprit->facts.rank = list->items[i].facts.rank;
}

struct rank_failure root_cause_find_culprit(struct root_cause *analysis)
{
    root_cause_classify_ranks(analysis);
    struct rank_failure stall = timeout_blame_stall(&analysis->failures);
    expand_launchers(analysis);
    rank_failure_weigh_times(&analysis->failures);
    struct rank_failure culprit = *rank_failure_most_to_blame(&analysis->failures);
    if (stall.kind && culprit.blame != BLAME_CERTAIN) {
        analysis->inner |= analysis->input->spec->launch == LAUNCH_MODE__SELF;
        return stall;
    }
    uint32_t number = unreported_signal(analysis->input->report);
    if (culprit.blame == BLAME_BYSTANDER && number)
        return rank_failure_inferred(VERDICT_KIND__SIGNAL, only_unlisted_rank(analysis),
                                     arena_printf(analysis->arena, "a worker was killed by SIG%s",
                                                  units_signal((int)number).text),
                                     error_pattern_signal_hint(number));
    if (culprit.blame == BLAME_BYSTANDER)
        return infer_from_bystanders(analysis, &culprit);
    move_to_origin(&analysis->failures, &culprit);
    refine_hint(analysis, &culprit);
    return culprit;
}
