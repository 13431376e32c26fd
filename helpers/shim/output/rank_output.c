/* Reads the ranks' pipes, and keeps the tail of each rank's output. */
#include "helpers/shim/output/rank_output.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "common/base/clock.h"
#include "helpers/shim/output/byte_tail.h"
#include "helpers/shim/output/worker.h"

#define LIMIT_PER_RANK (16 * KIB)
#define LIMIT_IF_ALONE (64 * KIB) /* A lone process may be a launcher, with many ranks' output. */
#define LIMIT_IN_ALL (768 * KIB)
#define STACKS_IN_ALL (4 * MIB)
#define PEEK_MAX MIB

/* A terminal holds less than this, but does not tell how much. */
#define TERMINAL_BACKLOG_MAX (128 * KIB)

/* The main thread waits for the peeker thread at most this long in total, in each period. */
#define PEEK_TIMEOUT SECOND
#define PEEK_PERIOD (10 * SECOND)

struct stream {
    int fd;
    bool is_terminal;
    _Atomic uint64_t taken;  /* bytes read out of the pipe */
    struct byte_tail output; /* ahead of `taken` by the bytes that have only been peeked at */
    struct byte_tail logged;
    bool stopped;
    uint64_t stopped_at;  /* an offset in the output */
    struct buffer before; /* the tail at the stop, kept so that later output cannot displace it */
};

struct rank_output {
    pthread_mutex_t pipes_lock; /* guards calls on a pipe; the main thread never waits for it */
    _Atomic int64_t pipe_call_since; /* when the log's thread asked for pipes_lock, or 0 */
    pthread_mutex_t lock;            /* guards the rest; never held across a call on a pipe */

    /* Peeks into a pipe for the main thread, while the log's thread is busy writing. */
    struct worker peeker;
    bool has_peeker; /* most jobs never need one */
    struct stream *_Atomic wanted;
    pthread_cond_t peeked;
    int64_t peek_budget; /* what is left of PEEK_TIMEOUT until period_end */
    int64_t period_end;
    bool closed;

    size_t limit;
    size_t kept; /* bytes of each output: `limit` or more */
    uint64_t unattributed;
    size_t count;
    struct stream streams[];
};

#define LOCKED(rank_output) \
    AUTO(unlock) pthread_mutex_t *held __attribute__((unused)) = lock(rank_output)

static pthread_mutex_t *lock(struct rank_output *rank_output)
{
    pthread_mutex_lock(&rank_output->lock);
    return &rank_output->lock;
}

