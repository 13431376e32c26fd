/* What each box has, as it last said: enough to choose boxes from, but never a promise. */
#pragma once

#include "daemon/queue.h"

struct box_view {
    const char *name; /* its address, if it has never answered */
    bool is_self;
    bool answers;         /* when it was last asked */
    const char *problem;  /* if not, a sentence such as "box2 does not answer: ..." */
    const NodeInfo *info; /* its last answer, with `gpus` present; NULL if there has been none */
};

struct box_views {
    struct box_view *boxes; /* this box first */
    size_t count;
};

/* From now on the other boxes are asked every half minute. Call it after peers_start. */
void census_start(struct daemon *daemon);

/* This box as it is now, and the others as last heard. Valid in this turn of the loop. */
struct box_views census_views(struct daemon *daemon, struct arena *arena);

/*
 * Has the boxes asked at once, and then every second for as long as anybody watches. `on_change`
 * runs after each round that began after this call, even on a lone box, and may unwatch anybody.
 */
void census_watch(struct daemon *daemon, struct watcher *watcher);
void census_unwatch(struct watcher *watcher);

/* This box as it is now. It points into the ledger and the queue. */
NodeInfo *census_describe_self(const struct daemon *daemon, struct arena *arena);
GpuList *census_describe_gpus(const struct daemon *daemon, struct arena *arena);
