/* Times one pass of the scheduler over a long queue. */
#pragma once

#include "tests/sim/lab.h"

#define SPEED_JOBS 100000

enum speed_queue {
    SPEED_ONE_SWEEP,
    SPEED_MANY_USERS, /* of all sizes and priorities, with the free GPUs reserved */
};

/* In CPU time. */
struct speed_figures {
    int64_t median;
    int64_t longest;
};

struct speed_figures speed_measure(enum speed_queue queue);
