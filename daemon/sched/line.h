/*
 * The order in which waiting jobs are considered: by lift; then ordinary jobs before preemptible
 * ones; then overdue jobs, returning jobs and the rest; then by their owners' shares.
 */
#pragma once

#include "daemon/sched/sched.h"

struct line_entry {
    uint64_t key;
    uint32_t index;        /* of the job, in the pass's array */
    uint32_t arrival : 25; /* how many were added before it */
    uint32_t gpus : 7;
};

struct line {
    const struct sched_world *world;
    struct sched_job *const *jobs;
    uint32_t (*held)[2]; /* for each user, GPUs in ordinary and in preemptible jobs */
    struct line_entry *entries;
    struct line_entry *spare; /* as many, to sort into */
    size_t count;
    unsigned user_shift;
    bool has_preemptible;
};

void line_init(struct line *line, const struct sched_world *world, struct sched_job *const *jobs,
               size_t count);
void line_free(struct line *line);

/* Counts GPUs that a job has now against its owner. */
void line_count_held(struct line *line, const struct sched_job *job);

/* Adds one of the jobs, which waits. Indexes must rise. */
void line_add(struct line *line, size_t index);

/* Puts `entries` in order. */
void line_sort(struct line *line);

/* Answers without fetching the job. */
bool line_is_preemptible(const struct line_entry *entry);
