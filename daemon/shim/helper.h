/* Runs dtrain-asuser, through which the shim does all that touches the owner's files. */
#pragma once

#include "common/error.h"
#include "daemon/shim/channel.h"
#include "proto/asuser.pb-c.h"

/* Returns its pid, with `channel` joined to its input and output, or a negative errno. */
pid_t helper_start(uid_t uid, struct channel *channel, struct error *error);

/* The answer of a helper that has ended. NULL, with `error` set, unless the task was done. */
const TaskResult *helper_result(struct channel *channel, struct arena *arena, struct error *error);
