/*
 * Tells a kill by the OOM killer from any other. The best source is the job's memory cgroup. Next
 * is the kernel's log, which names the victim, and last is the count for the whole node.
 */
#include "helpers/shim/proc/oom.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/clock.h"
#include "common/base/file.h"
#include "helpers/shim/proc/resources.h"

#define RECENT (40 * SECOND) /* torchrun may exit 30 s after a worker was killed */
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

static uint64_t read_count(const struct oom_watch *watch)
{
    if (watch->cgroup_fd >= 0)
        return resources_count_oom(watch->cgroup_fd).kills;
    AUTO_BUFFER struct buffer text = {0};
    file_read_at(AT_FDCWD, "/proc/vmstat", MIB, &text);
    const char *line = strstr(buffer_text(&text), "\noom_kill ");
    return line ? strtoull(line + strlen("\noom_kill "), NULL, 10) : 0;
}

/* In a container, the pids and uids in the kernel's log belong to another namespace. */
static int open_log(void)
{
    struct stat space;
    if (stat("/proc/self/ns/pid", &space) < 0 || space.st_ino != FIRST_PID_NAMESPACE)
        return -1;
    int fd = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd >= 0)
        lseek(fd, 0, SEEK_END);
    return fd;
}

void oom_begin(struct oom_watch *watch, int cgroup_fd, uid_t uid)
{
    bool counts = cgroup_fd >= 0 && faccessat(cgroup_fd, "memory.events", R_OK, 0) == 0;
    *watch = (struct oom_watch){
        .cgroup_fd = counts ? cgroup_fd : -1,
        .log_fd = counts ? -1 : open_log(),
        .uid = uid,
    };
    if (watch->log_fd < 0)
        watch->count = read_count(watch);
}

bool oom_parse_line(const char *line, pid_t *pid, uid_t *uid)
{
    static const char killed[] = "Killed process ";
    static const char user[] = " UID:";
    const char *victim = strstr(line, killed);
    const char *name_end = victim ? strrchr(victim, ')') : NULL;
    const char *owner = name_end ? strstr(name_end, user) : NULL;
    if (!owner)
        return false;
    *pid = (pid_t)strtol(victim + strlen(killed), NULL, 10);
    *uid = (uid_t)strtoul(owner + strlen(user), NULL, 10);
    return true;
}

static void add_kill(struct oom_watch *watch, pid_t pid)
{
    watch->kills[watch->next++ % OOM_KILLS_KEPT] = (struct oom_kill){clock_steady(), pid};
}

static void read_log(struct oom_watch *watch)
{
    char line[8 * KIB];
    ssize_t n;
    while ((n = read(watch->log_fd, line, sizeof(line) - 1)) > 0 || (n < 0 && errno == EPIPE)) {
        line[MAX(n, 0)] = '\0';
        pid_t pid;
        uid_t uid;
        if (oom_parse_line(line, &pid, &uid) && uid == watch->uid)
            add_kill(watch, pid);
    }
}

void oom_poll(struct oom_watch *watch)
{
    if (watch->log_fd >= 0) {
        read_log(watch);
        return;
    }
    uint64_t count = read_count(watch);
    for (uint64_t i = watch->count; i < MIN(count, watch->count + OOM_KILLS_KEPT); i++)
        add_kill(watch, 0);
    watch->count = MAX(watch->count, count);
}

bool oom_claim(struct oom_watch *watch, pid_t pid)
{
    oom_poll(watch);
    /* A count for the whole node is weak evidence, unless it has only just risen. */
    bool is_vague = watch->cgroup_fd < 0 && watch->log_fd < 0;
    int64_t oldest = clock_steady() - (is_vague && pid ? 2 * SECOND : RECENT);
    FOR_EACH(kill, watch->kills, OOM_KILLS_KEPT) {
        if (kill->seen_at == 0 || kill->seen_at < oldest || (pid && kill->pid && kill->pid != pid))
            continue;
        kill->seen_at = 0;
        watch->claimed_pid = kill->pid;
        return true;
    }
    return false;
}
