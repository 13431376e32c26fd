/*
 * How dtrain-shim is started, and what it leaves in <state>/jobs/<id>/attempt-<n>/.
 * Its logs go one level up. The launch and the exit record hold one frame each.
 */
#pragma once

/* The attempt's directory, under flock. The shim holds the lock for as long as it lives. */
#define SHIM_DIR_FD 3

/*
 * The socket that listens at SHIM_SOCKET. It sends Reports and receives ShimCommands. A new
 * connection replaces the old one.
 */
#define SHIM_LISTEN_FD 4

/*
 * The tables of common/os/bpf/port_map.h, if the job has private ports. The leaf ranks/ has room
 * for one pair per port that the job lists, and for this many more.
 */
#define SHIM_PORTS_FD 5
#define SHIM_USUAL_PORTS 5

#define SHIM_SOCKET "socket"
#define SHIM_LAUNCH "launch" /* a Launch */
#define SHIM_MARK "mark"     /* empty; made with O_EXCL before anything is run */
#define SHIM_EXIT "exit"     /* the last Report, renamed into place; padding may follow it */

/* The name, as plain text, of the ranks' private folder in SHIM_SCRATCH_PARENT. */
#define SHIM_SCRATCH "scratch"
#define SHIM_SCRATCH_PARENT "/tmp"

/* Removes what a shim puts into that folder. Follows no link. */
void shim_files_empty_scratch(int dir_fd);

/* Under Slurm, the directory holds only this SlurmSubmitRecord. */
#define SHIM_SUBMIT_RECORD "slurm"

/* The directory's path below <state>/jobs, from the job's id and the attempt's number. */
#define SHIM_DIR_FORMAT "%" PRIu64 "/" SHIM_DIR_PREFIX "%" PRIu32
#define SHIM_DIR_PREFIX "attempt-"
