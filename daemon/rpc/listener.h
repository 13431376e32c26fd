/* The Unix socket that clients connect to. */
#pragma once

#include "common/error.h"
#include "daemon/loop.h"

struct daemon;

struct listener {
    const char *path; /* NULL unless it is bound */
    int fd;
    struct daemon *daemon; /* NULL until it accepts */
    uv_poll_t poll;
    uv_timer_t pause;
};

/* Replaces a dead daemon's socket, but not a live one's. Clients can connect, and wait. */
int listener_bind(struct listener *listener, const char *path, struct error *error);

/* Starts to serve them. Returns false if it does already, or is closed. */
bool listener_accept(struct listener *listener, struct daemon *daemon);

void listener_close(struct listener *listener);
