/* Finds a job's MASTER_PORT. */
#include "daemon/shim/port.h"

#include <netinet/in.h>
#include <sys/socket.h>

#define TRIES 100

/* Scripts hard-code these, having found them in PyTorch's manuals. */
static const uint32_t well_known[] = {29500, 29400, 12355, 23456};

static bool is_listed(uint32_t port, const uint32_t *ports, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (ports[i] == port)
            return true;
    return false;
}

static int bind_any(uint32_t *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET};
    socklen_t size = sizeof(address);
    int on = 1;
    /* SO_REUSEADDR comes last, or the kernel might pick a port that another shim holds. */
    AUTO_CLOSE int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0 ||
        setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) < 0)
        return -errno;
    *port = ntohs(address.sin_port);
    return take_fd(&fd);
}

int port_reserve(const Spec *spec, uint32_t *port, struct error *error)
{
    for (int i = 0; i < TRIES; i++) {
        AUTO_CLOSE int fd = bind_any(port);
        if (fd < 0)
            return error_set(error, fd, "cannot find a free port for MASTER_PORT");
        if (!is_listed(*port, well_known, COUNT_OF(well_known)) &&
            !is_listed(*port, spec->private_ports, spec->n_private_ports))
            return take_fd(&fd);
    }
    return error_say(error, -EADDRINUSE, "every free port is one of the job's private_ports");
}
