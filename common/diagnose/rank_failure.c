/* Decides whether a rank died of its last exception, and otherwise describes its exit. */
#include "common/diagnose/rank_failure.h"

#include <signal.h>

#include "common/base/clock.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/diagnose/exception_message.h"
#include "common/diagnose/last_words.h"
#include "common/diagnose/line_match.h"

#define FEW_LINES 4
#define QUOTED_LINES 10
#define USAGE_CODE 2
#define CANNOT_RUN_CODE 126
#define NOT_FOUND_CODE 127

static bool last_lines_have(const struct clean_output *output, size_t count, const char *text)
{
    for (size_t back = 1; back <= MIN(output->count, count); back++)
        if (strcasestr(output->lines[output->count - back].text, text))
            return true;
    return false;
}

/* Other parents than shells also turn signal N into code 128 + N, and then usually name it. */
static uint32_t fatal_signal(const struct rank_failure_facts *facts)
{
    uint32_t code = facts->rank->exit_code;
    if (code <= 128 || code >= 128 + 32)
        return facts->rank->signal;
    bool is_named = last_lines_have(&facts->output, QUOTED_LINES, strsignal((int)code - 128));
    return facts->under_shell || is_named ? code - 128 : 0;
}

static bool is_crash(uint32_t number)
{
    return number == SIGSEGV || number == SIGABRT || number == SIGBUS || number == SIGILL ||
           number == SIGFPE;
}

/* SGLang and vLLM kill all their processes when one of them has failed. */
static bool killed_itself(const struct rank_failure_facts *facts)
{
    return fatal_signal(facts) == SIGKILL &&
           (last_lines_have(&facts->output, FEW_LINES, "Received sigquit") ||
            last_lines_have(&facts->output, FEW_LINES, "fatal signal from worker"));
}

/* The last exception, unless the rank seems to have caught it and gone on. */
static const struct traceback *fatal_exception(const struct rank_failure_facts *facts)
{
    if (!facts->last)
        return NULL;
    const struct traceback *last = traceback_primary(facts->last);

    /* Python exits with 1 on an exception, and often crashes while it shuts down after one. */
    uint32_t number = fatal_signal(facts);
    bool lost_peer = error_pattern_blames_peer(last->pattern);
    bool may_follow = number == SIGABRT || (number == SIGSEGV && (lost_peer || last->uncaught));
    may_follow |= killed_itself(facts);
    if (number && !facts->rank->stopped && !may_follow)
        return NULL;
    bool expected = facts->rank->exit_code == 1 || lost_peer || last->uncaught ||
                    facts->last->pattern->role == ERROR_PATTERN_LAUNCHER;
    bool survived =
        traceback_was_survived(facts->last) || (!expected && facts->last->lines_after > FEW_LINES);
    return survived ? NULL : last;
}

/*
 * Picks the exception that explains a chain. If the first one is a lost peer, that explains the
 * rest. Otherwise it is the rank's last own exception, unless that wraps one with a specific kind,
 * such as a CUDA OOM.
 */
static const struct traceback *explaining_exception(const struct traceback *last)
{
    const struct traceback *own = NULL, *root = last;
    for (const struct traceback *link = last; link; link = traceback_cause(link)) {
        root = link->pattern->role == ERROR_PATTERN_LAUNCHER ? root : link;
        if (link->pattern->role == ERROR_PATTERN_OWN &&
            (!own || (link->pattern->kind && !own->pattern->kind)))
            own = link;
    }
    return own && !error_pattern_blames_peer(root->pattern) ? own : root;
}

/* The exception that `link` was raised from: the nearest known one, or else the first. */
static const struct traceback *underlying_exception(const struct traceback *link)
{
    const struct traceback *found = NULL;
    while ((link = traceback_cause(link)) && !(found && found->pattern != &error_pattern_unknown))
        if (link->pattern->role == ERROR_PATTERN_OWN && strchr(link->message, ':'))
            found = link;
    return found;
}

