/* Follows one attempt. The socket only brings news early; whenever it closes, the files decide. */
#include <inttypes.h>

#include "daemon/channel.h"
#include "daemon/child.h"
#include "daemon/loop.h"
#include "daemon/runner/probe.h"
#include "daemon/runner/runner.h"
#include "daemon/shim/protocol.h"

#define LONGEST_PAUSE (500 * MILLISECOND)
#define SWEEP_PATIENCE (10 * SECOND)

struct run {
    struct arena arena;
    struct arena launch_arena; /* large, so it is kept only until a shim has it */
    struct probe probe;        /* a pool thread's, while that is running */
    run_event_fn *on_event;
    void *context;

    struct channel *channel;
    StopCause stop;
    int64_t time_limit;
    uint64_t pending_signals; /* bit n - 1 for signal n */
    struct error launch_error;

    uv_timer_t timer;
    int64_t pause;
    int64_t sweeping_since;
};

static void start_probe(struct run *run);

static void emit(struct run *run, struct job_event event)
{
    event.now = clock_wall();
    run->on_event(run->context, &event);
}

static void drop_launch(struct run *run)
{
    run->probe.launch = NULL;
    arena_clear(&run->launch_arena);
}

static void on_timer(uv_timer_t *timer)
{
    start_probe(timer->data);
}

static void probe_later(struct run *run)
{
    run->pause = MIN(2 * run->pause + MILLISECOND, LONGEST_PAUSE);
    loop_timer_start(&run->timer, on_timer, run->pause);
}

static void send_commands(struct run *run)
{
    if (!run->channel)
        return;
    ShimCommand command = SHIM_COMMAND__INIT;
    command.body_case = SHIM_COMMAND__BODY_TIME_LIMIT;
    command.time_limit = run->time_limit;
    channel_send(run->channel, &command);
    if (run->stop != STOP_CAUSE__NOT_STOPPED) {
        command.body_case = SHIM_COMMAND__BODY_STOP;
        command.stop = run->stop;
        channel_send(run->channel, &command);
    }
    for (; run->pending_signals; run->pending_signals &= run->pending_signals - 1) {
        command.body_case = SHIM_COMMAND__BODY_SIGNAL;
        command.signal = (uint32_t)__builtin_ctzll(run->pending_signals) + 1;
        channel_send(run->channel, &command);
    }
}

static void on_report(void *context, void *report, struct arena *arena)
{
    struct run *run = context;
    run->pause = 0;
    emit(run, (struct job_event){.type = JOB_REPORTED, .report = report});
}

static void on_hang_up(void *context, int code)
{
    struct run *run = context;
    channel_close(take_pointer(&run->channel));
    if (run->pause == 0)
        start_probe(run);
    else
        probe_later(run);
}

static void attach(struct run *run, int *socket_fd)
{
    static const struct channel_handlers handlers = {
        .type = &report__descriptor, .on_message = on_report, .on_end = on_hang_up};
    run->channel = channel_open(take_fd(socket_fd), &handlers, run);
    send_commands(run);
}

/* Shortages pass, so the attempt waits for that. Anything else would fail again. */
static void on_launch_failure(struct run *run, int code, const struct error *error)
{
    bool shortage = code == -ENOSPC || code == -EDQUOT || code == -EMFILE || code == -ENFILE ||
                    code == -ENOMEM || code == -EAGAIN;
    if (!shortage) {
        run->launch_error = *error;
        drop_launch(run);
    }
    probe_later(run);
}

static void start_shim(struct run *run, struct probe_result *result)
{
    struct child_options options = {
        .program = "dtrain-shim",
        .argument = run->probe.path, /* only so that ps tells shims apart */
        .fds =
            {-1, -1,
             STDERR_FILENO, [SHIM_DIR_FD] = result->dir_fd, [SHIM_LISTEN_FD] = result->listen_fd},
    };
    int r = child_start(&options, NULL, &result->error);
    if (r < 0) {
        on_launch_failure(run, r, &result->error);
        return;
    }
    /* Should it leave no mark, it is not tried again. */
    error_say(&run->launch_error, 0, "dtrain-shim ended at once; the daemon's log may say why");
    drop_launch(run);
    attach(run, &result->socket_fd);
}

