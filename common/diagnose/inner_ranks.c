/*
 * Reconstructs each inner rank's exit status and last exception, so that it can be classified like
 * a rank that dtrain started.
 */
#include "common/diagnose/inner_ranks.h"

#include <signal.h>

#include "common/diagnose/launcher_exit.h"
#include "common/diagnose/timeout_blame.h"
#include "common/spec/spec.h"
#include "common/wire/wire.h"

struct inner {
    Rank *rank;
    struct clean_output labelled;
    const struct traceback *last;
    const struct reported *reported;
};

struct launcher {
    struct arena *arena;
    const Rank *parent;
    int first;           /* the lowest rank on its node */
    struct inner *ranks; /* indexed by rank minus `first` */
    struct clean_output unlabelled;
    size_t before_report; /* how many of those lines precede the launcher's first report */
    size_t report_count;
    Rank *unnamed; /* the exit of a rank that the launcher does not name */
    /* Exceptions whose rank is unknown: one of a rank's own, and one about a lost peer. */
    const struct traceback *unattributed, *unattributed_peer_error;
};

/* Launchers print either the global or the local rank, so `number` may be either. */
static struct inner *inner_rank_of(const struct launcher *launcher, int number)
{
    return &launcher->ranks[number < launcher->first ? number : number - launcher->first];
}

/*
 * Exit times are unknown, so `order` stands in for them: first the launcher's reports, then the
 * exceptions, each as they were printed. `status` is as Python gives it: a signal is negative.
 */
static Rank *new_rank(const struct launcher *launcher, size_t order, int status)
{
    Rank *rank = wire_new(launcher->arena, &rank__descriptor);
    rank->stopped = launcher->parent->stopped;
    rank->node = launcher->parent->node;
    rank->trouble_order = launcher->parent->trouble_order;
    rank->ended_at = (int64_t)order;
    rank->exit_code = (uint32_t)MAX(status, 0);
    rank->signal = (uint32_t)MAX(-status, 0);
    return rank;
}

static void note_exit(struct launcher *launcher, const struct launcher_exit *report)
{
    Rank **rank =
        report->rank == NO_RANK ? &launcher->unnamed : &inner_rank_of(launcher, report->rank)->rank;
    if (launcher->report_count++ == 0)
        launcher->before_report = launcher->unlabelled.count;
    if (*rank)
        return;
    *rank = new_rank(launcher, launcher->report_count, report->status);
    /* A launcher stops the other ranks when the first one fails. */
    (*rank)->stopped |= launcher->report_count > 1 && report->status == -SIGTERM;
}

static void group_lines(struct launcher *launcher, const struct clean_output *output)
{
    for (size_t i = 0; i < output->count; i++) {
        struct clean_output_line line = output->lines[i];
        struct launcher_exit report;
        if (launcher_exit_read(output, i, &report))
            note_exit(launcher, &report);
        struct clean_output *stream = line.rank == NO_RANK
                                          ? &launcher->unlabelled
                                          : &inner_rank_of(launcher, line.rank)->labelled;
        ARENA_PUSH(launcher->arena, stream->lines, stream->count, line);
    }
    if (launcher->report_count == 0)
        launcher->before_report = launcher->unlabelled.count;
}

/* A launcher may have inherited a rank, and raises its worker's exception again. */
static void group_reported(struct launcher *launcher, const struct reported_list *list)
{
    FOR_EACH(each, list->items, list->count) {
        const struct traceback *exception = each->exception;
        bool is_passed_on = exception->pattern->role == ERROR_PATTERN_LAUNCHER ||
                            (exception->rank != NO_RANK && exception->rank != each->rank);
        if (each->rank == NO_RANK || is_passed_on || !reported_may_explain(each, launcher->parent))
            continue;
        struct inner *inner = inner_rank_of(launcher, each->rank);
        inner->reported = inner->reported ?: each;
    }
}

/* Gives an unlabelled exception to each rank that reported it. Returns whether any did. */
static bool attribute_to_reporters(struct launcher *launcher, const struct traceback *printed)
{
    bool found = false;
    FOR_EACH(inner, launcher->ranks, SPEC_RANKS_MAX) {
        if (inner->reported && reported_was_printed_as(inner->reported, printed)) {
            inner->last = inner->last ?: printed;
            found = true;
        }
    }
    return found;
}