static void apply_pattern(struct rank_failure *failure, const struct error_pattern *pattern)
{
    failure->pattern = pattern;
    failure->kind = pattern->kind ?: failure->kind;
    failure->hint = pattern->hint ?: failure->hint;
    if (error_pattern_blames_peer(pattern)) {
        failure->blame = BLAME_BYSTANDER;
        failure->lost_peer = true;
    }
}

/* An exception that is unknown or vague is quoted with what led to it, which may be known. */
static void add_underlying_cause(struct arena *arena, struct rank_failure *failure)
{
    const struct traceback *link = failure->exception, *cause = underlying_exception(link);
    bool is_open = link->pattern == &error_pattern_unknown || link->pattern->vague;
    struct last_words words = {cause ? cause->message : NULL, cause ? cause->pattern : NULL};
    if (!cause && link->pattern->vague)
        words = last_words_find(arena, &failure->facts.shared, failure->facts.shared.count, false);
    if (!words.text || link->pattern->kind || link->pattern->role != ERROR_PATTERN_OWN)
        return;
    bool explains = is_open && words.pattern != &error_pattern_unknown;
    if (!strstr(failure->message, strstr(words.text, ": ") ?: words.text))
        failure->message =
            explains ? exception_message_add(arena, failure->message, "; after: ", words.text)
                     : arena_printf(arena, "%s; after: %s", failure->message, words.text);
    /* A fallback after a failed import may fail for a reason that does not recur. */
    if (explains && (link->direct || !words.pattern->hopeless))
        apply_pattern(failure, words.pattern);
}

/* NCCL logs a timeout in several messages, and torchrun gives only the number of its signal. */
static void add_later_details(struct arena *arena, struct rank_failure *failure,
                              const struct traceback *last)
{
    long numbers[LINE_MATCH_NUMBERS_MAX];
    if (error_pattern_blames_peer(failure->pattern) && last->pattern != failure->pattern &&
        last->pattern->role == ERROR_PATTERN_TIMEOUT) {
        failure->message = arena_printf(arena, "%s; then: %s", failure->message, last->message);
        failure->pattern = last->pattern;
    } else if (line_match(failure->message, "*SignalException: *got signal: #", numbers)) {
        failure->message =
            arena_printf(arena, "%s (SIG%s)", failure->message, units_signal((int)numbers[0]).text);
    }
}

static void describe_exception(struct arena *arena, struct rank_failure *failure,
                               const struct traceback *last)
{
    const struct traceback *link = explaining_exception(last);
    bool failed = rank_failure_ended_badly(failure->facts.rank);
    bool caused_by_stop = link->pattern->role == ERROR_PATTERN_STOP ||
                          (link->late && error_pattern_blames_peer(link->pattern));
    if (!failed && caused_by_stop)
        return;
    failure->lost_peer = error_pattern_blames_peer(last->pattern);
    failure->blame = failed && !failure->lost_peer ? BLAME_CERTAIN : BLAME_POSSIBLE;
    failure->kind = VERDICT_KIND__EXCEPTION;
    failure->message = link->message;
    failure->traceback = traceback_chain_text(arena, last);
    failure->exception = link;
    failure->quotes_output = true;
    apply_pattern(failure, link->childs_pattern ?: link->pattern);
    add_underlying_cause(arena, failure);
    add_later_details(arena, failure, last);
    /* NCCL reports a peer's death as an unspecified error too. */
    if (failure->blame == BLAME_CERTAIN && failure->pattern->vague &&
        strstr(failure->pattern->text, "NCCL"))
        failure->blame = BLAME_UNEXPLAINED;
}

/* The fault handler's dump if there is one; else the last few lines. */
static const char *output_excerpt(struct arena *arena, const struct clean_output *output)
{
    size_t first = output->count - MIN(output->count, QUOTED_LINES);
    for (size_t i = 0; i < output->count; i++)
        if (strstr(output->lines[i].text, "Fatal Python error: "))
            first = i;
    return clean_output_join(arena, output, first, output->count);
}

