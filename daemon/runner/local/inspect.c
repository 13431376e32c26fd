/* Reads an attempt's directory: the lock first, and then the files. */
#include "daemon/runner/local/inspect.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include "common/attempt/shim_files.h"
#include "common/base/file.h"
#include "common/os/process.h"
#include "common/wire/frame.h"
#include "daemon/runner/local/cgroup.h"

static int open_dir(const struct inspection *inspection)
{
    AUTO_FREE char *job = xstrdup(inspection->path);
    job[strcspn(job, "/")] = '\0';
    if ((mkdirat(inspection->jobs_fd, job, 0700) < 0 && errno != EEXIST) ||
        (mkdirat(inspection->jobs_fd, inspection->path, 0700) < 0 && errno != EEXIST))
        return -errno;
    int fd = openat(inspection->jobs_fd, inspection->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

/* Goes through /proc, since the state directory's path may be too long for a socket address. */
static int open_socket(int dir_fd, bool listening)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" SHIM_SOCKET, dir_fd);
    const struct sockaddr *target = (const struct sockaddr *)&address;

    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return -errno;
    if (!listening)
        return connect(fd, target, sizeof address) < 0 ? -errno : take_fd(&fd);
    unlinkat(dir_fd, SHIM_SOCKET, 0);
    return bind(fd, target, sizeof address) < 0 || listen(fd, 8) < 0 ? -errno : take_fd(&fd);
}

static int prepare_cgroup(const struct inspection *inspection, struct inspect_result *result)
{
    const char *cgroup = inspection->allocation->cgroup;
    int r = cgroup_make_attempt(cgroup, &result->error);
    if (r < 0)
        return r;
    const Containment *containment = inspection->allocation->containment;
    if (!containment || !containment->private_ports)
        return 0;
    if (!inspection->ports)
        return error_say(
            &result->error, -ENOTSUP,
            "it was promised private ports, which dtraind has lacked since its restart");
    result->ports_fd = port_map_tables(inspection->ports);
    AUTO_CLOSE int ranks = cgroup_open_for_ranks(cgroup, &result->error);
    size_t count = SHIM_USUAL_PORTS + inspection->launch->spec->n_private_ports;
    return ranks < 0 ? ranks : port_map_attach(inspection->ports, ranks, count, &result->error);
}

static int prepare(const struct inspection *inspection, struct inspect_result *result)
{
    AUTO_BUFFER struct buffer frame = {0};
    frame_pack(inspection->launch, &frame);
    int r = file_replace_at(result->dir_fd, SHIM_LAUNCH, frame.data, frame.size);
    if (r < 0)
        return error_set(&result->error, r, "cannot write its launch file");

    /* The socket is connected before the shim starts, so that the shim is always reachable. */
    r = result->listen_fd = open_socket(result->dir_fd, true);
    if (r >= 0)
        r = result->socket_fd = open_socket(result->dir_fd, false);
    if (r < 0)
        return error_set(&result->error, r, "cannot make its shim's socket");
    return is_empty(inspection->allocation->cgroup) ? 0 : prepare_cgroup(inspection, result);
}

/* Kills what a shim has left behind. Returns whether anything is still there. */
static bool kill_leftovers(const struct inspection *inspection, bool shim_saw_all_end)
{
    const Allocation *allocation = inspection->allocation;
    if (!is_empty(allocation->cgroup))
        return cgroup_remove_attempt(allocation->cgroup) == -EBUSY;
    return !shim_saw_all_end && process_kill_by_token(inspection->uid, allocation->token) > 0;
}

/*
 * The owner may have replaced the scratch folder with anything. So this follows no link, crosses no
 * mount, and removes nothing that the owner could not. Returns the folder's path if the job has
 * left files in it.
 */
static char *remove_scratch(const struct inspection *inspection, struct arena *arena)
{
    AUTO_BUFFER struct buffer name = {0};
    if (file_read_at(inspection->result.dir_fd, SHIM_SCRATCH, NAME_MAX, &name) < 0)
        return NULL;
    AUTO_CLOSE int parent = open(SHIM_SCRATCH_PARENT, O_PATH | O_DIRECTORY | O_CLOEXEC);
    struct open_how how = {.flags = O_PATH | O_DIRECTORY | O_CLOEXEC,
                           .resolve = RESOLVE_BENEATH | RESOLVE_NO_SYMLINKS | RESOLVE_NO_XDEV};
    AUTO_CLOSE int fd = (int)syscall(SYS_openat2, parent, buffer_text(&name), &how, sizeof how);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 ||
        (status.st_uid != inspection->uid && status.st_uid != geteuid()))
        return NULL;
    shim_files_empty_scratch(fd);
    if (unlinkat(parent, name.data, AT_REMOVEDIR) == 0)
        return NULL;
    return arena_printf(arena, SHIM_SCRATCH_PARENT "/%s", name.data);
}

static int read_unlocked(const struct inspection *inspection, struct inspect_result *result)
{
    int r = frame_read_file(result->dir_fd, SHIM_EXIT, &result->arena, &report__descriptor,
                            &result->report);
    if (r == 0 && result->report->ended_at)
        return INSPECT_ENDED;
    if (r == -EMFILE || r == -ENFILE)
        return error_set(&result->error, r, "cannot read its exit record");
    if (inspection->rebooted || faccessat(result->dir_fd, SHIM_MARK, F_OK, 0) == 0)
        return INSPECT_DIED;
    result->is_unstarted = true;
    if (!inspection->launch)
        return INSPECT_UNSTARTED;
    r = prepare(inspection, result);
    return r < 0 ? r : INSPECT_READY;
}

static int read_state(const struct inspection *inspection, struct inspect_result *result)
{
    result->dir_fd = open_dir(inspection);
    /* A directory that cannot even be made holds no shim. */
    result->is_unstarted = result->dir_fd == -ENOSPC;
    if (result->is_unstarted && !inspection->launch)
        return INSPECT_UNSTARTED;
    if (result->dir_fd < 0)
        return error_set(&result->error, result->dir_fd, "cannot open its directory");

    if (flock(result->dir_fd, LOCK_EX | LOCK_NB) == 0)
        return read_unlocked(inspection, result);
    if (errno != EWOULDBLOCK)
        return error_set(&result->error, -errno, "cannot lock its directory");
    result->socket_fd = open_socket(result->dir_fd, false);
    return INSPECT_RUNNING;
}

void inspect_run(struct inspection *inspection)
{
    struct inspect_result *result = &inspection->result;
    *result =
        (struct inspect_result){.dir_fd = -1, .listen_fd = -1, .socket_fd = -1, .ports_fd = -1};
    result->code = read_state(inspection, result);
    result->finding = result->code < 0 ? INSPECT_FAILED : (enum inspect_finding)result->code;

    if (result->finding == INSPECT_ENDED)
        result->leftovers = kill_leftovers(inspection, !result->report->unkillable);
    else if (result->finding == INSPECT_DIED || result->finding == INSPECT_UNSTARTED)
        result->leftovers = kill_leftovers(inspection, result->finding == INSPECT_UNSTARTED);
    if (result->finding == INSPECT_DIED || result->finding == INSPECT_ENDED)
        result->scratch = remove_scratch(inspection, &result->arena);
}

void inspect_result_clear(struct inspect_result *result)
{
    close_fd(&result->dir_fd);
    close_fd(&result->listen_fd);
    close_fd(&result->socket_fd);
    arena_clear(&result->arena);
}
