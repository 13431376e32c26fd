/* The two files by which a daemon that was away learns what became of an attempt. */
#pragma once

#include "common/error.h"
#include "proto/shim.pb-c.h"

/* Claims the one right to run this attempt. Returns 0 or a negative errno; -EEXIST if it is taken.
 */
int record_mark(int dir_fd);

/* Takes the room for the exit record, so that a disk that fills up cannot lose the outcome. */
int record_reserve(int dir_fd, uint32_t rank_count, struct error *error);

/* Makes the exit record appear, whole. Returns 0 or a negative errno. */
int record_exit(int dir_fd, const Report *report);
