/* Finds placeholders and their near misses, and expands them in plain text. */
#include "common/placeholder.h"

#include <ctype.h>

#include "common/spec_keys.h"
#include "common/text.h"

static const char *const names[PLACEHOLDER_COUNT] = {
    [PLACEHOLDER_ID] = "id",
    [PLACEHOLDER_NAME] = "name",
    [PLACEHOLDER_ATTEMPT] = "attempt",
    [PLACEHOLDER_RANK] = "rank",
    [PLACEHOLDER_LOCAL_RANK] = "local_rank",
    [PLACEHOLDER_WORLD_SIZE] = "world_size",
    [PLACEHOLDER_NODE_RANK] = "node_rank",
    [PLACEHOLDER_NODES] = "nodes",
    [PLACEHOLDER_GPUS] = "gpus",
    [PLACEHOLDER_MASTER_ADDR] = "master_addr",
    [PLACEHOLDER_MASTER_PORT] = "master_port",
    [PLACEHOLDER_CONFIG] = "config",
    [PLACEHOLDER_RUN_DIR] = "run_dir",
    [PLACEHOLDER_SEED] = "seed",
    [PLACEHOLDER_RANK_SEED] = "rank_seed",
    [PLACEHOLDER_CHECKPOINT] = "checkpoint",
};

const char *placeholder_first_name(uint32_t set)
{
    return names[__builtin_ctz(set)];
}

size_t placeholder_at(const char *text, enum placeholder *which)
{
    if (text[0] != '{' || text[1] != '{')
        return 0;
    for (*which = 0; *which < PLACEHOLDER_COUNT; ++*which) {
        const char *rest = text_after(text + 2, names[*which]);
        if (rest && text_after(rest, "}}"))
            return (size_t)(rest + 2 - text);
    }
    return 0;
}

char *placeholder_expand(struct arena *arena, const char *text,
                         const struct placeholder_values *values)
{
    AUTO_BUFFER struct buffer out = {0};
    while (*text) {
        enum placeholder which;
        size_t length = placeholder_at(text, &which);
        if (length && values->of[which]) {
            buffer_add_string(&out, values->of[which]);
            text += length;
        } else {
            buffer_add_char(&out, *text++);
        }
    }
    return arena_strdup(arena, buffer_text(&out));
}

uint32_t placeholder_set_of(const char *text)
{
    uint32_t set = 0;
    for (; text && *text; text++) {
        enum placeholder which;
        if (placeholder_at(text, &which))
            set |= UINT32_C(1) << which;
    }
    return set;
}

uint32_t placeholder_set_of_spec(const Spec *spec)
{
    uint32_t set = 0;
    for (const struct spec_key *key = spec_keys; key->name; key++)
        for (size_t i = 0; key->placeholders && i < spec_key_count(key, spec); i++)
            set |= placeholder_set_of(spec_key_text(key, spec, i));
    return set;
}

/* Short names tolerate fewer edits, so that {{i}} and {{out_dir}} stay the user's own. */
static const char *nearest_name(const char *word)
{
    const char *best = NULL;
    size_t least = SIZE_MAX;
    for (size_t i = 0; i < PLACEHOLDER_COUNT; i++) {
        size_t length = strlen(names[i]);
        size_t tolerated = length < 4 ? 0 : length < 9 ? 1 : 2;
        if (strlen(word) > length + tolerated || strlen(word) + tolerated < length)
            continue;
        size_t distance = text_distance(word, names[i]);
        if (distance <= tolerated && distance < least) {
            best = names[i];
            least = distance;
        }
    }
    return best;
}

static bool typo_at(const char *text, struct placeholder_typo *typo)
{
    char word[sizeof typo->written] = "";
    size_t size = 0;
    const char *end = text + 2;
    for (; isalnum((unsigned char)*end) || *end == '_' || *end == '-' || *end == ' '; end++) {
        if ((size_t)(end - text) + sizeof "}}" >= sizeof word)
            return false;
        if (*end != ' ')
            word[size++] = *end;
    }
    if (!text_after(end, "}}"))
        return false;
    snprintf(typo->written, sizeof typo->written, "%.*s", (int)(end + 2 - text), text);
    typo->meant = nearest_name(word);
    return typo->meant;
}

bool placeholder_find_typo(const char *text, struct placeholder_typo *typo)
{
    for (; *text; text++) {
        enum placeholder which;
        if (text[0] == '{' && text[1] == '{' && !placeholder_at(text, &which) &&
            typo_at(text, typo))
            return true;
    }
    return false;
}
