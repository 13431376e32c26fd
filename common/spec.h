/* The rules of a job spec. The client applies them for quick answers, the daemon for safety. */
#pragma once

#include "common/arena.h"
#include "common/error.h"
#include "proto/spec.pb-c.h"

#define SPEC_FILE_MAX MIB
#define SPEC_CONFIG_MAX (16 * MIB)
#define SPEC_GPUS_MAX 256
#define SPEC_RANKS_MAX 1024

/* Checks all that needs no look at the box. Returns 0, or -EINVAL with error->key set. */
int spec_validate(const Spec *spec, struct error *error);
int spec_validate_submitter(const Submitter *submitter, const Spec *spec, struct error *error);

/*
 * Gives a valid spec its name, gpus, launch, ranks, rank_env, grace and stop_signal where it has
 * none. The result is valid too, and applying this again changes nothing.
 */
void spec_fill_defaults(Spec *spec, bool box_has_gpus, struct arena *arena);

/* How many processes dtrain starts for a spec with its defaults. */
static inline uint32_t spec_process_count(const Spec *spec)
{
    return spec->launch == LAUNCH_MODE__SELF ? 1 : spec->ranks;
}
