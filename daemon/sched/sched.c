/* One pass: note what runs, put the waiting jobs in line, and decide for each in turn. */
#include "daemon/sched/sched.h"

#include "daemon/sched/decide.h"
#include "daemon/sched/forecast.h"
#include "daemon/sched/line.h"
#include "daemon/sched/preemption.h"

/* Further back, a start time would be a guess that costs more than it tells. */
#define FORECAST_PLACES 1000

/* Shares drift while jobs run, and can move a job that fits ahead of the reservation. */
#define DRIFT_INTERVAL (10 * MINUTE)

/* The line jumps about in memory, so jobs are fetched this many places early. */
#define FETCH_AHEAD 16

static void set_aside(struct sched_job *job, enum sched_verdict verdict, uint64_t other)
{
    job->decision = (struct sched_decision){.verdict = verdict, .other = other};
    job->reserved_since = 0;
}

static void prefetch(const struct sched_job *job)
{
    for (size_t offset = 0; offset < offsetof(struct sched_job, gpus) + 63; offset += 64)
        __builtin_prefetch((const char *)job + offset);
}

static void survey(struct pass *pass, struct line *line, struct sched_job *const *jobs,
                   size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (i + FETCH_AHEAD < count)
            prefetch(jobs[i + FETCH_AHEAD]);
        struct sched_job *job = jobs[i];
        if (job->state != SCHED_WAITING) {
            set_aside(job, SCHED_UNDECIDED, 0);
            pass_add_holder(pass, job);
            line_count_held(line, job);
        } else if (job->held) {
            set_aside(job, SCHED_WAIT_HELD, 0);
        } else if (job->dependency) {
            set_aside(job, SCHED_WAIT_DEPENDENCY, job->dependency);
        } else {
            line_add(line, job, i);
        }
    }
    preemption_find_borrowed(pass);
}

static void watch_the_clock(struct pass *pass, const struct sched_job *job)
{
    int64_t overdue_at = job->reserved_since + pass->world->policy->overtake;
    if (job->reserved_since && overdue_at > pass->now)
        pass_wake_at(pass, overdue_at);
    if (job->decision.verdict == SCHED_WAIT_RESERVATION)
        pass_wake_at(pass, pass->now + DRIFT_INTERVAL);
}

static void decide_in_turn(struct pass *pass, const struct line *line,
                           struct sched_job *const *jobs)
{
    uint32_t place = 0;
    for (size_t i = 0; i < line->count; i++) {
        if (i + FETCH_AHEAD < line->count)
            prefetch(jobs[line->entries[i + FETCH_AHEAD].index]);
        struct sched_job *job = jobs[line->entries[i].index];
        decide(pass, job);
        if (job->gpu_count && job->decision.verdict != SCHED_START)
            job->decision.place = ++place;
        watch_the_clock(pass, job);
    }
}

/* What nobody could use within a quota goes to preemptible jobs beyond theirs. */
static void lend_idle_gpus(struct pass *pass, const struct line *line,
                           struct sched_job *const *jobs)
{
    for (size_t i = 0; i < line->count && pass->free; i++) {
        if (!line_is_preemptible(&line->entries[i]))
            continue;
        struct sched_job *job = jobs[line->entries[i].index];
        if (job->decision.verdict == SCHED_WAIT_QUOTA && decide_loan(pass, job))
            pass_wake_at(pass, pass->now); /* to close the gap in the places */
    }
}

static bool is_blocked(const struct sched_job *job)
{
    enum sched_verdict verdict = job->decision.verdict;
    return verdict == SCHED_WAIT_GPUS || verdict == SCHED_WAIT_RESERVATION ||
           verdict == SCHED_WAIT_SHORT;
}

static void forecast_starts(const struct pass *pass, const struct line *line,
                            struct sched_job *const *jobs)
{
    struct forecast forecast = {0};
    for (size_t i = 0; i < MIN(line->count, FORECAST_PLACES); i++) {
        struct sched_job *job = jobs[line->entries[i].index];
        if (!is_blocked(job))
            continue;
        struct request request;
        decide_describe(pass, job, &request);
        int64_t start = forecast_book(&forecast, pass, &request);
        /* The forecast knows GPUs alone, and would promise too much to a job with other limits. */
        bool limited = job->max_parallel || pass->world->users[job->user].quota;
        job->decision.starts_at = limited && !job->decision.reserved ? 0 : start;
    }
}

int64_t sched_pass(const struct sched_world *world, struct sched_job *const *jobs, size_t count)
{
    AUTO(pass_free) struct pass pass;
    AUTO(line_free) struct line line;
    pass_init(&pass, world);
    line_init(&line, world, count);

    survey(&pass, &line, jobs, count);
    line_sort(&line);
    decide_in_turn(&pass, &line, jobs);
    lend_idle_gpus(&pass, &line, jobs);
    forecast_starts(&pass, &line, jobs);
    return pass.next_pass;
}
