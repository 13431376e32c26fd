/* What happens between claiming an attempt and starting its ranks. */
#include "daemon/shim/startup.h"

#include "daemon/shim/files.h"
#include "daemon/shim/preflight.h"
#include "daemon/shim/scratch.h"

/* Files are stamped by a clock that lags a few milliseconds. Ours must not seem older than us. */
static void await_file_clock(struct shim *shim)
{
    const Spec *spec = shim->plan.launch->spec;
    if (!spec->resume_checkpoint && spec->n_expect == 0)
        return;
    for (int i = 0; i < 20 && clock_read(CLOCK_REALTIME_COARSE) < shim->report.started_at; i++)
        usleep(MILLISECOND);
}

/* Each begins when the one before has ended. */
static void (*const steps[])(struct shim *shim) = {
    files_make_run_dir, preflight_start,  files_find_checkpoint,
    files_follow_logs,  await_file_clock, scratch_make,
};

static bool is_held_up(const struct shim *shim)
{
    for (enum errand_kind kind = 0; kind < ERRAND_COUNT; kind++)
        if (errand_is_pending(shim, kind))
            return true;
    return shim->preflight || !is_empty(shim->report.launch_error) ||
           !is_empty(shim->report.preflight_failure);
}

bool startup_advance(struct shim *shim)
{
    while (!is_held_up(shim)) {
        if (shim->startup_step == COUNT_OF(steps))
            return true;
        steps[shim->startup_step++](shim);
    }
    return false;
}
