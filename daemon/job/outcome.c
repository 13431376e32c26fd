/* What an attempt's report amounts to. */
#include "daemon/job/outcome.h"

#define SAY(outcome, ...) snprintf((outcome)->reason, sizeof(outcome)->reason, __VA_ARGS__)

/* The first rank to fail without having been told to stop, or NULL. */
static const Rank *find_culprit(const Report *report)
{
    const Rank *culprit = NULL;
    for (size_t i = 0; i < report->n_ranks; i++) {
        const Rank *rank = report->ranks[i];
        bool failed = rank->ended_at && !rank->stopped && (rank->exit_code || rank->signal);
        if (failed && (!culprit || rank->ended_at < culprit->ended_at))
            culprit = rank;
    }
    return culprit;
}

static void blame(struct outcome *outcome, const Rank *rank)
{
    outcome->exit_code = (int)(rank->signal ? 128 + rank->signal : rank->exit_code);
    if (!is_empty(rank->launch_error))
        SAY(outcome, "rank %u: %s", rank->rank, rank->launch_error);
    else if (rank->signal)
        SAY(outcome, "rank %u: killed by SIG%s", rank->rank, units_signal((int)rank->signal).text);
    else
        SAY(outcome, "rank %u: exited with code %u", rank->rank, rank->exit_code);
}

static bool all_exited(const Report *report)
{
    for (size_t i = 0; i < report->n_ranks; i++)
        if (!report->ranks[i]->ended_at)
            return false;
    return report->n_ranks > 0;
}

struct outcome outcome_of(const Spec *spec, const Report *report)
{
    struct outcome outcome = {.state = JOB_STATE__FAILED, .exit_code = JOB_NO_EXIT_CODE};
    const Rank *culprit = find_culprit(report);

    if (report->stop_cause == STOP_CAUSE__CANCEL) {
        outcome.state = JOB_STATE__CANCELLED;
        SAY(&outcome, "cancelled");
    } else if (report->stop_cause == STOP_CAUSE__TIME_LIMIT) {
        outcome.state = JOB_STATE__TIMEOUT;
        SAY(&outcome, "reached its time limit of %s", units_duration(spec->time_limit).text);
    } else if (report->stop_cause == STOP_CAUSE__SHUTDOWN) {
        SAY(&outcome, "stopped because the box, or its service for jobs, was shutting down");
    } else if (!is_empty(report->launch_error)) {
        SAY(&outcome, "could not start: %s", report->launch_error);
    } else if (culprit) {
        blame(&outcome, culprit);
    } else if (report->stop_cause == STOP_CAUSE__NOT_STOPPED && all_exited(report)) {
        outcome.state = JOB_STATE__SUCCEEDED;
        outcome.exit_code = 0;
    } else {
        outcome.state = JOB_STATE__LOST;
        SAY(&outcome, "its exit record does not say how it ended");
    }
    return outcome;
}
