/* Starts dtrain's own helper programs, and reaps them. */
#include "daemon/child.h"

#include "common/file.h"
#include "daemon/loop.h"

struct child {
    uv_process_t process;
    void (*on_exit)(void *context);
    void *context;
};

static void on_reaped(uv_process_t *process, int64_t status, int signal)
{
    struct child *child = process->data;
    if (child->on_exit)
        child->on_exit(child->context);
    loop_close_and_free(process);
}

int child_start(const struct child_options *options, struct child **child, struct error *error)
{
    uv_stdio_container_t fds[CHILD_FDS_MAX];
    for (size_t i = 0; i < CHILD_FDS_MAX; i++)
        fds[i] = (uv_stdio_container_t){.flags = options->fds[i] < 0 ? UV_IGNORE : UV_INHERIT_FD,
                                        .data.fd = options->fds[i]};
    AUTO_FREE char *path = file_helper_path(options->program);
    uv_process_options_t process = {
        .file = path,
        .args = (char *[]){(char *)options->program, (char *)options->argument, NULL},
        .cwd = "/",
        .flags = UV_PROCESS_DETACHED,
        .stdio = fds,
        .stdio_count = CHILD_FDS_MAX,
        .exit_cb = on_reaped,
    };

    struct child *started = xcalloc(1, sizeof *started);
    *started = (struct child){.on_exit = options->on_exit, .context = options->context};
    started->process.data = started;
    int r = uv_spawn(uv_default_loop(), &started->process, &process);
    if (r < 0) {
        loop_close_and_free(&started->process);
        return error_set(error, r, "cannot run %s", path);
    }
    if (child)
        *child = started;
    return 0;
}

void child_kill(struct child *child)
{
    uv_process_kill(&child->process, SIGKILL);
}
