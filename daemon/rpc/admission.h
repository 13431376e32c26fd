/* Whether this box can take a job at all. */
#pragma once

#include "daemon/daemon.h"

/* Refuses a spec, with its defaults, that could never start here or is one too many. */
int admission_check(const struct daemon *daemon, uid_t uid, const Spec *spec, struct error *error);
