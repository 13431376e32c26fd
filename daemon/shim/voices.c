/* The ranks' pipes, and the last that each rank has said. */
#include "daemon/shim/voices.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>

#include "daemon/shim/tail.h"

#define LIMIT_PER_RANK (16 * KIB)
#define LIMIT_IN_ALL (768 * KIB)
#define STACKS_IN_ALL (4 * MIB)
#define PEEK_MAX MIB

struct voice {
    int fd;
    struct tail output;
    struct tail logged;
    bool stopped;
    uint64_t stopped_at;  /* in the output */
    struct buffer before; /* what came before that, which a long farewell must not push out */
};

struct voices {
    pthread_mutex_t lock;
    size_t limit;
    size_t kept; /* of each output: the limit, or more */
    uint64_t unattributed;
    size_t count;
    struct voice of[];
};

#define LOCKED(voices) AUTO(unlock) pthread_mutex_t *held __attribute__((unused)) = lock(voices)

static pthread_mutex_t *lock(struct voices *voices)
{
    pthread_mutex_lock(&voices->lock);
    return &voices->lock;
}

static void unlock(pthread_mutex_t **held)
{
    pthread_mutex_unlock(*held);
}

size_t voices_limit(size_t rank_count)
{
    return MIN(LIMIT_PER_RANK, LIMIT_IN_ALL / MAX(rank_count, 1));
}

struct voices *voices_new(const int *pipes, size_t count)
{
    struct voices *voices = xcalloc(1, sizeof(*voices) + count * sizeof(struct voice));
    pthread_mutex_init(&voices->lock, NULL);
    voices->kept = voices->limit = voices_limit(count);
    voices->count = count;
    for (size_t i = 0; i < count; i++)
        voices->of[i].fd = pipes[i];
    return voices;
}

void voices_free(struct voices *voices)
{
    for (struct voice *voice = voices->of; voice < voices->of + voices->count; voice++) {
        close_fd(&voice->fd);
        buffer_free(&voice->output.kept);
        buffer_free(&voice->logged.kept);
        buffer_free(&voice->before);
    }
    pthread_mutex_destroy(&voices->lock);
    free(voices);
}

size_t voices_count(const struct voices *voices)
{
    return voices->count;
}

int voices_pipe(const struct voices *voices, uint32_t rank)
{
    return voices->of[rank].fd;
}

size_t voices_read(struct voices *voices, uint32_t rank, char *data, size_t size)
{
    LOCKED(voices);
    struct voice *voice = &voices->of[rank];
    ssize_t n = read(voice->fd, data, size);
    if (n == 0)
        close_fd(&voice->fd);
    if (n <= 0)
        return 0;
    tail_add(&voice->output, voices->kept, data, (size_t)n);
    return (size_t)n;
}

void voices_add_logged(struct voices *voices, int rank, const char *data, size_t size)
{
    LOCKED(voices);
    if (rank < 0)
        voices->unattributed += size;
    else
        tail_add(&voices->of[rank].logged, voices->limit, data, size);
}

static size_t backlog(const struct voice *voice)
{
    int size;
    return voice->fd >= 0 && ioctl(voice->fd, FIONREAD, &size) == 0 ? (size_t)size : 0;
}

uint64_t voices_total(struct voices *voices, uint32_t rank)
{
    LOCKED(voices);
    const struct voice *voice = &voices->of[rank];
    return voice->output.total + backlog(voice) + voice->logged.total + voices->unattributed;
}

/* Copies what waits in the pipe, and leaves it there for the log. */
static void peek(const struct voice *voice, struct tail *tail, size_t limit)
{
    int ends[2];
    if (backlog(voice) == 0 || pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
        return;
    AUTO_CLOSE int copy = ends[0];
    AUTO_CLOSE int inlet = ends[1];
    fcntl(inlet, F_SETPIPE_SZ, fcntl(voice->fd, F_GETPIPE_SZ));
    tee(voice->fd, inlet, PEEK_MAX, SPLICE_F_NONBLOCK);
    char chunk[4 * KIB];
    for (ssize_t n; (n = read(copy, chunk, sizeof(chunk))) > 0;)
        tail_add(tail, limit, chunk, (size_t)n);
}

/* The output, as it will be once the pipe has been read. The caller frees it. */
static struct tail whole_output(const struct voice *voice, size_t limit)
{
    struct tail output = {.total = voice->output.total};
    tail_copy(&voice->output, 0, UINT64_MAX, limit, &output.kept);
    peek(voice, &output, limit);
    return output;
}

/* Returns the offset in the output up to which it has come. */
static uint64_t add_words_so_far(const struct voice *voice, size_t limit, struct buffer *out)
{
    struct tail output = whole_output(voice, limit);
    size_t for_output = MIN(output.kept.size, limit - MIN(voice->logged.kept.size, limit / 2));
    tail_copy(&voice->logged, 0, UINT64_MAX, limit - for_output, out);
    tail_copy(&output, 0, UINT64_MAX, for_output, out);
    buffer_free(&output.kept);
    return output.total;
}

void voices_mark_stopped(struct voices *voices, uint32_t rank)
{
    LOCKED(voices);
    struct voice *voice = &voices->of[rank];
    voice->stopped = true;
    voice->stopped_at = add_words_so_far(voice, voices->limit, &voice->before);
}

size_t voices_last_words(struct voices *voices, uint32_t rank, struct buffer *out)
{
    LOCKED(voices);
    const struct voice *voice = &voices->of[rank];
    size_t start = out->size;
    if (!voice->stopped) {
        add_words_so_far(voice, voices->limit, out);
        return out->size - start;
    }
    struct tail output = whole_output(voice, voices->limit);
    size_t after = MIN(output.total - MIN(output.total, voice->stopped_at), voices->limit / 2);
    size_t before = MIN(voice->before.size, voices->limit - after);
    buffer_add(out, buffer_text(&voice->before) + voice->before.size - before, before);
    tail_copy(&output, voice->stopped_at, UINT64_MAX, voices->limit - before, out);
    buffer_free(&output.kept);
    return before;
}

void voices_keep_more(struct voices *voices)
{
    LOCKED(voices);
    voices->kept = STACKS_IN_ALL / voices->count;
}

void voices_since_stopped(struct voices *voices, uint32_t rank, struct buffer *out)
{
    LOCKED(voices);
    const struct voice *voice = &voices->of[rank];
    if (!voice->stopped)
        return;
    struct tail output = whole_output(voice, voices->kept);
    tail_copy(&output, voice->stopped_at, UINT64_MAX, voices->kept, out);
    buffer_free(&output.kept);
}
