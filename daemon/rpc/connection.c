/* One client's connection. */
#include "daemon/rpc/connection.h"

#include "daemon/channel.h"
#include "daemon/rpc/rpc.h"

struct connection {
    struct daemon *daemon;
    struct caller caller;
    struct channel *channel;
    struct call *call;
};

static void connection_close(struct connection *connection)
{
    if (connection->call)
        call_abandon(connection->call);
    channel_close(connection->channel);
    free(connection);
}

static void on_request(void *context, void *request, struct arena *arena)
{
    struct connection *connection = context;
    connection->call = call_new(connection->daemon, connection, connection->caller, request, arena);
    rpc_dispatch(connection->call);
}

void connection_reply(struct connection *connection, const void *reply)
{
    connection->call = NULL;
    channel_send(connection->channel, reply);
}

static const char *complaint_about(int code)
{
    switch (code) {
    case -EPROTO:
        return "that was not a dtrain frame";
    case -EPROTONOSUPPORT:
        return "the client speaks a later protocol than this dtraind " DTRAIN_VERSION;
    case -EMSGSIZE:
        return "the request is larger than 24 MiB";
    case -EBADMSG:
        return "the request is malformed, or has a NUL byte in a string";
    default:
        return NULL;
    }
}

static void on_end(void *context, int code)
{
    struct connection *connection = context;
    Refusal refusal = REFUSAL__INIT;
    refusal.message = (char *)complaint_about(code);
    if (refusal.message) {
        Reply reply = REPLY__INIT;
        reply.refusal = &refusal;
        channel_send(connection->channel, &reply);
    }
    connection_close(connection);
}

void connection_open(struct daemon *daemon, int fd)
{
    static const struct channel_handlers handlers = {
        .type = &request__descriptor, .lockstep = true, .on_message = on_request, .on_end = on_end};

    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0) {
        close(fd);
        return;
    }
    struct connection *connection = xcalloc(1, sizeof *connection);
    connection->daemon = daemon;
    connection->caller = (struct caller){.uid = peer.uid, .is_admin = peer.uid == 0};
    connection->channel = channel_open(fd, &handlers, connection);
}
