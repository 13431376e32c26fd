/* Lists of jobs, gathered from the daemon's pages. */
#pragma once

#include "client/command.h"
#include "client/json.h"

/* The newest `most` jobs that `request` asks for, oldest first, into an empty list. */
int job_list_fetch(struct call *call, ListRequest *request, size_t most, JobList *list);

/* The id of the sweep that job `id` is part of, or that has this id. -EPERM if there is none. */
int job_list_find_sweep(struct call *call, uint64_t id, uint64_t *sweep);

/* All jobs of that sweep; at least one. */
int job_list_fetch_sweep(struct call *call, uint64_t id, JobList *list);

/* The entry that stands for a sweep with these jobs. */
JobInfo *job_list_fold(struct arena *arena, const JobList *members);

json_t *job_list_to_json(const JobList *list);
