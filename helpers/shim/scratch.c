/* The private folder for the ranks' error files, the heartbeat and the job's sockets. */
#include "helpers/shim/scratch.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "common/attempt/shim_files.h"
#include "common/base/clock.h"
#include "common/base/file.h"
#include "common/spec/launch_context.h"

static int make_untouched_file(int dir_fd, const char *name, uid_t owner)
{
    AUTO_CLOSE int fd = openat(dir_fd, name, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0);
    if (fd < 0 || fchmod(fd, 0600) < 0 || futimens(fd, (struct timespec[2]){0}) < 0 ||
        fchown(fd, owner, (gid_t)-1) < 0)
        return -1;
    return take_fd(&fd);
}

static int make_socket(const struct scratch *scratch, const char *name, uid_t owner)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof(address.sun_path), "%s/%s", scratch->path, name);
    AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ||
        fchmodat(scratch->dir_fd, name, 0600, 0) < 0 ||
        fchownat(scratch->dir_fd, name, owner, (gid_t)-1, AT_SYMLINK_NOFOLLOW) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -1;
    return take_fd(&fd);
}

struct scratch_sockets scratch_make(struct scratch *scratch, struct arena *arena,
                                    const Launch *launch)
{
    const struct scratch_sockets none = {-1, -1};
    uid_t owner = launch->uid;
    char *path =
        arena_printf(arena, SHIM_SCRATCH_PARENT "/dtrain-job-%" PRIu64 "-XXXXXX", launch->job_id);
    if (!mkdtemp(path))
        return none;
    const char *name = basename(path);
    /* The daemon removes the folder by this name if the shim is killed. */
    file_replace_at(SHIM_DIR_FD, SHIM_SCRATCH, name, strlen(name));
    scratch->path = path;
    scratch->dir_fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    flock(scratch->dir_fd, LOCK_SH); /* systemd-tmpfiles skips a locked folder */
    scratch->heartbeat_fd = make_untouched_file(scratch->dir_fd, LAUNCH_HEARTBEAT, owner);
    if (launch->spec->resume_auto)
        scratch->save_request_fd = make_untouched_file(scratch->dir_fd, LAUNCH_SAVE_REQUEST, owner);
    AUTO_CLOSE int probe_fd =
        launch->spec->probe ? make_socket(scratch, LAUNCH_PROBE_SOCKET, owner) : -1;
    bool no_entry = launch->part && launch->part->no_entry;
    AUTO_CLOSE int exec_fd = no_entry ? -1 : make_socket(scratch, LAUNCH_EXEC_SOCKET, owner);
    if (scratch->heartbeat_fd < 0 || fchown(scratch->dir_fd, owner, (gid_t)-1) < 0) {
        scratch_remove(scratch);
        scratch->path = NULL;
        return none;
    }
    return (struct scratch_sockets){take_fd(&probe_fd), take_fd(&exec_fd)};
}

int64_t scratch_heartbeat(const struct scratch *scratch)
{
    struct stat status;
    if (fstat(scratch->heartbeat_fd, &status) < 0)
        return 0;
    return (int64_t)((uint64_t)status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec / 1000);
}

bool scratch_request_save(const struct scratch *scratch)
{
    return scratch->save_request_fd >= 0 && futimens(scratch->save_request_fd, NULL) == 0;
}

/* Neither unlinkat nor rmdir follows a link, or can remove what the owner could not. */
bool scratch_remove(struct scratch *scratch)
{
    if (!scratch->path)
        return true;
    shim_files_empty_scratch(scratch->dir_fd);
    close_fd(&scratch->save_request_fd);
    close_fd(&scratch->heartbeat_fd);
    close_fd(&scratch->dir_fd);
    return rmdir(scratch->path) == 0 || errno == ENOENT;
}
