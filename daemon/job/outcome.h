/* What an attempt's report amounts to. Pure. */
#pragma once

#include "daemon/job/job.h"

struct outcome {
    JobState state;
    int exit_code;
    char reason[1024]; /* empty on success */
};

struct outcome outcome_of(const Spec *spec, const Report *report);