static void unlock(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

size_t rank_output_limit(size_t rank_count)
{
    return rank_count <= 1 ? LIMIT_IF_ALONE : MIN(LIMIT_PER_RANK, LIMIT_IN_ALL / rank_count);
}

/* Adds the bytes at `offset` of the output to its tail, skipping those that are already there. */
static void add_to_tail(struct rank_output *rank_output, struct stream *stream, uint64_t offset,
                        const char *data, size_t size)
{
    LOCKED(rank_output);
    size_t known = MIN(stream->output.total - offset, size);
    if (known < size)
        byte_tail_add(&stream->output, rank_output->kept, data + known, size - known);
}

static size_t backlog(const struct stream *stream)
{
    int size;
    if (stream->is_terminal)
        return stream->fd >= 0 ? TERMINAL_BACKLOG_MAX : 0;
    return stream->fd >= 0 && ioctl(stream->fd, FIONREAD, &size) == 0 ? (size_t)size : 0;
}

/* Copies the pipe's contents to the tail, and leaves them in the pipe for the log. */
static void peek(struct rank_output *rank_output, struct stream *stream)
{
    int ends[2];
    if (backlog(stream) == 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    AUTO_CLOSE int copy = ends[0];
    AUTO_CLOSE int write_end = ends[1];
    fcntl(write_end, F_SETPIPE_SZ, fcntl(stream->fd, F_GETPIPE_SZ));
    tee(stream->fd, write_end, PEEK_MAX, SPLICE_F_NONBLOCK);
    char chunk[4 * KIB];
    uint64_t offset = stream->taken;
    for (ssize_t n; (n = read(copy, chunk, sizeof(chunk))) > 0; offset += (size_t)n)
        add_to_tail(rank_output, stream, offset, chunk, (size_t)n);
}

/* poll is the only call on a pipe that does not take the pipe's mutex. */
static bool pipe_is_empty(struct rank_output *rank_output, const struct stream *stream)
{
    if (pthread_mutex_trylock(&rank_output->pipes_lock) != 0)
        return false;
    struct pollfd pipe = {.fd = stream->fd, .events = POLLIN};
    bool empty = poll(&pipe, 1, 0) >= 0 && !(pipe.revents & POLLIN);
    pthread_mutex_unlock(&rank_output->pipes_lock);
    return empty;
}

/* A terminal cannot be peeked into, so this waits until the log's thread has read what it holds. */
static void await_reader(struct rank_output *rank_output, const struct stream *stream)
{
    uint64_t enough = stream->taken + TERMINAL_BACKLOG_MAX;
    int64_t deadline = clock_steady() + PEEK_TIMEOUT;
    while (!pipe_is_empty(rank_output, stream) && stream->taken < enough &&
           clock_steady() < deadline)
        usleep(MILLISECOND);
}

static void *run_peeker(void *context)
{
    struct rank_output *rank_output = context;
    for (bool last = false; !last;) {
        last = worker_wait(&rank_output->peeker);
        struct stream *stream = rank_output->wanted;
        if (!stream)
            continue;
        if (stream->is_terminal) {
            await_reader(rank_output, stream);
        } else {
            pthread_mutex_lock(&rank_output->pipes_lock);
            peek(rank_output, stream);
            pthread_mutex_unlock(&rank_output->pipes_lock);
        }
        LOCKED(rank_output);
        rank_output->wanted = NULL;
        pthread_cond_signal(&rank_output->peeked);
    }
    return NULL;
}

static bool ensure_peeker(struct rank_output *rank_output)
{
    if (!rank_output->has_peeker)
        rank_output->has_peeker =
            worker_try_start(&rank_output->peeker, run_peeker, rank_output) == 0;
    return rank_output->has_peeker;
}

/* Brings a rank's tail up to date, unless the peeker is blocked. The caller holds the lock. */
static struct stream *refresh(struct rank_output *rank_output, uint32_t rank)
{
    struct stream *stream = &rank_output->streams[rank];
    int64_t began = clock_steady();
    if (began >= rank_output->period_end) {
        rank_output->peek_budget = PEEK_TIMEOUT;
        rank_output->period_end = began + PEEK_PERIOD;
    }
    if (rank_output->closed || rank_output->wanted || rank_output->peek_budget <= 0 ||
        pipe_is_empty(rank_output, stream) || !ensure_peeker(rank_output))
        return stream;

    rank_output->wanted = stream;
    worker_wake(&rank_output->peeker);
    struct timespec deadline = worker_deadline(rank_output->peek_budget);
    for (int code = 0; rank_output->wanted && code == 0;)
        code = pthread_cond_clockwait(&rank_output->peeked, &rank_output->lock, CLOCK_MONOTONIC,
                                      &deadline);
    rank_output->peek_budget -= clock_steady() - began;
    return stream;
}

struct rank_output *rank_output_new(const int *pipes, size_t count)
{
    struct rank_output *rank_output =
        xcalloc(1, sizeof(*rank_output) + count * sizeof(struct stream));
    pthread_mutex_init(&rank_output->pipes_lock, NULL);
    pthread_mutex_init(&rank_output->lock, NULL);
    pthread_cond_init(&rank_output->peeked, NULL);
    rank_output->kept = rank_output->limit = rank_output_limit(count);
    rank_output->count = count;
    for (size_t i = 0; i < count; i++) {
        rank_output->streams[i].fd = pipes[i];
        rank_output->streams[i].is_terminal = isatty(pipes[i]);
    }
    return rank_output;
}

void rank_output_close(struct rank_output *rank_output)
{
    pthread_mutex_lock(&rank_output->lock);
    rank_output->closed = true;
    pthread_mutex_unlock(&rank_output->lock);

    rank_output->pipe_call_since = clock_steady();
    if (rank_output->has_peeker) {
        worker_ask_to_finish(&rank_output->peeker);
        worker_join(&rank_output->peeker);
    }
    for (size_t i = 0; i < rank_output->count; i++)
        close_fd(&rank_output->streams[i].fd);
    rank_output->pipe_call_since = 0;
}

void rank_output_free(struct rank_output *rank_output)
{
    FOR_EACH(stream, rank_output->streams, rank_output->count) {
        buffer_free(&stream->output.kept);
        buffer_free(&stream->logged.kept);
        buffer_free(&stream->before);
    }
    pthread_cond_destroy(&rank_output->peeked);
    pthread_mutex_destroy(&rank_output->lock);
    pthread_mutex_destroy(&rank_output->pipes_lock);
    free(rank_output);
}

size_t rank_output_count(const struct rank_output *rank_output)
{
    return rank_output->count;
}

int rank_output_pipe(const struct rank_output *rank_output, uint32_t rank)
{
    return rank_output->streams[rank].fd;
}

static void enter_pipes(struct rank_output *rank_output)
{
    rank_output->pipe_call_since = clock_steady();
    pthread_mutex_lock(&rank_output->pipes_lock);
}

static void leave_pipes(struct rank_output *rank_output)
{
    pthread_mutex_unlock(&rank_output->pipes_lock);
    rank_output->pipe_call_since = 0;
}

size_t rank_output_read(struct rank_output *rank_output, uint32_t rank, char *data, size_t size)
{
    struct stream *stream = &rank_output->streams[rank];
    enter_pipes(rank_output);
    ssize_t n = read(stream->fd, data, size);
    if (n == 0 || (n < 0 && errno == EIO)) /* the latter is a terminal's end */
        close_fd(&stream->fd);
    size = (size_t)MAX(n, 0);
    add_to_tail(rank_output, stream, stream->taken, data, size);
    stream->taken += size;
    leave_pipes(rank_output);
    return size;
}

size_t rank_output_backlog(struct rank_output *rank_output, uint32_t rank)
{
    enter_pipes(rank_output);
    size_t size = backlog(&rank_output->streams[rank]);
    leave_pipes(rank_output);
    return size;
}

int64_t rank_output_blocked_for(const struct rank_output *rank_output)
{
    int64_t since = rank_output->pipe_call_since;
    return since ? clock_steady() - since : 0;
}

void rank_output_add_logged(struct rank_output *rank_output, int rank, const char *data,
                            size_t size)
{
    LOCKED(rank_output);
    if (rank < 0)
        rank_output->unattributed += size;
    else
        byte_tail_add(&rank_output->streams[rank].logged, rank_output->limit, data, size);
}

uint64_t rank_output_total(struct rank_output *rank_output, uint32_t rank)
{
    LOCKED(rank_output);
    const struct stream *stream = refresh(rank_output, rank);
    return stream->output.total + stream->logged.total + rank_output->unattributed;
}

static void copy_tail(const struct stream *stream, size_t limit, struct buffer *out)
{
    size_t for_output =
        MIN(stream->output.kept.size, limit - MIN(stream->logged.kept.size, limit / 2));
    byte_tail_copy(&stream->logged, 0, UINT64_MAX, limit - for_output, out);
    byte_tail_copy(&stream->output, 0, UINT64_MAX, for_output, out);
}

void rank_output_mark_stopped(struct rank_output *rank_output, uint32_t rank)
{
    LOCKED(rank_output);
    struct stream *stream = refresh(rank_output, rank);
    stream->stopped = true;
    stream->stopped_at = stream->output.total;
    copy_tail(stream, rank_output->limit, &stream->before);
}

size_t rank_output_tail(struct rank_output *rank_output, uint32_t rank, struct buffer *out)
{
    LOCKED(rank_output);
    const struct stream *stream = refresh(rank_output, rank);
    size_t start = out->size;
    if (!stream->stopped) {
        copy_tail(stream, rank_output->limit, out);
        return out->size - start;
    }
    size_t after = MIN(stream->output.total - stream->stopped_at, rank_output->limit / 2);
    size_t before = MIN(stream->before.size, rank_output->limit - after);
    buffer_add(out, buffer_text(&stream->before) + stream->before.size - before, before);
    byte_tail_copy(&stream->output, stream->stopped_at, UINT64_MAX, rank_output->limit - before,
                   out);
    return before;
}

void rank_output_keep_more(struct rank_output *rank_output)
{
    LOCKED(rank_output);
    rank_output->kept = STACKS_IN_ALL / rank_output->count;
}

void rank_output_since_stopped(struct rank_output *rank_output, uint32_t rank, struct buffer *out)
{
    LOCKED(rank_output);
    const struct stream *stream = refresh(rank_output, rank);
    if (stream->stopped)
        byte_tail_copy(&stream->output, stream->stopped_at, UINT64_MAX, rank_output->kept, out);
}
