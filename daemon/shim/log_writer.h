/* Appends records to a job's log. Writing cannot fail: what does not fit becomes a counted gap. */
#pragma once

#include "common/log_record.h"

#define LOG_SEGMENT_MAX (4 * MIB)

struct log_writer {
    int dir_fd; /* borrowed */
    uint32_t attempt;
    int segment_fd;         /* or -1 until there is something to write */
    uint64_t segment_start; /* offsets in the stream */
    uint64_t end;
    uint64_t gap;     /* bytes dropped since the last record */
    uint64_t dropped; /* and in all */
    int failure;      /* why the last of them were: a negative errno */
};

/* Prepares to start a segment where the stream now ends. Returns 0 or a negative errno. */
int log_writer_open(struct log_writer *writer, int job_dir_fd, uint32_t attempt);

/* Fills in the record's attempt, and returns whether it was written. */
bool log_writer_add(struct log_writer *writer, struct log_record record);

/* Marks a gap that is still open, if it now can. */
void log_writer_close(struct log_writer *writer);
