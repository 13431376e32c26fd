/* One client's connection, and the limits that keep one user from crowding out the others. */
#include "daemon/rpc/connection.h"

#include "daemon/channel.h"
#include "daemon/rpc/rpc.h"

/* What all of one user's requests in progress may weigh. */
#define ALLOWANCE (4 * FRAME_SIZE_MAX)

/* A user who has connections. */
struct visitor {
    LIST_ENTRY(visitor) link;
    uid_t uid;
    size_t connections;
    size_t allowance;
};

struct connection {
    struct daemon *daemon;
    struct visitor *visitor;
    struct caller caller;
    struct channel *channel;
    struct call *call;
    uv_timer_t deadline; /* runs whenever it is the client's turn */
};

static LIST_HEAD(, visitor) visitors;

static struct visitor *visitor_enter(uid_t uid)
{
    struct visitor *visitor;
    LIST_FOREACH(visitor, &visitors, link)
        if (visitor->uid == uid)
            break;
    if (!visitor) {
        visitor = xcalloc(1, sizeof *visitor);
        *visitor = (struct visitor){.uid = uid, .allowance = ALLOWANCE};
        LIST_INSERT_HEAD(&visitors, visitor, link);
    }
    visitor->connections++;
    return visitor;
}

static void visitor_leave(struct visitor *visitor)
{
    if (--visitor->connections > 0)
        return;
    LIST_REMOVE(visitor, link);
    free(visitor);
}

static void connection_free(struct connection *connection)
{
    visitor_leave(connection->visitor);
    loop_close_and_free(&connection->deadline);
}

/* Gives the reason first, if there is one. */
static void hang_up(struct connection *connection, const char *reason)
{
    if (reason) {
        Refusal refusal = REFUSAL__INIT;
        refusal.message = (char *)reason;
        Reply reply = REPLY__INIT;
        reply.refusal = &refusal;
        channel_send(connection->channel, &reply);
    }
    channel_close(take_pointer(&connection->channel));
    if (connection->call)
        call_abandon(connection->call); /* it counts against the user until it has ended */
    else
        connection_free(connection);
}

static void on_deadline(uv_timer_t *timer)
{
    hang_up(timer->data, NULL);
}

static void start_deadline(struct connection *connection)
{
    loop_timer_start(&connection->deadline, on_deadline, connection->daemon->config.client_timeout);
}

static void on_request(void *context, void *request, struct arena *arena)
{
    struct connection *connection = context;
    uv_timer_stop(&connection->deadline);
    connection->call = call_new(connection->daemon, connection, connection->caller, request, arena);
    rpc_dispatch(connection->call);
}

void connection_reply(struct connection *connection, const void *reply)
{
    connection->call = NULL;
    if (!connection->channel) {
        connection_free(connection);
        return;
    }
    channel_send(connection->channel, reply);
    start_deadline(connection);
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
    case -ENOBUFS:
        return "you have too many large requests in progress; send them one at a time";
    default:
        return NULL;
    }
}

static void on_end(void *connection, int code)
{
    hang_up(connection, complaint_about(code));
}

/* The kernel's list, as it was at connect, so that no name has to be looked up. */
static bool is_in_group(int fd, const struct ucred *peer, gid_t group)
{
    socklen_t size = 0;
    getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    AUTO_FREE gid_t *groups = xcalloc(size, 1);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        size = 0;
    for (size_t i = 0; i < size / sizeof *groups; i++)
        if (groups[i] == group)
            return true;
    return peer->gid == group;
}

static int identify(const struct config *config, int fd, struct caller *caller)
{
    struct ucred peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) < 0)
        return -errno;
    const struct group_setting *admins = &config->admin_group;
    caller->uid = peer.uid;
    caller->is_admin = peer.uid == 0 || peer.uid == geteuid() ||
                       (admins->name && is_in_group(fd, &peer, admins->gid));
    return 0;
}

void connection_open(struct daemon *daemon, int fd)
{
    static const struct channel_handlers handlers = {
        .type = &request__descriptor, .lockstep = true, .on_message = on_request, .on_end = on_end};

    struct caller caller;
    if (identify(&daemon->config, fd, &caller) < 0) {
        close(fd);
        return;
    }
    struct connection *connection = xcalloc(1, sizeof *connection);
    *connection = (struct connection){
        .daemon = daemon, .visitor = visitor_enter(caller.uid), .caller = caller};
    connection->channel = channel_open(fd, &handlers, connection);
    channel_charge_to(connection->channel, &connection->visitor->allowance);
    loop_timer_init(&connection->deadline, connection);
    start_deadline(connection);

    uint64_t most = daemon->config.max_connections;
    if (most && caller.uid != 0 && connection->visitor->connections > most)
        hang_up(connection, "you have too many connections to dtraind; close some, or ask an "
                            "administrator to raise max_connections");
}
