/*
 * Orders the waiting jobs. A radix sort leaves each tier as one lane for each user, in that user's
 * own order, and a heap then merges the lanes by share.
 */
#include "daemon/sched/line.h"

/*
 * Each GPU that a user has, or is ahead in line for, counts as this many hours of use. Without
 * it, whoever had used the least would take every GPU that came free at once.
 */
#define HOURS_PER_GPU 24.0

/* A key's fields, from the least significant. The lowest key goes first. */
#define RANK_BITS 29
#define USER_SHIFT RANK_BITS
#define TIER_SHIFT (USER_SHIFT + 16)
#define RANK_MAX ((INT64_C(1) << RANK_BITS) - 1)

/* A tier is the lift, this bit and the urgency. */
#define TIER_PREEMPTIBLE 4

#define DIGIT_BITS 11
#define DIGITS (1 << DIGIT_BITS)

enum urgency {
    OVERDUE,
    RETURNING,
    ORDINARY
};

struct lane {
    const struct line_entry *next;
    const struct line_entry *end;
    double standing;
};

void line_init(struct line *line, const struct sched_world *world, size_t capacity)
{
    *line = (struct line){
        .world = world,
        .standing = xcalloc(world->user_count, sizeof(double)),
        .entries = xreallocarray(NULL, capacity, sizeof(struct line_entry)),
    };
    for (size_t i = 0; i < world->user_count; i++)
        line->standing[i] = world->users[i].usage;
}

void line_free(struct line *line)
{
    free(line->standing);
    free(line->entries);
}

void line_count_held(struct line *line, const struct sched_job *job)
{
    line->standing[job->user] += HOURS_PER_GPU * gpu_set_count(job->gpus);
}

static uint64_t make_key(const struct sched_job *job, enum urgency urgency, uint64_t user,
                         int64_t rank)
{
    uint64_t tier = (uint64_t)(INT16_MAX - job->lift) << 3 |
                    (job->preemptible ? TIER_PREEMPTIBLE : 0) | urgency;
    return tier << TIER_SHIFT | user << USER_SHIFT | (uint64_t)MIN(MAX(rank, 0), RANK_MAX);
}

static uint64_t key_of(const struct sched_world *world, const struct sched_job *job)
{
    /* Overdue jobs share one lane, in which the first to have had the reservation leads. */
    int64_t reserved_for = world->now - job->reserved_since;
    if (job->reserved_since && reserved_for >= world->policy->overtake)
        return make_key(job, OVERDUE, 0, RANK_MAX - reserved_for / SECOND);
    /* The odd middle keeps priorities near 0 from differing in more than the lowest digit. */
    int64_t rank = RANK_MAX / 2 + DIGITS / 2 - job->priority;
    return make_key(job, job->returning ? RETURNING : ORDINARY, job->user, rank);
}

void line_add(struct line *line, const struct sched_job *job, size_t index)
{
    line->entries[line->count++] =
        (struct line_entry){key_of(line->world, job), (uint32_t)index, job->gpu_count};
}

static void sort_by_digit(const struct line_entry *from, struct line_entry *to, size_t count,
                          unsigned shift)
{
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        starts[digit] += starts[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(from[i].key >> shift) % DIGITS]++] = from[i];
}

static void swap_entries(struct line *line, struct line_entry **spare)
{
    struct line_entry *old = line->entries;
    line->entries = *spare;
    *spare = old;
}

/* Stable, so equals stay in the order of submission. Skips the bits in which all keys agree. */
static void sort_by_key(struct line *line, struct line_entry **spare)
{
    uint64_t varying = 0;
    for (size_t i = 0; i < line->count; i++)
        varying |= line->entries[i].key ^ line->entries[0].key;
    while (varying) {
        unsigned shift = __builtin_ctzll(varying);
        sort_by_digit(line->entries, *spare, line->count, shift);
        swap_entries(line, spare);
        varying &= ~((uint64_t)(DIGITS - 1) << shift);
    }
}

static size_t user_of(const struct line_entry *entry)
{
    return (entry->key >> USER_SHIFT) % SCHED_USERS_MAX;
}

static bool goes_before(const struct lane *a, const struct lane *b)
{
    return a->standing != b->standing ? a->standing < b->standing : a->next->index < b->next->index;
}

static void sift_down(struct lane *heap, size_t count, size_t at)
{
    struct lane moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < count; at = child) {
        child += child + 1 < count && goes_before(&heap[child + 1], &heap[child]);
        if (!goes_before(&heap[child], &moved))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

/* Makes a heap of the lanes in the tier that begins at *at, and moves *at to its end. */
static size_t find_lanes(const struct line *line, size_t *at, struct lane *heap)
{
    const struct line_entry *entry = &line->entries[*at];
    const struct line_entry *end = &line->entries[line->count];
    size_t count = 0;
    for (uint64_t tier = entry->key >> TIER_SHIFT;
         entry < end && entry->key >> TIER_SHIFT == tier;) {
        const struct line_entry *first = entry;
        while (entry < end && entry->key >> USER_SHIFT == first->key >> USER_SHIFT)
            entry++;
        heap[count++] = (struct lane){first, entry, line->standing[user_of(first)]};
    }
    for (size_t i = count / 2; i-- > 0;)
        sift_down(heap, count, i);
    *at = (size_t)(entry - line->entries);
    return count;
}

static void merge_lanes(struct lane *heap, size_t count, struct line_entry *out)
{
    while (count) {
        *out = *heap->next++;
        heap->standing += HOURS_PER_GPU * out++->gpus;
        if (heap->next == heap->end)
            *heap = heap[--count];
        sift_down(heap, count, 0);
    }
}

void line_sort(struct line *line)
{
    AUTO_FREE struct line_entry *spare = xreallocarray(NULL, line->count, sizeof(*spare));
    AUTO_FREE struct lane *heap = xcalloc(line->world->user_count, sizeof(*heap));
    sort_by_key(line, &spare);
    for (size_t at = 0; at < line->count;) {
        struct line_entry *out = &spare[at];
        merge_lanes(heap, find_lanes(line, &at, heap), out);
    }
    swap_entries(line, &spare);
}

bool line_is_preemptible(const struct line_entry *entry)
{
    return entry->key >> TIER_SHIFT & TIER_PREEMPTIBLE;
}
