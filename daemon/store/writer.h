/*
 * Commits on a thread of its own, since one can take a good part of a second beside a checkpoint.
 * All that is written in one turn of the loop, or during the commit before, commits together.
 */
#pragma once

#include "daemon/store/sql.h"

enum writer_persistence {
    WRITER_UNTIL_DURABLE, /* if the commit fails, stay for the next try */
    WRITER_ONE_TRY,       /* if it fails, the write is dropped, or the callback told */
};

/* `failure` is NULL if the commit succeeded. */
typedef void writer_done_fn(void *context, const struct error *failure);

/* Takes the connection. The writer lasts as long as the process. */
struct writer *writer_start(struct sql *sql);

void writer_write(struct writer *writer, enum writer_persistence persistence, const char *text,
                  const struct sql_value *values);

/* Why the last commit failed, or NULL if it did not. */
const struct error *writer_failure(const struct writer *writer);

/* Calls back, from the loop, about the commit of everything written so far. */
void writer_then(struct writer *writer, enum writer_persistence persistence, writer_done_fn *done,
                 void *context);
