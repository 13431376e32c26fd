/* Runs dtrain-asuser. */
#include "daemon/shim/helper.h"

#include <spawn.h>
#include <sys/socket.h>

#include "common/file.h"

pid_t helper_start(uid_t uid, struct channel *channel, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return error_set(error, -errno, "cannot make a socket for dtrain-asuser");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    AUTO_FREE char *path = file_helper_path("dtrain-asuser");
    AUTO_FREE char *user = xasprintf("%u", uid);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, theirs, STDOUT_FILENO);
    pid_t pid;
    int r = -posix_spawn(&pid, path, &actions, NULL, (char *[]){path, user, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    if (r < 0)
        return error_set(error, r, "cannot run %s", path);
    channel->fd = take_fd(&ours);
    return pid;
}

const TaskResult *helper_result(struct channel *channel, struct arena *arena, struct error *error)
{
    TaskResult *result;
    if (channel_receive(channel, arena, &task_result__descriptor, &result) <= 0)
        error_say(error, -EPIPE, "dtrain-asuser ended without an answer");
    else if (!is_empty(result->error))
        error_say(error, -EIO, "%s", result->error);
    else
        return result;
    return NULL;
}
