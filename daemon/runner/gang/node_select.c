/* Selects a gang's nodes: first those it holds, then those with room, then the shortest queues. */
#include "daemon/runner/gang/node_select.h"

/* Released GPUs may go to other jobs, so a gang that swapped nodes without limit could starve. */
#define SWAPS_MAX 3

enum preference {
    PREFER_HELD,
    PREFER_ROOM,
    PREFER_BUSY
};

struct candidate {
    const struct node_select_offer *offer;
    enum preference preference;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_candidates(const void *a, const void *b)
{
    const struct candidate *first = a;
    const struct candidate *second = b;
    if (first->preference != second->preference)
        return first->preference < second->preference ? -1 : 1;
    if (first->offer->waiting != second->offer->waiting)
        return first->offer->waiting < second->offer->waiting ? -1 : 1;
    if (first->offer->is_self != second->offer->is_self)
        return first->offer->is_self ? -1 : 1;
    return strcmp(first->offer->node, second->offer->node);
}

bool node_select_is_open(const struct gang *gang)
{
    uint32_t awaited = gang_awaited(gang);
    bool is_queued = awaited < gang->count && gang->members[awaited].phase == PART_PHASE__ENQUEUED;
    return !gang->go && !gang->stop && (gang->count == 0 || is_queued);
}

static const struct gang_member *member_on(const struct gang *gang, const char *node)
{
    for (uint32_t i = 0; i < gang->count; i++)
        if (streq(gang->members[i].node, node))
            return &gang->members[i];
    return NULL;
}

static bool holds(const struct gang *gang, const char *node)
{
    const struct gang_member *member = member_on(gang, node);
    return member && member->phase >= PART_PHASE__PREPARING;
}

/* Sorts the usable nodes into `ranked`, best first, and returns their number. */
static size_t rank(const struct gang *gang, const struct node_select_offer *offers, size_t count,
                   struct candidate *ranked)
{
    size_t found = 0;
    FOR_EACH(offer, offers, count)
        if (holds(gang, offer->node))
            ranked[found++] = (struct candidate){offer, PREFER_HELD};
        else if (offer->usable)
            ranked[found++] = (struct candidate){offer, offer->room ? PREFER_ROOM : PREFER_BUSY};
    qsort(ranked, found, sizeof *ranked, compare_candidates);
    return found;
}

static void take(struct gang *gang, const struct candidate *ranked, int64_t now)
{
    AUTO_FREE const char **nodes = xcalloc(gang->nodes, sizeof *nodes);
    for (uint32_t i = 0; i < gang->nodes; i++)
        nodes[i] = ranked[i].offer->node;
    qsort(nodes, gang->nodes, sizeof *nodes, compare_names);

    uint32_t kept = 0;
    while (kept < gang->count && streq(gang->members[kept].node, nodes[kept]))
        kept++;
    bool gives_up_gpus = kept < gang_awaited(gang);
    if (kept == gang->nodes || (gives_up_gpus && gang->swaps == SWAPS_MAX))
        return;
    gang->swaps += gives_up_gpus;
    gang_assign(gang, kept, nodes, now);
}

void node_select_assign(struct gang *gang, const struct node_select_offer *offers, size_t count,
                        int64_t now)
{
    if (!node_select_is_open(gang))
        return;
    /* If an awaited node has become unusable, the gang releases the GPUs on its other nodes. */
    for (size_t i = 0; i < count; i++)
        if (!offers[i].usable && member_on(gang, offers[i].node) && !holds(gang, offers[i].node))
            gang_assign(gang, 0, NULL, now);

    AUTO_FREE struct candidate *ranked = xcalloc(count, sizeof *ranked);
    if (rank(gang, offers, count, ranked) < gang->nodes)
        return;
    if (gang->count == 0 || ranked[gang->nodes - 1].preference != PREFER_BUSY)
        take(gang, ranked, now);
}