/* Argument parsers and shells word their errors in many ways, but agree on the exit code. */
static const struct error_pattern *pattern_of_exit(const struct rank_failure_facts *facts,
                                                   const struct last_words *words)
{
    uint32_t code = facts->rank->exit_code;
    const struct clean_output *output = &facts->output;
    /* A shell goes on after a command that it cannot find, unless that was its last. */
    if (streq(words->pattern->text, "command not found") && code != NOT_FOUND_CODE)
        return &error_pattern_unknown;
    if (words->pattern != &error_pattern_unknown)
        return words->pattern;
    if (code == USAGE_CODE &&
        (last_lines_have(output, output->count, "usage: ") ||
         last_lines_have(output, FEW_LINES, "--help") || strstr(words->text ?: "", ".py: error: ")))
        return &error_pattern_usage;
    bool cannot_run = words->text && (code == CANNOT_RUN_CODE || code == NOT_FOUND_CODE);
    return cannot_run ? &error_pattern_cannot_run : &error_pattern_unknown;
}

/* Usage errors, shell errors, native aborts and printed exceptions have no traceback. */
static void quote_last_words(struct arena *arena, struct rank_failure *failure, uint32_t number)
{
    const struct clean_output *output = &failure->facts.output;
    bool ended_itself = !number || number == SIGABRT || killed_itself(&failure->facts);
    struct last_words words = last_words_find(arena, output, output->count, ended_itself);
    const struct error_pattern *pattern = pattern_of_exit(&failure->facts, &words);
    if (words.text)
        failure->message = arena_printf(arena, "%s: %s", failure->message, words.text);
    else if (words.last_line && ended_itself)
        failure->message =
            arena_printf(arena, "%s after printing: %s", failure->message, words.last_line);
    failure->quotes_output = words.text;
    /* A second error can break off a traceback before its message. */
    if (failure->facts.rank->exit_code == 1 && !failure->facts.last &&
        (last_lines_have(output, FEW_LINES, "\", line ") ||
         last_lines_have(output, FEW_LINES, "lost sys.stderr")))
        failure->kind = VERDICT_KIND__EXCEPTION;
    if (pattern != &error_pattern_unknown) {
        failure->blame = BLAME_CERTAIN;
        apply_pattern(failure, pattern);
    }
}

static void describe_exit(struct arena *arena, struct rank_failure *failure)
{
    const Rank *rank = failure->facts.rank;
    uint32_t number = fatal_signal(&failure->facts);
    struct label name = units_signal((int)number);
    if (rank->signal)
        failure->message = arena_printf(arena, "killed by SIG%s", name.text);
    else if (number)
        failure->message =
            arena_printf(arena, "exited with code %u, which in a shell means killed by SIG%s",
                         rank->exit_code, name.text);
    else
        failure->message = arena_printf(arena, "exited with code %u", rank->exit_code);
    if (is_crash(number))
        failure->message = arena_printf(arena, "%s (%s)", failure->message, strsignal((int)number));

    failure->kind = number ? VERDICT_KIND__SIGNAL : VERDICT_KIND__EXIT;
    failure->hint = error_pattern_signal_hint(number);
    failure->traceback = output_excerpt(arena, &failure->facts.output);
    bool ended_itself = !number || number == SIGABRT;
    failure->blame = ended_itself ? BLAME_UNEXPLAINED : BLAME_CERTAIN;
    if (rank->stopped)
        failure->blame = BLAME_POSSIBLE;
    else if (!number || is_crash(number) || killed_itself(&failure->facts))
        quote_last_words(arena, failure, number);
}

static void describe_oom(struct rank_failure *failure)
{
    bool itself = fatal_signal(&failure->facts) == SIGKILL;
    failure->blame = rank_failure_ended_badly(failure->facts.rank) ? BLAME_CERTAIN : BLAME_POSSIBLE;
    failure->kind = VERDICT_KIND__HOST_OOM;
    failure->pattern = &error_pattern_unknown;
    failure->message = itself ? "out of main memory: the kernel killed it"
                              : "out of main memory: the kernel killed one of its processes";
    failure->hint = "this is the box's memory, not the GPU's; use fewer DataLoader workers, load "
                    "less at once, or raise \"memory\" if the job sets it";
}