/* The later of two exceptions is kept, unless the earlier one explains more. */
static bool explains_more(const struct traceback *earlier, const struct traceback *later)
{
    return !later || (later->background && !earlier->background) ||
           (earlier->pattern->kind && !later->pattern->kind) ||
           (later->pattern->vague && !earlier->pattern->vague);
}

static void group_unlabelled_exceptions(struct launcher *launcher)
{
    const struct traceback *each = traceback_find(launcher->arena, &launcher->unlabelled);
    for (bool in_chain = false; each; each = each->previous) {
        bool is_cause = in_chain, is_report = each->pattern->role == ERROR_PATTERN_LAUNCHER;
        in_chain = each->chained && (is_cause || !is_report);
        if (is_report || is_cause)
            continue;
        if (traceback_was_survived(each))
            break;
        if (attribute_to_reporters(launcher, each))
            continue;
        if (each->rank != NO_RANK && !inner_rank_of(launcher, each->rank)->last)
            inner_rank_of(launcher, each->rank)->last = each;
        else if (each->rank == NO_RANK && error_pattern_blames_peer(each->pattern))
            launcher->unattributed_peer_error = each;
        else if (each->rank == NO_RANK && each->pattern->role == ERROR_PATTERN_OWN &&
                 explains_more(each, launcher->unattributed))
            launcher->unattributed = each;
    }
}

/* The unlabelled lines that the ranks printed before the launcher gave up. */
static struct clean_output shared_output(const struct launcher *launcher)
{
    return (struct clean_output){launcher->unlabelled.lines, launcher->before_report};
}

static void classify_inner_rank(struct launcher *launcher, int number, bool oom_killed,
                                struct rank_failure_list *list)
{
    struct inner *inner = &launcher->ranks[number];
    inner->last = traceback_find(launcher->arena, &inner->labelled) ?: inner->last;
    struct rank_failure_facts facts = {
        .rank = inner->rank ?: launcher->parent,
        .output = inner->labelled,
        .shared = shared_output(launcher),
        .last = inner->last,
        .under_shell = true,
        .oom_killed = oom_killed && inner->rank && inner->rank->signal == SIGKILL,
    };
    rank_failure_prefer_reported(launcher->arena, &facts, inner->reported);
    if (facts.last && !inner->rank && !traceback_was_survived(facts.last))
        inner->rank = new_rank(launcher, launcher->report_count + 1 + facts.last->position, 1);
    if (!inner->rank)
        return;
    inner->rank->rank = (uint32_t)(launcher->first + number);
    facts.rank = inner->rank;
    ARENA_PUSH(launcher->arena, list->items, list->count,
               rank_failure_classify(launcher->arena, &facts));
}

/* Output has no rank label before a rank joins a process group, or under PyTorch 1.x. */
static struct rank_failure classify_unattributed(const struct launcher *launcher, const Rank *rank,
                                                 const struct traceback *last, bool oom_killed)
{
    struct rank_failure_facts facts = {.rank = rank,
                                       .output = shared_output(launcher),
                                       .last = last,
                                       .oom_killed = oom_killed,
                                       .under_shell = true};
    return rank_failure_classify(launcher->arena, &facts);
}

/* Any rank that ended as on an exception, with no message, may have raised the peer error. */
static void clear_unexplained_exits(struct rank_failure_list *list)
{
    FOR_EACH(each, list->items, list->count)
        if (each->blame == BLAME_UNEXPLAINED && !each->quotes_output &&
            (each->facts.rank->exit_code == 1 || each->facts.rank->signal == SIGABRT))
            each->blame = BLAME_NONE;
}

/* The watchdog aborts each rank after a long message, so the first ones may be cut off by now. */
static void excuse_silent_aborts(struct rank_failure_list *list)
{
    if (!timeout_blame_example(list))
        return;
    FOR_EACH(each, list->items, list->count) {
        if (each->blame == BLAME_UNEXPLAINED && each->facts.rank->signal == SIGABRT) {
            each->blame = BLAME_NONE;
            each->lost_peer = true;
        }
    }
}

static void add_unattributed(const struct launcher *launcher, struct rank_failure failure,
                             struct rank_failure_list *list)
{
    failure.rank = NO_RANK;
    ARENA_PUSH(launcher->arena, list->items, list->count, failure);
}

