/* Moves the ranks' output and dtrain's notes into the log. */
#include "daemon/shim/log_pump.h"

#include <poll.h>
#include <sys/ioctl.h>

#include "common/clock.h"

struct log_pump {
    struct worker worker;
    struct worker *follower;
    struct log_writer *writer;
    size_t count;
    struct pollfd *fds; /* each rank's pipe, and then the worker's wake_fd */
    bool *mid_line;
    pthread_mutex_t notes_lock;
    struct buffer notes; /* each ends in a NUL */
    char chunk[LOG_PAYLOAD_MAX];
};

/* Returns how many bytes it took from the pipe. */
static size_t move_chunk(struct log_pump *pump, uint32_t rank)
{
    size_t most = MIN(sizeof(pump->chunk), pump->writer->segment_max - LOG_HEADER_SIZE);
    ssize_t n = read(pump->fds[rank].fd, pump->chunk, most);
    if (n == 0)
        close_fd(&pump->fds[rank].fd);
    if (n <= 0)
        return 0;

    struct log_record record = {
        .kind = LOG_OUTPUT,
        .flags = pump->mid_line[rank] ? LOG_FLAG_MID_LINE : 0,
        .rank = rank,
        .time = clock_wall(),
        .data = pump->chunk,
        .size = (size_t)n,
    };
    if (log_writer_add(pump->writer, record))
        pump->mid_line[rank] = pump->chunk[n - 1] != '\n';
    return (size_t)n;
}

/* Moves what is there now, and does not wait for the end: a stranger may hold the pipe open. */
static void move_backlog(struct log_pump *pump, uint32_t rank)
{
    int left;
    if (pump->fds[rank].fd < 0 || ioctl(pump->fds[rank].fd, FIONREAD, &left) < 0)
        return;
    for (size_t moved = 1; left > 0 && moved > 0; left -= (int)moved)
        moved = move_chunk(pump, rank);
}

static void catch_up(struct log_pump *pump)
{
    pthread_mutex_lock(&pump->notes_lock);
    AUTO_BUFFER struct buffer notes = pump->notes;
    pump->notes = (struct buffer){0};
    pthread_mutex_unlock(&pump->notes_lock);

    for (uint32_t rank = 0; rank < pump->count; rank++)
        move_backlog(pump, rank);
    for (size_t at = 0; at < notes.size;) {
        struct log_record note = {.kind = LOG_NOTE, .time = clock_wall(), .data = notes.data + at};
        note.size = strlen(note.data);
        log_writer_add(pump->writer, note);
        at += note.size + 1;
    }
}

static void *run(void *context)
{
    struct log_pump *pump = context;
    struct pollfd *wake = &pump->fds[pump->count];
    *wake = (struct pollfd){.fd = pump->worker.wake_fd, .events = POLLIN};
    for (bool last = false; !last;) {
        poll(pump->fds, pump->count + 1, -1);
        for (uint32_t rank = 0; rank < pump->count; rank++)
            if (pump->fds[rank].revents)
                move_chunk(pump, rank);
        if (wake->revents) {
            last = worker_wait(&pump->worker);
            catch_up(pump);
        }
        if (pump->follower)
            worker_wake(pump->follower);
    }
    return NULL;
}

struct log_pump *log_pump_start(struct log_writer *writer, const int *pipes, size_t count,
                                struct worker *follower)
{
    struct log_pump *pump = xcalloc(1, sizeof(*pump));
    pump->follower = follower;
    pump->writer = writer;
    pump->count = count;
    pump->fds = xcalloc(count + 1, sizeof(*pump->fds));
    pump->mid_line = xcalloc(count + 1, sizeof(*pump->mid_line));
    for (size_t i = 0; i < count; i++)
        pump->fds[i] = (struct pollfd){.fd = pipes[i], .events = POLLIN};
    pthread_mutex_init(&pump->notes_lock, NULL);
    worker_start(&pump->worker, run, pump);
    return pump;
}

void log_pump_note(struct log_pump *pump, const char *sentence)
{
    pthread_mutex_lock(&pump->notes_lock);
    buffer_add(&pump->notes, sentence, strlen(sentence) + 1);
    pthread_mutex_unlock(&pump->notes_lock);
    worker_wake(&pump->worker);
}

void log_pump_finish(struct log_pump *pump)
{
    worker_ask_to_finish(&pump->worker);
    worker_join(&pump->worker);
    log_writer_close(pump->writer);
    for (size_t i = 0; i < pump->count; i++)
        close_fd(&pump->fds[i].fd);
    pthread_mutex_destroy(&pump->notes_lock);
    free(pump->mid_line);
    free(pump->fds);
    free(pump);
}
