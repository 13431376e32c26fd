/* Reads the messages of a job's processes, and sends them requests. It never blocks on one. */
#include "helpers/probe/peers.h"

#include <sys/socket.h>

#include "common/base/clock.h"

#define READ_SIZE (64 * KIB)
#define UNSENT_MAX 1000 /* samples, and event files */

static void accept_all(struct peers *peers, int listen_fd)
{
    while (peers->count < PEERS_MAX) {
        int fd = accept4(listen_fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd < 0)
            return;
        struct ucred sender = {0};
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &sender, &(socklen_t){sizeof(sender)});
        peers->items[peers->count++] = (struct peer){.socket.fd = fd, .pid = sender.pid};
    }
}

static void keep_status(struct peer *peer, const struct message *message)
{
    arena_clear(&peer->arena);
    peer->process = wire_copy(&peer->arena, message->process);
    peer->cost = message->cost;
    peer->is_asked = false;
}

static void start_polling(struct peers *peers, pid_t pid)
{
    FOR_EACH(peer, peers->items, peers->count)
        peer->is_polled |= peer->answers && peer->pid == pid;
    peers->changed = true;
}

/* Samples wait for the next snapshot, unless many have gathered. */
static void keep_unsent(struct peers *peers, const struct message *message)
{
    struct arena *arena = &peers->unsent_arena;
    ProbeSnapshot *unsent = &peers->unsent;
    if (message->type == MESSAGE_SAMPLE && unsent->n_samples < UNSENT_MAX)
        ARENA_PUSH(arena, unsent->samples, unsent->n_samples, wire_copy(arena, message->sample));
    if (message->type == MESSAGE_EVENT_FILE && unsent->n_event_files < UNSENT_MAX)
        ARENA_PUSH(arena, unsent->event_files, unsent->n_event_files,
                   arena_strdup(arena, message->path));
    peers->changed |= unsent->n_samples > UNSENT_MAX / 4 || unsent->n_event_files > 0;
}

static void keep_saving(struct peers *peers, pid_t pid, const struct message *message)
{
    ProbeSaving saving = peers->saving ? *peers->saving : (ProbeSaving)PROBE_SAVING__INIT;
    if (message->type == MESSAGE_SAVED) {
        saving.saved_steps = message->process->steps;
        saving.saves++;
    } else {
        saving.found = peers->changed = true;
        saving.waiting |= streq(message->state, "waiting");
        saving.problem = *message->problem ? (char *)message->problem : saving.problem;
        FOR_EACH(peer, peers->items, peers->count)
            if (peer->answers && peer->pid == pid)
                peer->saves_on_stop = streq(message->state, "ready");
    }
    AUTO_ARENA struct arena arena = {0};
    peers->saving = wire_copy(&arena, &saving);
    arena_clear(&peers->saving_arena);
    arena_adopt(&peers->saving_arena, &arena);
}

static void handle(struct peers *peers, struct peer *peer, const char *data)
{
    AUTO_ARENA struct arena arena = {0};
    struct message message = message_parse(&arena, data);
    message.process->pid = message.exception->pid = (uint32_t)peer->pid;
    if (message.type == MESSAGE_HELLO) {
        peers->changed |= !peers->loaded;
        peers->loaded = peer->answers = true;
        keep_status(peer, &message);
        exception_list_note_start(&peers->exceptions, &message);
    }
    if (message.type == MESSAGE_POLL)
        start_polling(peers, peer->pid);
    if (message.type == MESSAGE_STATUS)
        keep_status(peer, &message);
    if (message.type == MESSAGE_BREAKPOINT) {
        peers->changed = peer->at_breakpoint = true;
        keep_status(peer, &message);
    }
    if (message.type == MESSAGE_EXCEPTION)
        exception_list_add(&peers->exceptions, &message);
    keep_unsent(peers, &message);
    if (message.type == MESSAGE_SAVED || message.type == MESSAGE_RESUME)
        keep_saving(peers, peer->pid, &message);
    peer->wants_stacks |= message.type == MESSAGE_STACKS;
}

static void handle_whole_messages(struct peers *peers, struct peer *peer)
{
    struct buffer *input = &peer->socket.input;
    size_t done = 0;
    for (size_t size; (size = message_size(input->data + done, input->size - done)); done += size)
        handle(peers, peer, input->data + done);
    buffer_consume(input, done);
}

/* Returns false once the connection has ended, or has sent too long a message. */
static bool read_peer(struct peers *peers, struct peer *peer)
{
    struct buffer *input = &peer->socket.input;
    char chunk[READ_SIZE];
    frame_socket_flush(&peer->socket);
    for (size_t total = 0; total < MESSAGE_SIZE_MAX; total += sizeof(chunk)) {
        ssize_t got = read(peer->socket.fd, chunk, sizeof(chunk));
        if (got <= 0)
            return got < 0 && errno == EAGAIN;
        buffer_add(input, chunk, (size_t)got);
        handle_whole_messages(peers, peer);
        if (input->size > MESSAGE_SIZE_MAX)
            return false;
    }
    return true;
}

bool peers_receive(struct peers *peers, int listen_fd)
{
    accept_all(peers, listen_fd);
    bool was_full = peers->count == PEERS_MAX;
    FOR_EACH(peer, peers->items, peers->count) {
        if (read_peer(peers, peer))
            continue;
        peers->changed |= peer->is_polled || peer->at_breakpoint;
        frame_socket_close(&peer->socket);
        arena_clear(&peer->arena);
    }
    size_t kept = 0;
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i].socket.fd >= 0)
            peers->items[kept++] = peers->items[i];
    peers->count = kept;
    return was_full && kept < PEERS_MAX;
}

void peers_ask(struct peers *peers, bool frames)
{
    FOR_EACH(peer, peers->items, peers->count) {
        if (!peer->answers || !(frames || peer->is_polled))
            continue;
        peer->process->n_frames = 0;
        if (!peer->is_asked)
            peer->is_asked = send(peer->socket.fd, frames ? "f" : "s", 1, MSG_NOSIGNAL) == 1;
    }
}

bool peers_have_answered(const struct peers *peers)
{
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i].is_asked)
            return false;
    return true;
}

ProbeSnapshot *peers_snapshot(struct arena *arena, const struct peers *peers, bool all)
{
    ProbeSnapshot *snapshot = wire_new(arena, &probe_snapshot__descriptor);
    snapshot->taken_at = clock_wall();
    snapshot->loaded = peers->loaded;
    snapshot->saving = peers->saving ? wire_copy(arena, peers->saving) : NULL;
    FOR_EACH(peer, peers->items, peers->count) {
        if (peer->saves_on_stop && snapshot->saving)
            snapshot->saving->ready = true;
        if (peer->at_breakpoint)
            ARENA_PUSH(arena, snapshot->breakpoints, snapshot->n_breakpoints, peer->process);
        if (!peer->answers || !(all || peer->is_polled))
            continue;
        peer->process->silent = peer->is_asked;
        ARENA_PUSH(arena, snapshot->processes, snapshot->n_processes, peer->process);
    }
    return snapshot;
}

void peers_add_unsent(struct arena *arena, struct peers *peers, ProbeSnapshot *snapshot)
{
    snapshot->samples = peers->unsent.samples;
    snapshot->n_samples = peers->unsent.n_samples;
    snapshot->event_files = peers->unsent.event_files;
    snapshot->n_event_files = peers->unsent.n_event_files;
    peers->unsent = (ProbeSnapshot)PROBE_SNAPSHOT__INIT;
    arena_adopt(arena, &peers->unsent_arena);
}