/*
 * Attributes an unlabelled error to the rank that failed without a message, if only that rank can
 * have printed it. Otherwise the error gets an entry with NO_RANK.
 */
static void attribute_error(const struct launcher *launcher, struct rank_failure_list *list)
{
    struct rank_failure *top = rank_failure_most_to_blame(list);
    const struct traceback *last = launcher->unattributed ?: launcher->unattributed_peer_error;
    bool crashed = top->blame == BLAME_CERTAIN && top->kind == VERDICT_KIND__SIGNAL;
    bool is_alone = top->blame == BLAME_UNEXPLAINED && !launcher->unattributed_peer_error;
    if ((crashed || is_alone) && !top->exception) {
        struct rank_failure found =
            classify_unattributed(launcher, top->facts.rank, crashed ? NULL : last, false);
        bool says_more = found.quotes_output ? found.blame == BLAME_CERTAIN || !top->quotes_output
                                             : top->facts.output.count == 0;
        if (says_more)
            *top = found;
    } else if (top->blame != BLAME_CERTAIN && last) {
        clear_unexplained_exits(list);
        Rank *rank = new_rank(launcher, last->position + 1, 1);
        add_unattributed(launcher, classify_unattributed(launcher, rank, last, false), list);
    }
}

/* Adds the exit that the launcher reported without a rank, unless a rank's exception explains it.
 */
static void add_unnamed_exit(const struct launcher *launcher, bool oom_killed,
                             struct rank_failure_list *list)
{
    const Rank *rank = launcher->unnamed;
    bool as_on_exception = rank->exit_code == 1 || rank->signal == SIGABRT;
    enum blame top = list->count > 0 ? rank_failure_most_to_blame(list)->blame : BLAME_NONE;
    if (top == BLAME_CERTAIN && rank->signal != SIGKILL)
        return;
    const struct traceback *last = launcher->unattributed;
    if (!last && as_on_exception)
        last = launcher->unattributed_peer_error;
    struct rank_failure failure =
        classify_unattributed(launcher, rank, last, oom_killed && rank->signal == SIGKILL);
    bool is_own_error =
        failure.blame == BLAME_CERTAIN ||
        (failure.quotes_output && !failure.lost_peer && !timeout_blame_example(list));
    if (top == BLAME_NONE || !as_on_exception || is_own_error)
        add_unattributed(launcher, failure, list);
}

/* With no labels and no reports, the last exception may still be a bystander's or a parent's. */
static void add_earlier_exception(const struct launcher *launcher, const struct traceback *last,
                                  struct rank_failure_list *list)
{
    const struct traceback *own = launcher->unattributed;
    if (!own || !last || own->steps_after > 0 || !rank_failure_ended_badly(launcher->parent))
        return;
    for (const struct traceback *link = traceback_primary(last); link; link = traceback_cause(link))
        if (link->position == own->position)
            return;
    if (own->pattern->kind || error_pattern_blames_peer(traceback_primary(last)->pattern))
        add_unattributed(launcher, classify_unattributed(launcher, launcher->parent, own, false),
                         list);
}

struct rank_failure_list
inner_ranks_classify(struct arena *arena, const struct rank_failure_facts *parent, uint32_t first)
{
    struct launcher launcher = {
        .arena = arena,
        .parent = parent->rank,
        .first = (int)first,
        .ranks = arena_alloc(arena, SPEC_RANKS_MAX, sizeof(struct inner)),
    };
    group_lines(&launcher, &parent->output);
    group_reported(&launcher, &parent->reported);
    group_unlabelled_exceptions(&launcher);

    struct rank_failure_list list = {0};
    for (int number = 0; number < SPEC_RANKS_MAX; number++)
        classify_inner_rank(&launcher, number, parent->oom_killed, &list);
    excuse_silent_aborts(&list);
    rank_failure_weigh_times(&list);
    if (launcher.unnamed && launcher.unnamed->ended_at == 1)
        add_unnamed_exit(&launcher, parent->oom_killed, &list);
    else if (list.count > 0)
        attribute_error(&launcher, &list);
    else
        add_earlier_exception(&launcher, parent->last, &list);
    return list;
}
