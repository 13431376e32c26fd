/* Tells blocked jobs when they should start, by playing the line out to its time limits. */
#pragma once

#include "daemon/sched/pass.h"

/* A zeroed forecast is ready. */
struct forecast {
    int64_t booked_until[SCHED_GPUS_MAX];
};

/* Books GPUs for the next blocked job in line. Returns its start, or 0 if limits do not tell. */
int64_t forecast_book(struct forecast *forecast, const struct pass *pass,
                      const struct request *request);
