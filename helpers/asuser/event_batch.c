/* Names, thins and sends the scalars of event files. */
#include "helpers/asuser/event_batch.h"

#include <libgen.h>

#include "common/scalars/curve.h"
#include "common/wire/frame.h"
#include "proto/asuser.pb-c.h"

#define SAMPLES_PER_MESSAGE 256

/* Keras writes one tag into train/ and validation/. The later folder's name is put before it. */
static struct event_series *find_series(struct event_batch *batch, const char *folder,
                                        const char *tag)
{
    bool is_taken = false;
    FOR_EACH(other, batch->series, batch->count) {
        if (streq(other->tag, tag) && streq(other->folder, folder))
            return other;
        is_taken |= streq(other->tag, tag);
    }
    if (batch->count == SCALARS_MAX)
        return NULL;
    struct event_series *series = &batch->series[batch->count++];
    *series = (struct event_series){xstrdup(tag), xstrdup(folder), CURVE__INIT};
    const char *slash = strrchr(folder, '/');
    series->unsent.name =
        is_taken ? xasprintf("%s/%s", slash ? slash + 1 : folder, tag) : xstrdup(tag);
    return series;
}

void event_batch_add(struct event_batch *batch, const char *path, const Sample *sample)
{
    AUTO_FREE char *copy = xstrdup(path);
    const char *folder = dirname(copy);
    for (size_t i = 0; i < sample->n_names; i++) {
        struct event_series *series = find_series(batch, folder, sample->names[i]);
        if (series)
            curve_put(&series->unsent, sample->step, sample->values[i]);
    }
    batch->highest_step = MAX(batch->highest_step, sample->step);
    batch->latest_at = MAX(batch->latest_at, sample->at);
}

static Sample *add_sample(struct arena *arena, TaskResult *message, int64_t step, int64_t at)
{
    Sample *sample = wire_new(arena, &sample__descriptor);
    sample->source = SAMPLE_SOURCE__SOURCE_EVENT_FILE;
    sample->step = step;
    sample->at = at;
    ARENA_PUSH(arena, message->samples, message->n_samples, sample);
    return sample;
}

/* The first sample has no value. It tells the step and the time that the files have reached. */
static int send_points(const struct event_batch *batch, Curve *curve, size_t from, int fd)
{
    AUTO_ARENA struct arena arena = {0};
    TaskResult message = TASK_RESULT__INIT;
    add_sample(&arena, &message, batch->highest_step, batch->latest_at);
    for (size_t i = from; i < MIN(from + SAMPLES_PER_MESSAGE, curve->n_steps); i++) {
        Sample *sample = add_sample(&arena, &message, curve->steps[i], 0);
        sample->names = &curve->name;
        sample->values = &curve->values[i];
        sample->n_names = sample->n_values = 1;
    }
    return frame_write(fd, &message);
}

int event_batch_send(struct event_batch *batch, int fd)
{
    int r = 0;
    for (size_t i = 0; i < batch->count; i++) {
        Curve *curve = &batch->series[i].unsent;
        uint64_t total = batch->series[i].total += curve->n_steps;
        curve_thin(curve, CURVE_POINTS_MAX * curve->n_steps / MAX(total, 1));
        for (size_t from = 0; r == 0 && from < curve->n_steps; from += SAMPLES_PER_MESSAGE)
            r = send_points(batch, curve, from, fd);
        curve_clear(curve);
    }
    batch->highest_step = 0;
    return r;
}

void event_batch_clear(struct event_batch *batch)
{
    while (batch->count > 0) {
        struct event_series *series = &batch->series[--batch->count];
        curve_clear(&series->unsent);
        free(series->unsent.name);
        free(series->folder);
        free(series->tag);
    }
}
