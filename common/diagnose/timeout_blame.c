/* The rank is the one that a message names, that is silent, or that is in another collective. */
#include "common/diagnose/timeout_blame.h"

#include "common/diagnose/line_match.h"

/* A rank that times out tells the others, even one that is not in the collective. */
static bool was_only_told(const struct rank_failure *failure)
{
    return failure->pattern->role == ERROR_PATTERN_TIMEOUT &&
           strstr(failure->message, "dump signal") && !strstr(failure->message, "WorkNCCL(");
}

static bool timed_out(const struct rank_failure *failure)
{
    return failure->pattern->role == ERROR_PATTERN_TIMEOUT && !was_only_told(failure);
}

const struct rank_failure *timeout_blame_example(const struct rank_failure_list *list)
{
    const struct rank_failure *told = NULL;
    for (size_t i = 0; i < list->count; i++) {
        if (timed_out(&list->items[i]))
            return &list->items[i];
        told = was_only_told(&list->items[i]) ? &list->items[i] : told;
    }
    return told;
}

static bool rank_timed_out(const struct rank_failure_list *list, int rank)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].rank == rank && timed_out(&list->items[i]))
            return true;
    return false;
}

static int named_rank(const struct rank_failure_list *list)
{
    static const char *const templates[] = {
        "*Rank # failed to pass monitoredBarrier",
        "*Ranks # failed to pass monitoredBarrier",
        "*ncclUniqueId from [#] via c10d key-value store by key '0'*default_pg",
    };
    long numbers[LINE_MATCH_NUMBERS_MAX];
    FOR_EACH(each, list->items, list->count)
        for (size_t i = 0; timed_out(each) && i < COUNT_OF(templates); i++)
            if (line_match(each->message, templates[i], numbers) &&
                !rank_timed_out(list, (int)numbers[0]))
                return clean_output_rank(numbers[0]);
    return NO_RANK;
}

/* The only rank that did not time out, if it printed nothing or was only told of the timeout. */
static int absent_rank(const struct rank_failure_list *list, size_t rank_count)
{
    size_t waiting = 0;
    int absent = NO_RANK;
    FOR_EACH(each, list->items, list->count) {
        waiting += timed_out(each);
        absent = was_only_told(each) ? each->rank : absent;
    }
    if (waiting == 0 || waiting + 1 != MAX(rank_count, list->count))
        return NO_RANK;
    for (int rank = 0; list->count == waiting && rank < (int)rank_count; rank++)
        if (!rank_timed_out(list, rank))
            return rank;
    return absent;
}

/* NCCL's watchdog describes the collective as "WorkNCCL(SeqNum=4, OpType=..., Timeout(ms)=...". */
static const char *collective_of(const struct rank_failure *failure)
{
    return strstr(failure->message ?: "", "WorkNCCL(") ?: "";
}

static bool in_same_collective(const struct rank_failure *a, const struct rank_failure *b)
{
    const char *first = collective_of(a), *timeout = strstr(first, "Timeout");
    return timeout && strncmp(first, collective_of(b), (size_t)(timeout - first)) == 0;
}

/* The only rank that timed out somewhere else than in the collective of all the others. */
static int odd_rank(const struct rank_failure_list *list)
{
    const struct rank_failure *items = list->items, *odd = NULL;
    if (list->count < 3)
        return NO_RANK;
    const struct rank_failure *usual = in_same_collective(items, items + 1) ? items : items + 2;
    FOR_EACH(each, items, list->count) {
        if (in_same_collective(usual, each))
            continue;
        if (odd || !timed_out(each))
            return NO_RANK;
        odd = each;
    }
    return odd ? odd->rank : NO_RANK;
}

int timeout_blame_rank(struct arena *arena, const struct rank_failure_list *list, size_t rank_count)
{
    struct rank_failure_list known = {0};
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].rank != NO_RANK)
            ARENA_PUSH(arena, known.items, known.count, list->items[i]);
    if (known.count == 0)
        return NO_RANK;
    int rank = named_rank(&known);
    if (rank == NO_RANK)
        rank = absent_rank(&known, rank_count);
    return rank == NO_RANK ? odd_rank(&known) : rank;
}

/* Above its last line, the report has a line such as "2!: [tensor, tensor]" for each such rank. */
static int rank_marked_as_stalled(const struct clean_output *output, size_t end)
{
    int rank = NO_RANK;
    long numbers[LINE_MATCH_NUMBERS_MAX];
    while (end-- > 0 && line_match(output->lines[end].text, "#*: [", numbers)) {
        if (!line_match(output->lines[end].text, "#!: [", numbers))
            continue;
        if (rank != NO_RANK)
            return NO_RANK;
        rank = clean_output_rank(numbers[0]);
    }
    return rank;
}

struct rank_failure timeout_blame_stall(const struct rank_failure_list *list)
{
    FOR_EACH(each, list->items, list->count) {
        const struct clean_output *output = &each->facts.output;
        for (size_t i = 0; i < output->count; i++)
            if (strstr(output->lines[i].text, "(marked by \"!\") is stalled for longer than"))
                return rank_failure_inferred(
                    VERDICT_KIND__HANG, rank_marked_as_stalled(output, i), output->lines[i].text,
                    "every rank must submit the same tensors; look for ranks with different "
                    "numbers of batches");
    }
    return (struct rank_failure){0};
}
