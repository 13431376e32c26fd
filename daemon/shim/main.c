/* dtrain-shim: runs one attempt of a job to its end, whatever becomes of the daemon. */
#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>

#include "common/spec.h"
#include "daemon/shim/lifecycle.h"
#include "daemon/shim/port.h"
#include "daemon/shim/protocol.h"
#include "daemon/shim/record.h"

/* The signals that are not read stay blocked, so that writes fail with an error instead. */
static int open_signals(void)
{
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    sigaddset(&set, SIGHUP);
    sigaddset(&set, SIGPIPE);
    sigaddset(&set, SIGXFSZ);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    return fd;
}

static bool adopt_descriptors(void)
{
    return fcntl(SHIM_DIR_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(SHIM_LISTEN_FD, F_SETFD, FD_CLOEXEC) == 0 &&
           fcntl(SHIM_LISTEN_FD, F_SETFL, O_NONBLOCK) == 0;
}

/* All that comes before the mark, and so may happen twice. */
static int read_launch(struct shim *shim, struct error *error)
{
    Launch *launch = NULL;
    int r = frame_read_file(SHIM_DIR_FD, SHIM_LAUNCH, &shim->arena, &launch__descriptor, &launch);
    if (r < 0 || !launch->spec)
        return error_set(error, r < 0 ? r : -EBADMSG, "cannot read the launch request");
    if (!launch->submitter)
        launch->submitter = wire_new(&shim->arena, &submitter__descriptor);
    shim->plan.launch = launch;
    return members_open(&shim->members, launch->cgroup, error);
}

static int open_log(struct shim *shim)
{
    uint32_t attempt = shim->plan.launch ? shim->plan.launch->attempt : 0;
    shim->job_dir_fd = openat(SHIM_DIR_FD, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return log_writer_open(&shim->log, shim->job_dir_fd, attempt);
}

static int acquire(struct shim *shim, struct error *error)
{
    const Launch *launch = shim->plan.launch;
    int r = record_reserve(SHIM_DIR_FD, spec_process_count(launch->spec), error);
    if (r < 0)
        return r;
    r = identity_lookup(launch->uid, &shim->owner, error);
    if (r < 0)
        return r;
    shim->port_fd = port_reserve(launch->spec, &shim->plan.master_port, error);
    if (shim->port_fd < 0)
        return shim->port_fd;
    shim->report.master_port = shim->plan.master_port;

    /* There is a pipe for each rank. */
    getrlimit(RLIMIT_NOFILE, &shim->open_files);
    rlim_t most = shim->open_files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){most, most});
    return 0;
}

/* Fails only if the attempt is not ours to run. Any other trouble is its outcome. */
static int begin(struct shim *shim)
{
    struct error error;
    int r = read_launch(shim, &error);
    int marked = record_mark(SHIM_DIR_FD);
    if (marked < 0)
        return marked;

    shim->report.started_at = clock_wall();
    int opened = open_log(shim);
    if (r == 0 && opened < 0)
        r = error_set(&error, opened, "cannot open the job's log");
    if (r == 0)
        r = acquire(shim, &error);
    if (r < 0)
        lifecycle_refuse(shim, &error);
    else
        lifecycle_begin(shim);
    return 0;
}

static void obey(struct shim *shim, const ShimCommand *command)
{
    if (command->body_case == SHIM_COMMAND__BODY_STOP && command->stop != STOP_CAUSE__NOT_STOPPED)
        lifecycle_stop(shim, command->stop,
                       command->stop == STOP_CAUSE__CANCEL ? "cancelled" : "dtraind asks for it");
    if (command->body_case != SHIM_COMMAND__BODY_SIGNAL || command->signal == 0 ||
        command->signal >= NSIG)
        return;
    if (shim->phase == PHASE_PREPARING)
        shim_warn(shim, "SIG%s came before any rank had started, and was not delivered",
                  units_signal((int)command->signal).text);
    else
        members_signal(&shim->members, (int)command->signal);
}

/* Exits come first, so that a stop is never taken for the cause of one that preceded it. */
static void handle_events(struct shim *shim)
{
    bool told_to_end = false;
    struct signalfd_siginfo info;
    while (read(shim->signal_fd, &info, sizeof(info)) == sizeof(info))
        told_to_end |= info.ssi_signo != SIGCHLD;
    lifecycle_reap(shim);
    if (told_to_end)
        lifecycle_stop(shim, STOP_CAUSE__SHUTDOWN, "dtrain-shim was told to end");

    AUTO_ARENA struct arena arena = {0};
    for (const ShimCommand *command; (command = link_next_command(&shim->link, &arena));)
        obey(shim, command);
    channel_flush(&shim->helper);
}

static void await_events(const struct shim *shim, int64_t wait)
{
    struct pollfd fds[] = {
        {.fd = shim->signal_fd, .events = POLLIN}, {.fd = shim->failure_fd, .events = POLLIN},
        {.fd = SHIM_LISTEN_FD, .events = POLLIN},  channel_pollfd(&shim->link.peer, POLLIN),
        channel_pollfd(&shim->helper, 0),
    };
    wait = MIN(wait, DAY);
    struct timespec timeout = {.tv_sec = wait / SECOND, .tv_nsec = wait % SECOND * 1000};
    ppoll(fds, COUNT_OF(fds), &timeout, NULL);
}

static void supervise(struct shim *shim)
{
    for (int64_t wait = 0; shim->phase != PHASE_DONE;) {
        await_events(shim, wait);
        handle_events(shim);
        wait = lifecycle_advance(shim);
        link_publish(&shim->link, &shim->report);
    }
}

int main(void)
{
    static struct shim shim = {
        .report = REPORT__INIT,
        .link.peer.fd = -1,
        .members.cgroup_fd = -1,
        .port_fd = -1,
        .failure_fd = -1,
        .helper.fd = -1,
    };
    if (!adopt_descriptors()) {
        fputs("dtrain-shim: this program is only for dtraind to start\n", stderr);
        return 2;
    }
    shim.signal_fd = open_signals();
    int r = shim.signal_fd < 0 ? -errno : begin(&shim);
    if (r < 0) {
        fprintf(stderr, "dtrain-shim: cannot claim the attempt: %s\n", strerror(-r));
        return 1;
    }
    supervise(&shim);

    /* In this order, a daemon that sees the connection end finds the lock free. */
    close(SHIM_DIR_FD);
    close(SHIM_LISTEN_FD);
    channel_close(&shim.link.peer);
    return 0;
}
