/* Finds a job's MASTER_PORT. */
#pragma once

#include "common/error.h"
#include "proto/spec.pb-c.h"

/*
 * Picks a free port, and returns a socket that keeps the kernel from picking it again, or a
 * negative errno. A server with SO_REUSEADDR, as PyTorch's is, can still listen there.
 */
int port_reserve(const Spec *spec, uint32_t *port, struct error *error);
