/* The daemon's settings, from its command line and its configuration file. */
#pragma once

#include "common/arena.h"
#include "common/error.h"

struct config {
    struct arena arena;
    const char *socket;
    const char *state_dir;
    const char *node_name;
    const char *cgroup; /* "auto", "none" or a path */
    uint64_t virtual_gpus;
    int64_t gpu_poll_interval;
    int64_t gpu_timeout;
    int64_t path_timeout;
};

/* Defaults, then the file, then the flags. The caller clears config->arena, even on failure. */
int config_load(struct config *config, int argc, char **argv, struct error *error);

/* Lists the flags. */
void config_print_help(FILE *out);