static void describe_launch(struct rank_failure *failure)
{
    failure->blame = BLAME_CERTAIN;
    failure->kind = VERDICT_KIND__LAUNCH;
    failure->message = failure->facts.rank->launch_error;
}

void rank_failure_prefer_reported(struct arena *arena, struct rank_failure_facts *facts,
                                  const struct reported *reported)
{
    const struct traceback *joined =
        reported ? reported_join(arena, reported, facts->rank, facts->last) : NULL;
    if (!joined || joined->steps_after > FEW_LINES)
        return;
    facts->last = joined;
    facts->raised_at = reported->raised_at;
}

struct rank_failure rank_failure_classify(struct arena *arena,
                                          const struct rank_failure_facts *facts)
{
    const Rank *rank = facts->rank;
    struct rank_failure failure = {
        .facts = *facts, .rank = (int)rank->rank, .pattern = &error_pattern_unknown};
    const struct traceback *exception = fatal_exception(facts);
    if (!is_empty(rank->launch_error))
        describe_launch(&failure);
    else if (exception)
        describe_exception(arena, &failure, exception);
    else if (rank_failure_ended_badly(rank) ||
             is_crash(rank->signal)) /* it may have been dumping core when stopped */
        describe_exit(arena, &failure);

    if (facts->oom_killed && !failure.lost_peer)
        describe_oom(&failure);
    return failure;
}

struct rank_failure rank_failure_inferred(VerdictKind kind, int rank, const char *message,
                                          const char *hint)
{
    return (struct rank_failure){.kind = kind,
                                 .rank = rank,
                                 .message = message,
                                 .hint = hint,
                                 .pattern = &error_pattern_unknown};
}

/* A GPU that is broken or full makes other ranks fail in ways that look like their own. */
static int weight_of(const struct rank_failure *failure)
{
    bool is_gpus =
        failure->kind == VERDICT_KIND__GPU_FAULT || failure->kind == VERDICT_KIND__CUDA_OOM;
    return 2 * (int)failure->blame + is_gpus;
}

static int64_t raised_at(const struct rank_failure *failure)
{
    return failure->exception ? failure->facts.raised_at : 0;
}

static bool share_a_clock(const struct rank_failure *a, const struct rank_failure *b)
{
    return a->facts.rank->trouble_order == b->facts.rank->trouble_order;
}

/* Whether other ranks on its node have failed, and all of them after it raised its exception. */
static bool raised_before_others(const struct rank_failure_list *list,
                                 const struct rank_failure *failure)
{
    int64_t first = NEVER;
    FOR_EACH(each, list->items, list->count)
        if (each != failure && share_a_clock(each, failure) &&
            rank_failure_ended_badly(each->facts.rank))
            first = MIN(first, raised_at(each) ?: each->facts.rank->ended_at);
    return raised_at(failure) > 0 && raised_at(failure) < first && first != NEVER;
}

void rank_failure_weigh_times(struct rank_failure_list *list)
{
    FOR_EACH(each, list->items, list->count)
        if (each->blame == BLAME_POSSIBLE && !each->lost_peer && raised_before_others(list, each))
            each->blame = BLAME_CERTAIN;
}

static bool failed_first(const struct rank_failure *a, const struct rank_failure *b)
{
    if (raised_at(a) && raised_at(b) && share_a_clock(a, b))
        return raised_at(a) < raised_at(b);
    return rank_failure_ended_first(a->facts.rank, b->facts.rank);
}

struct rank_failure *rank_failure_most_to_blame(const struct rank_failure_list *list)
{
    struct rank_failure *top = list->items;
    for (struct rank_failure *other = top + 1; other < list->items + list->count; other++) {
        bool earlier = failed_first(other, top);
        if (weight_of(other) > weight_of(top) || (weight_of(other) == weight_of(top) && earlier))
            top = other;
    }
    return top;
}
