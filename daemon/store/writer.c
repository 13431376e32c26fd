/* Batches writes, and commits them on a thread of its own. */
#include "daemon/store/writer.h"

#include <sys/queue.h>

#include "daemon/base/journal.h"
#include "daemon/base/loop.h"
#include "daemon/store/space.h"

#define RETRY_DELAY (500 * MILLISECOND)

/* A statement, work for the thread, or a callback. */
struct step {
    STAILQ_ENTRY(step) link;
    enum writer_persistence persistence;
    struct arena arena;
    const char *text;
    const struct sql_value *values;
    writer_work_fn *work;
    writer_done_fn *done;
    void *context;
};

STAILQ_HEAD(batch, step);

struct writer {
    struct batch pending;
    bool busy; /* while true, the thread owns the last group of fields */
    bool failing;
    struct error failure;
    uv_idle_t soon;
    uv_timer_t retry;
    uv_async_t committed;
    uv_sem_t go;

    uv_thread_t thread;
    struct sql sql;
    struct space space;
    bool shrinking; /* the thread has work even without a batch */
    struct batch in_flight;
    int result;
    struct error error;
};

static int commit(struct writer *writer)
{
    struct sql *sql = &writer->sql;
    struct step *step = STAILQ_FIRST(&writer->in_flight);
    int r = sql_run(sql, "BEGIN", NULL, NULL, NULL, &writer->error);
    for (; step && r == 0; step = STAILQ_NEXT(step, link))
        if (step->text)
            r = sql_run(sql, step->text, step->values, NULL, NULL, &writer->error);
    if (r == 0)
        r = space_commit(&writer->space, &writer->error);
    if (r < 0)
        sql_script(sql, "ROLLBACK", &(struct error){0});
    if (r == -ENOSPC)
        space_reset_log(&writer->space);
    return r;
}

/* Commits each statement that frees room by itself. Returns whether any has deleted a row. */
static bool free_room(struct writer *writer)
{
    bool freed = false;
    struct step *step;
    STAILQ_FOREACH(step, &writer->in_flight, link)
        if (step->persistence == WRITER_FREES_ROOM &&
            sql_run(&writer->sql, step->text, step->values, NULL, NULL, &(struct error){0}) == 0)
            freed |= sqlite3_changes(writer->sql.db) > 0;
    return freed;
}

static void run_batch(struct writer *writer)
{
    writer->result = commit(writer);
    if (writer->result == -ENOSPC && free_room(writer)) {
        space_give_back(&writer->space);
        writer->result = commit(writer);
    }
    struct step *step;
    STAILQ_FOREACH(step, &writer->in_flight, link)
        if (step->work && writer->result == 0)
            step->work(step->values);
    writer->shrinking = space_give_back(&writer->space);
}

static void run_thread(void *context)
{
    struct writer *writer = context;
    for (;;) {
        uv_sem_wait(&writer->go);
        run_batch(writer);
        uv_async_send(&writer->committed);
    }
}

static void hand_over(struct writer *writer)
{
    if (writer->busy || (STAILQ_EMPTY(&writer->pending) && !writer->shrinking))
        return;
    STAILQ_CONCAT(&writer->in_flight, &writer->pending);
    writer->busy = true;
    uv_sem_post(&writer->go);
}

static void on_soon(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    hand_over(idle->data);
}

static void on_retry(uv_timer_t *timer)
{
    hand_over(timer->data);
}

static struct step *pop(struct batch *batch)
{
    struct step *step = STAILQ_FIRST(batch);
    if (step)
        STAILQ_REMOVE_HEAD(batch, link);
    return step;
}

static void step_free(struct step *step)
{
    arena_clear(&step->arena);
    free(step);
}

static void note_health(struct writer *writer)
{
    bool failing = writer->result < 0;
    if (failing && !writer->failing)
        journal(LOG_ERR, "cannot write to the database: %s; jobs run on", writer->error.message);
    if (!failing && writer->failing)
        journal(LOG_NOTICE, "the database can be written again");
    writer->failing = failing;
    writer->failure = writer->error;
}

const struct error *writer_failure(const struct writer *writer)
{
    return writer->failing ? &writer->failure : NULL;
}

static void finish_batch(struct writer *writer)
{
    note_health(writer);

    struct batch kept = STAILQ_HEAD_INITIALIZER(kept);
    for (struct step *step; (step = pop(&writer->in_flight));) {
        if (writer->failing && step->persistence != WRITER_ONE_TRY) {
            STAILQ_INSERT_TAIL(&kept, step, link);
            continue;
        }
        if (step->done)
            step->done(step->context, writer_failure(writer));
        step_free(step);
    }

    if (!STAILQ_EMPTY(&writer->pending))
        uv_idle_start(&writer->soon, on_soon);
    if (!STAILQ_EMPTY(&kept) || writer->shrinking)
        loop_timer_start(&writer->retry, on_retry, RETRY_DELAY);
    STAILQ_CONCAT(&kept, &writer->pending);
    STAILQ_CONCAT(&writer->pending, &kept);
    writer->busy = false;
}

static void on_committed(uv_async_t *async)
{
    finish_batch(async->data);
}

int writer_flush(struct writer *writer, struct error *error)
{
    STAILQ_CONCAT(&writer->in_flight, &writer->pending);
    run_batch(writer);
    finish_batch(writer);
    *error = writer->error;
    return writer->result;
}

int writer_start(struct sql *sql, struct writer **started, struct error *error)
{
    struct writer *writer = *started = xcalloc(1, sizeof *writer);
    writer->sql = *sql;
    *sql = (struct sql){0};
    int r = space_open(&writer->space, &writer->sql, error);
    if (r < 0)
        return r;
    STAILQ_INIT(&writer->pending);
    STAILQ_INIT(&writer->in_flight);

    uv_idle_init(uv_default_loop(), &writer->soon);
    uv_async_init(uv_default_loop(), &writer->committed, on_committed);
    writer->soon.data = writer->committed.data = writer;
    loop_timer_init(&writer->retry, writer);
    if (uv_sem_init(&writer->go, 0) < 0 ||
        uv_thread_create(&writer->thread, run_thread, writer) < 0)
        abort();
    return 0;
}

static void add(struct writer *writer, struct step model)
{
    struct step *step = xcalloc(1, sizeof *step);
    *step = model;
    STAILQ_INSERT_TAIL(&writer->pending, step, link);
    uv_idle_start(&writer->soon, on_soon);
}

void writer_write(struct writer *writer, enum writer_persistence persistence, const char *text,
                  const struct sql_value *values)
{
    struct step step = {.persistence = persistence, .text = text};
    step.values = sql_copy_values(&step.arena, values);
    add(writer, step);
}

void writer_after_commit(struct writer *writer, enum writer_persistence persistence,
                         writer_work_fn *work, const struct sql_value *values)
{
    struct step step = {.persistence = persistence, .work = work};
    step.values = sql_copy_values(&step.arena, values);
    add(writer, step);
}

void writer_then(struct writer *writer, enum writer_persistence persistence, writer_done_fn *done,
                 void *context)
{
    add(writer, (struct step){.persistence = persistence, .done = done, .context = context});
}
