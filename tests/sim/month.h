/* Runs months of the workload under one policy, and measures them. */
#pragma once

#include "tests/sim/workload.h"

#define MONTH_SEEDS 20

struct month_trial {
    lab_scheduler *scheduler;
    struct sched_policy policy;
    double preemptible_sweeps;
    uint32_t months; /* with the seeds from 1 to this */
};

/* Over all months together. Each runs on until its last job is done. */
struct month_figures {
    size_t jobs;
    size_t never_started;
    double load;              /* GPU time asked for, over what the months have */
    double utilisation;       /* of GPU time, while some job waits */
    double worst_utilisation; /* in any one month */
    int64_t light_median;     /* waits */
    int64_t light_90th;
    int64_t whole_box_median;
    int64_t whole_box_longest;
};

struct month_figures month_run(const struct month_trial *trial);
