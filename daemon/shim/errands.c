/* What dtrain-asuser does for an attempt. */
#include "daemon/shim/errands.h"

#include <signal.h>

#include "common/spec.h"
#include "daemon/shim/helper.h"

static int start_helper(struct shim *shim, struct error *error)
{
    pid_t pid = helper_start(shim->owner.uid, &shim->helper, error);
    if (pid < 0)
        return pid;
    shim->members.helper = pid;
    return 0;
}

static Task new_task(const struct shim *shim, Task__BodyCase kind)
{
    Task task = TASK__INIT;
    task.umask = shim->plan.launch->submitter->umask;
    task.body_case = kind;
    return task;
}

int errands_begin_run_dir(struct shim *shim, struct error *error)
{
    int r = start_helper(shim, error);
    if (r < 0)
        return r;

    bool must_be_new;
    PrepareTask prepare = PREPARE_TASK__INIT;
    prepare.run_dir = plan_wanted_run_dir(&shim->arena, &shim->plan, &must_be_new);
    prepare.must_be_new = must_be_new;
    prepare.config_path = plan_config_copy(&shim->arena, &shim->plan);
    prepare.config = shim->plan.launch->submitter->config;
    Task task = new_task(shim, TASK__BODY_PREPARE);
    task.prepare = &prepare;
    channel_send(&shim->helper, &task);
    return 0;
}

int errands_end_run_dir(struct shim *shim, struct error *error)
{
    const TaskResult *result = helper_result(&shim->helper, &shim->arena, error);
    channel_close(&shim->helper);
    if (!result)
        return -EIO;
    if (!result->resolved || is_empty(result->resolved->run_dir))
        return error_say(error, -EPROTO, "dtrain-asuser did not say which run_dir it made");
    shim->plan.run_dir = shim->report.run_dir = result->resolved->run_dir;
    return 0;
}

static void warn_of_output(struct shim *shim, const struct error *error)
{
    shim_warn(shim, "the output file is incomplete: %s", error->message);
}

void errands_begin_output(struct shim *shim)
{
    const Spec *spec = shim->plan.launch->spec;
    struct error error;
    if (start_helper(shim, &error) < 0) {
        warn_of_output(shim, &error);
        return;
    }

    AppendTask append = APPEND_TASK__INIT;
    append.path = plan_path(&shim->arena, &shim->plan, spec->output);
    Task task = new_task(shim, TASK__BODY_APPEND);
    task.append = &append;
    shim->output = (struct output){
        .job_dir_fd = shim->job_dir_fd,
        .offset = shim->log.end,
        .labelled = spec_process_count(spec) > 1,
        .fd = shim->helper.fd,
    };
    frame_pack(&task, &shim->output.text);
    output_start(&shim->output);
    shim->has_output = true;
}

void errands_end_output(struct shim *shim)
{
    struct error error;
    if (!helper_result(&shim->helper, &shim->arena, &error))
        warn_of_output(shim, &error);
}

void errands_abandon(struct shim *shim)
{
    if (shim->members.helper)
        kill(shim->members.helper, SIGKILL);
    if (shim->has_output)
        output_stop(&shim->output);
    shim->has_output = false;
    channel_close(&shim->helper);
}
