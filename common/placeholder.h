/* {{name}} placeholders in commands, environment values and paths. */
#pragma once

#include "common/arena.h"
#include "proto/spec.pb-c.h"

enum placeholder {
    PLACEHOLDER_ID,
    PLACEHOLDER_NAME,
    PLACEHOLDER_ATTEMPT,
    PLACEHOLDER_RANK,
    PLACEHOLDER_LOCAL_RANK,
    PLACEHOLDER_WORLD_SIZE,
    PLACEHOLDER_NODE_RANK,
    PLACEHOLDER_NODES,
    PLACEHOLDER_GPUS,
    PLACEHOLDER_MASTER_ADDR,
    PLACEHOLDER_MASTER_PORT,
    PLACEHOLDER_CONFIG,
    PLACEHOLDER_RUN_DIR,
    PLACEHOLDER_SEED,
    PLACEHOLDER_RANK_SEED,
    PLACEHOLDER_COUNT
};

/* A placeholder whose value is NULL is left as it stands. */
struct placeholder_values {
    const char *of[PLACEHOLDER_COUNT];
};

/* Puts values in as they are. They are not searched for placeholders in their turn. */
char *placeholder_expand(struct arena *arena, const char *text,
                         const struct placeholder_values *values);

/* Puts values into bash source, each escaped for the quoting that it stands in. */
char *placeholder_expand_shell(struct arena *arena, const char *script,
                               const struct placeholder_values *values);

/* The placeholders that a text, or any part of a spec, uses: bit 1 << PLACEHOLDER_*. */
uint32_t placeholder_set_of(const char *text);
uint32_t placeholder_set_of_spec(const Spec *spec);
