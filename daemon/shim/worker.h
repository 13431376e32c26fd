/* A thread that the main one can wake, and ask to finish. */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

struct worker {
    pthread_t thread;
    int wake_fd; /* readable once woken */
    atomic_bool finishing;
};

/* Aborts if there is no room for a thread, as allocation does. */
void worker_start(struct worker *worker, void *(*run)(void *), void *context);

void worker_wake(struct worker *worker);
void worker_ask_to_finish(struct worker *worker);
void worker_join(struct worker *worker);

/* For the thread: waits to be woken, and returns whether this round of work is its last. */
bool worker_wait(struct worker *worker);
