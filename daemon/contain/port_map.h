/* Gives a cgroup's processes TCP ports of their own, behind the numbers that they ask for. */
#pragma once

#include "common/error.h"

struct port_pair {
    uint16_t seen; /* by the job */
    uint16_t real; /* held by a bound socket that has SO_REUSEADDR */
};

/*
 * From now on, binding a `seen` port, or connecting to one at an address that this box has now,
 * takes the `real` one, and getsockname and getpeername hide that. Such a bind gets SO_REUSEADDR
 * (Linux 6.1), so that the holder is not in its way; a pair of equal ports asks for that alone.
 */
int port_map_attach(int cgroup_fd, const struct port_pair *pairs, size_t count,
                    struct error *error);
