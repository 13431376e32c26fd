/* Shows the queue and the ledger to the scheduler, and carries its decisions out. */
#pragma once

#include "daemon/loop.h"

struct daemon;
struct live_job;

struct dispatcher {
    bool started;
    uv_idle_t soon;
    uv_timer_t wake;
};

void dispatcher_init(struct daemon *daemon);

/* Nothing is decided before this, so that a restart can count on knowing its GPUs. */
void dispatcher_start(struct daemon *daemon);

/* Works out what a job needs, from its spec. */
void dispatcher_describe(struct live_job *live);

/* Starts what can start: now, or once for all that happens in this turn of the loop. */
void dispatcher_run(struct daemon *daemon);
void dispatcher_run_soon(struct daemon *daemon);
