/* A request in progress. It ends, and is freed, with call_reply or one of the refusals. */
#pragma once

#include "daemon/daemon.h"

#define CALLER_NOBODY ((uid_t)-1)

/* From the kernel or from the key that opened the connection, never from the client. */
struct caller {
    uid_t
        uid; /* CALLER_NOBODY if a peer asks for no one, or for someone whom this box turns away */
    bool is_admin;
    bool is_remote; /* it did not come through the Unix socket */
    bool is_peer;   /* a daemon asks, perhaps this one */

    /* These last as long as the call, and are "" if there is none. */
    const char *user;      /* the name; for a peer, the one that it gave, even if uid is nobody */
    const char *node;      /* the peer's name */
    const char *address;   /* over TCP, the numeric address at which the caller reached this box */
    const char *interface; /* that has that address */
};

struct call {
    struct daemon *daemon;
    struct connection *connection;
    bool abandoned;
    struct caller caller;
    struct arena arena; /* the request, the reply, and the handler's own state */
    Request *request;
    Reply reply;

    uint64_t job_id; /* for a request about one job */
    struct job stored_job;

    void *state;
    void (*on_abandon)(struct call *call); /* lets a long poll end early */
};

/* Takes the arena's content. */
struct call *call_new(struct daemon *daemon, struct connection *connection, struct caller caller,
                      Request *request, struct arena *arena);

/* The client has gone. The handler still ends the call. */
void call_abandon(struct call *call);

void call_reply(struct call *call);
void call_refuse(struct call *call, RefusalKind kind, const char *format, ...) PRINTF_LIKE(3);
void call_refuse_with(struct call *call, RefusalKind kind, const struct error *error);

/* The job `job_id`, valid in this turn of the loop; or NULL, and the call has been refused. */
const struct job *call_find_job(struct call *call);

/* Replies with that job as it is now. */
void call_reply_with_job(struct call *call);

bool call_owns(const struct call *call, const struct job *job);