static struct job_event last_event(struct run *run, const struct probe_result *result,
                                   Report *scratch)
{
    scratch->ended_at = clock_wall();
    if (result->finding == PROBE_ENDED)
        return (struct job_event){.type = JOB_FINISHED, .report = result->report};
    if (result->finding == PROBE_DIED)
        return (struct job_event){.type = run->probe.rebooted ? JOB_REBOOTED : JOB_VANISHED};
    scratch->stop_cause = run->stop;
    scratch->launch_error = run->launch_error.message;
    return (struct job_event){.type = JOB_FINISHED, .report = scratch};
}

/* Returns whether the run is over. */
static bool conclude(struct run *run, const struct probe_result *result)
{
    Report scratch = REPORT__INIT;
    struct job_event event = last_event(run, result, &scratch);
    if (!result->leftovers) {
        emit(run, event);
        return true;
    }

    if (!run->sweeping_since)
        run->sweeping_since = clock_steady();
    if (clock_steady() - run->sweeping_since > SWEEP_PATIENCE) {
        Report stuck = event.report ? *event.report : scratch;
        stuck.unkillable = true;
        emit(run, (struct job_event){.type = JOB_REPORTED, .report = &stuck});
    }
    probe_later(run);
    return false;
}

static void on_probed(void *probe)
{
    struct run *run = CONTAINER_OF(probe, struct run, probe);
    struct probe_result *result = &run->probe.result;
    bool over = false;

    if (result->finding == PROBE_READY) {
        start_shim(run, result);
    } else if (result->finding == PROBE_FAILED) {
        on_launch_failure(run, result->code, &result->error);
    } else if (result->finding != PROBE_RUNNING) {
        over = conclude(run, result);
    } else if (result->socket_fd >= 0) {
        run->pause += MILLISECOND; /* until it speaks, so that a mute shim cannot make us spin */
        attach(run, &result->socket_fd);
    } else {
        probe_later(run);
    }

    probe_result_clear(result);
    if (over) {
        drop_launch(run);
        arena_clear(&run->arena);
        loop_close_and_free(&run->timer);
    }
}

static void do_probe(void *probe)
{
    probe_run(probe);
}

static void start_probe(struct run *run)
{
    if (run->stop != STOP_CAUSE__NOT_STOPPED)
        drop_launch(run);
    loop_offload(do_probe, on_probed, &run->probe);
}

struct run *run_ensure_started(const struct runner *runner, const Launch *launch,
                               const Allocation *allocation, StopCause stop, run_event_fn *on_event,
                               void *context)
{
    struct run *run = xcalloc(1, sizeof *run);
    *run = (struct run){.on_event = on_event,
                        .context = context,
                        .stop = stop,
                        .time_limit = launch->spec->time_limit};
    run->probe = (struct probe){
        .jobs_fd = runner->jobs_fd,
        .path = arena_printf(&run->arena, SHIM_DIR_FORMAT, launch->job_id, launch->attempt),
        .uid = launch->uid,
        .allocation = wire_copy(&run->arena, allocation),
        .rebooted = !streq(allocation->boot_id, runner->boot_id),
    };
    if (launch->submitter)
        run->probe.launch = wire_copy(&run->launch_arena, launch);
    else
        error_say(&run->launch_error, 0, "its environment cannot be read from the database");
    loop_timer_init(&run->timer, run);
    start_probe(run);
    return run;
}

void run_stop(struct run *run, StopCause cause)
{
    run->stop = cause;
    send_commands(run);
}

void run_set_time_limit(struct run *run, int64_t time_limit)
{
    run->time_limit = time_limit;
    send_commands(run);
}

void run_signal(struct run *run, int signal)
{
    run->pending_signals |= UINT64_C(1) << (signal - 1);
    send_commands(run);
}

void run_tell(struct run *run, const ShimCommand *command)
{
    if (run->channel && !channel_is_backed_up(run->channel))
        channel_send(run->channel, command);
}
