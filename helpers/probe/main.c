/*
 * dtrain-probe: polls the probes in a job's Python processes, as the job's owner, and sends
 * ProbeSnapshots to the shim. proto/probe.proto describes how it is started.
 */
#include <ctype.h>
#include <signal.h>

#include "common/base/clock.h"
#include "common/os/privdrop.h"
#include "helpers/probe/peers.h"

#define LISTEN_FD 3
#define ANSWER_TIMEOUT SECOND
#define INTERVAL_MIN SECOND
#define INTERVAL_MAX (30 * SECOND)
#define INTERVAL_PER_COST 400 /* an answer holds the GIL, so it may take 0.25% of the time */

/* A round asks all processes at once, so that their answers can be compared. */
struct reader {
    struct peers peers;
    bool in_round;
    bool round_has_frames;
    bool shim_wants_frames;
    int64_t due; /* the end of this round, or the start of the next */
};

static bool wants_frames(const struct reader *reader)
{
    for (size_t i = 0; i < reader->peers.count; i++)
        if (reader->peers.items[i].wants_stacks)
            return true;
    return reader->shim_wants_frames;
}

static int64_t next_round(const struct peers *peers)
{
    int64_t cost = -1;
    for (size_t i = 0; i < peers->count; i++)
        if (peers->items[i].is_polled)
            cost = MAX(cost, MIN(peers->items[i].cost, INTERVAL_MAX / INTERVAL_PER_COST));
    return cost < 0 ? NEVER : clock_steady() + MAX(cost * INTERVAL_PER_COST, INTERVAL_MIN);
}

static void begin_round(struct reader *reader)
{
    reader->in_round = true;
    reader->round_has_frames = wants_frames(reader);
    reader->peers.changed = false;
    reader->due = clock_steady() + ANSWER_TIMEOUT;
    peers_ask(&reader->peers, reader->round_has_frames);
}

static void answer_stacks(struct arena *arena, struct peers *peers)
{
    FOR_EACH(peer, peers->items, peers->count) {
        if (peer->wants_stacks && peer->socket.output.size == 0) /* it has read the last one */
            frame_socket_send(&peer->socket, peers_snapshot(arena, peers, true));
        peer->wants_stacks = false;
    }
}

static void end_round(struct reader *reader)
{
    AUTO_ARENA struct arena arena = {0};
    ProbeSnapshot *snapshot = peers_snapshot(&arena, &reader->peers, false);
    snapshot->has_frames = reader->round_has_frames;
    peers_add_unsent(&arena, &reader->peers, snapshot);
    frame_write(STDOUT_FILENO, snapshot);
    if (reader->round_has_frames) {
        answer_stacks(&arena, &reader->peers);
        reader->shim_wants_frames = false;
    }
    reader->in_round = false;
    reader->due = next_round(&reader->peers);
}

static void advance(struct reader *reader)
{
    if (reader->in_round && (peers_have_answered(&reader->peers) || clock_steady() >= reader->due))
        end_round(reader);
    if (!reader->in_round &&
        (reader->peers.changed || wants_frames(reader) || clock_steady() >= reader->due))
        begin_round(reader);
    if (reader->in_round && peers_have_answered(&reader->peers))
        end_round(reader);
}

/* Returns false once the shim has closed its side. */
static bool await_events(struct reader *reader)
{
    const struct peers *peers = &reader->peers;
    struct pollfd fds[PEERS_MAX + 2] = {
        {.fd = STDIN_FILENO, .events = POLLIN},
        {.fd = peers->count < PEERS_MAX ? LISTEN_FD : -1, .events = POLLIN},
    };
    for (size_t i = 0; i < peers->count; i++)
        fds[i + 2] = frame_socket_pollfd(&peers->items[i].socket, POLLIN);
    int64_t wait = MIN(MAX(reader->due - clock_steady(), 0), HOUR);
    poll(fds, peers->count + 2, (int)howmany(wait, MILLISECOND));
    if (!fds[0].revents)
        return true;
    AUTO_ARENA struct arena arena = {0};
    ProbeRequest *request;
    if (frame_read(STDIN_FILENO, &arena, &probe_request__descriptor, &request) < 0)
        return false;
    reader->shim_wants_frames |= request->frames;
    return true;
}

static int send_last_snapshot(struct peers *peers)
{
    while (peers_receive(peers, LISTEN_FD))
        continue;
    AUTO_ARENA struct arena arena = {0};
    ProbeSnapshot *snapshot = peers_snapshot(&arena, peers, false);
    for (size_t i = 0; i < peers->exceptions.count; i++)
        ARENA_PUSH(&arena, snapshot->exceptions, snapshot->n_exceptions,
                   peers->exceptions.items[i].exception);
    peers_add_unsent(&arena, peers, snapshot);
    return frame_write(STDOUT_FILENO, snapshot);
}

int main(int argc, char **argv)
{
    if (argc != 2 || !isdigit((unsigned char)*argv[1])) {
        fputs("usage: dtrain-probe UID[:GROUP]\nThis program is for dtrain-shim to run.\n", stderr);
        return 2;
    }
    signal(SIGPIPE, SIG_IGN);
    struct error error;
    AUTO_IDENTITY struct identity identity = {0};
    if (privdrop_lookup_argument(argv[1], &identity, &error) < 0 ||
        privdrop_to(&identity, &error) < 0) {
        fprintf(stderr, "dtrain-probe: %s\n", error.message);
        return EXIT_FAILURE;
    }

    static struct reader reader;
    reader.due = NEVER;
    while (await_events(&reader)) {
        peers_receive(&reader.peers, LISTEN_FD);
        advance(&reader);
    }
    return send_last_snapshot(&reader.peers) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
