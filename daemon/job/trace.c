/* A job's GPU load and memory over its life. */
#include "daemon/job/trace.h"

#include "common/wire/wire.h"

static void merge(struct trace_bucket *into, const struct trace_bucket *other)
{
    into->readings += other->readings;
    into->idle_readings += other->idle_readings;
    into->load_sum += other->load_sum;
    into->memory_peak = MAX(into->memory_peak, other->memory_peak);
}

static void double_step(struct trace *trace)
{
    for (size_t i = 1; i < trace->count; i++) {
        merge(&trace->buckets[i / 2], &trace->buckets[i]);
        trace->buckets[i] = (struct trace_bucket){0};
    }
    trace->count = (trace->count + 1) / 2;
    trace->step *= 2;
}

void trace_add(struct trace *trace, const struct trace_reading *reading, int64_t first_step)
{
    if (trace->count == 0) {
        trace->started_at = reading->at;
        trace->step = MAX(first_step, 1);
    }
    int64_t age = MAX(reading->at - trace->started_at, 0);
    while (age / trace->step >= TRACE_BUCKETS)
        double_step(trace);
    trace->count = MAX(trace->count, (size_t)(age / trace->step) + 1);
    trace->memory_total = MAX(trace->memory_total, reading->memory_total);

    bool known = reading->load >= 0;
    struct trace_bucket one = {
        .readings = known,
        .idle_readings = known && reading->load < TRACE_IDLE_LOAD,
        .load_sum = known ? (uint64_t)MIN(reading->load, 100) : 0,
        .memory_peak = reading->memory_used,
    };
    merge(&trace->buckets[trace->count - 1], &one);
}

GpuTrace *trace_to_message(const struct trace *trace, struct arena *arena)
{
    GpuTrace *message = wire_new(arena, &gpu_trace__descriptor);
    message->started_at = trace->started_at;
    message->step = trace->step;
    message->memory_total = trace->memory_total;
    FOR_EACH(own, trace->buckets, trace->count) {
        TraceBucket *bucket = wire_new(arena, &trace_bucket__descriptor);
        bucket->readings = own->readings;
        bucket->idle_readings = own->idle_readings;
        bucket->load_sum = own->load_sum;
        bucket->memory_peak = own->memory_peak;
        ARENA_PUSH(arena, message->buckets, message->n_buckets, bucket);
    }
    return message;
}

void trace_from_message(struct trace *trace, const GpuTrace *message)
{
    *trace = (struct trace){0};
    if (!message || message->n_buckets > TRACE_BUCKETS || message->step <= 0 ||
        message->started_at < 0)
        return;
    trace->started_at = message->started_at;
    trace->step = message->step;
    trace->memory_total = message->memory_total;
    trace->count = message->n_buckets;
    for (size_t i = 0; i < trace->count; i++) {
        const TraceBucket *bucket = message->buckets[i];
        trace->buckets[i] = (struct trace_bucket){bucket->readings, bucket->idle_readings,
                                                  bucket->load_sum, bucket->memory_peak};
    }
}
