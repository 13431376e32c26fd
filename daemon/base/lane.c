/* Runs blocking work off the loop. A thread lasts for one task, so an idle daemon has none. */
#include "daemon/base/lane.h"

#include <pthread.h>
#include <sys/queue.h>

#include "common/base/memory.h"
#include "daemon/base/loop.h"

#define NO_THREAD_PAUSE (100 * MILLISECOND)

struct task {
    STAILQ_ENTRY(task) link;
    struct lane_state *lane;
    void (*work)(void *context);
    void (*done)(void *context);
    void *context;
    pthread_t thread;
    uv_async_t finished;
};

static struct lane_state {
    size_t free_threads;
    bool is_ready;
    STAILQ_HEAD(, task) waiting;
    STAILQ_HEAD(, task) running;
    uv_timer_t retry;
} lanes[LANE_COUNT] = {
    [LANE_ACCOUNTS] = {64}, [LANE_ATTEMPTS] = {4}, [LANE_LOGS] = {4},
    [LANE_CLEANUP] = {2},   [LANE_SLURM] = {1},    [LANE_SPOOL] = {2},
    [LANE_METRICS] = {1},   [LANE_SETTINGS] = {1}, [LANE_BACKUP] = {1},
};

static void *run_task(void *context)
{
    struct task *task = context;
    task->work(task->context);
    uv_async_send(&task->finished);
    return NULL;
}

static void start_waiting(struct lane_state *lane);

static void on_retry(uv_timer_t *timer)
{
    start_waiting(timer->data);
}

static void start_waiting(struct lane_state *lane)
{
    for (struct task *task; lane->free_threads > 0 && (task = STAILQ_FIRST(&lane->waiting));) {
        if (pthread_create(&task->thread, NULL, run_task, task) != 0) {
            loop_timer_start(&lane->retry, on_retry, NO_THREAD_PAUSE);
            return;
        }
        STAILQ_REMOVE_HEAD(&lane->waiting, link);
        STAILQ_INSERT_TAIL(&lane->running, task, link);
        lane->free_threads--;
    }
}

static void on_finished(uv_async_t *finished)
{
    struct task *task = finished->data;
    pthread_join(task->thread, NULL);
    loop_close_and_free(finished);
    STAILQ_REMOVE(&task->lane->running, task, task, link);
    task->lane->free_threads++;
    start_waiting(task->lane);
    if (task->done)
        task->done(task->context);
}

void lane_run(enum lane lane, void (*work)(void *context), void (*done)(void *context),
              void *context)
{
    struct lane_state *state = &lanes[lane];
    if (!state->is_ready) {
        STAILQ_INIT(&state->waiting);
        STAILQ_INIT(&state->running);
        loop_timer_init(&state->retry, state);
        state->is_ready = true;
    }

    struct task *task = xcalloc(1, sizeof *task);
    *task = (struct task){.lane = state, .work = work, .done = done, .context = context};
    uv_async_init(uv_default_loop(), &task->finished, on_finished);
    task->finished.data = task;
    STAILQ_INSERT_TAIL(&state->waiting, task, link);
    start_waiting(state);
}

void lane_finish_all(void)
{
    for (size_t i = 0; i < LANE_COUNT; i++) {
        if (i == LANE_ACCOUNTS)
            continue;
        struct task *task;
        STAILQ_FOREACH(task, &lanes[i].running, link)
            pthread_join(task->thread, NULL);
        STAILQ_FOREACH(task, &lanes[i].waiting, link)
            task->work(task->context);
    }
}
