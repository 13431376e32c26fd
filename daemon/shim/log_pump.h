/* Moves the ranks' output and dtrain's notes into the log, on a thread: a disk can be slow. */
#pragma once

#include "daemon/shim/log_writer.h"
#include "daemon/shim/worker.h"

/*
 * Takes over the non-blocking pipes, indexed by rank, and borrows the writer until log_pump_finish.
 * Wakes `follower`, unless that is NULL, whenever the log has grown.
 */
struct log_pump *log_pump_start(struct log_writer *writer, const int *pipes, size_t count,
                                struct worker *follower);

/* Logs a sentence, after the output that is waiting in the pipes. */
void log_pump_note(struct log_pump *pump, const char *sentence);

/* Logs what is left, closes the pipes and the writer, and frees the pump. */
void log_pump_finish(struct log_pump *pump);
