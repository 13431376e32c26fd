/*
 * Orders the waiting jobs with two radix sorts. The first leaves each tier as one lane for each
 * user, in that user's own order. The second interleaves the lanes by share.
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

void line_init(struct line *line, const struct sched_world *world, size_t capacity)
{
    *line = (struct line){
        .world = world,
        .held = xcalloc(world->user_count, sizeof(*line->held)),
        .entries = xreallocarray(NULL, capacity, sizeof(struct line_entry)),
    };
}

void line_free(struct line *line)
{
    free(line->held);
    free(line->entries);
}

void line_count_held(struct line *line, const struct sched_job *job)
{
    line->held[job->user][job->preemptible] += gpu_set_count(job->gpus);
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
    line->entries[line->count] = (struct line_entry){
        .key = key_of(line->world, job),
        .index = (uint32_t)index,
        .arrival = line->count,
        .gpus = MIN(job->gpu_count, SCHED_GPUS_MAX),
    };
    line->count++;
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

static uint64_t lane_of(const struct line_entry *entry)
{
    return entry->key >> USER_SHIFT;
}

/* In GPU-hours. GPUs that a user would yield count only against their preemptible jobs. */
static double standing_of(const struct line *line, const struct line_entry *entry)
{
    size_t user = lane_of(entry) % SCHED_USERS_MAX;
    uint32_t held = line->held[user][false];
    if (line_is_preemptible(entry))
        held += line->held[user][true];
    return line->world->users[user].usage + HOURS_PER_GPU * held;
}

/* Floats that are not negative sort as their bits do. */
static uint32_t sortable(double standing)
{
    union {
        float value;
        uint32_t bits;
    } number = {standing > 0 ? (float)standing : 0};
    return number.bits;
}

/*
 * Gives each entry, in place of its user and rank, the standing that its user will have by its
 * turn. Writes them in the order of arrival, which then settles ties between users.
 */
static void key_by_standing(const struct line *line, struct line_entry *out)
{
    uint64_t lane = UINT64_MAX;
    double standing = 0;
    uint32_t least = 0;
    for (size_t i = 0; i < line->count; i++) {
        struct line_entry entry = line->entries[i];
        if (lane_of(&entry) != lane) {
            lane = lane_of(&entry);
            standing = standing_of(line, &entry);
            least = 0;
        }
        uint32_t turn = MAX(sortable(standing), least);
        least = turn + 1;
        standing += HOURS_PER_GPU * entry.gpus;
        entry.key = entry.key >> TIER_SHIFT << TIER_SHIFT | turn;
        out[entry.arrival] = entry;
    }
}

void line_sort(struct line *line)
{
    AUTO_FREE struct line_entry *spare = xreallocarray(NULL, line->count, sizeof(*spare));
    sort_by_key(line, &spare);
    if (line->count < 2 || lane_of(&line->entries[0]) == lane_of(&line->entries[line->count - 1]))
        return;
    key_by_standing(line, spare);
    swap_entries(line, &spare);
    sort_by_key(line, &spare);
}

bool line_is_preemptible(const struct line_entry *entry)
{
    return entry->key >> TIER_SHIFT & TIER_PREEMPTIBLE;
}
