/* The requests that the daemon answers, and who may make each. One file implements each. */
#pragma once

#include "daemon/rpc/call.h"

enum access {
    ACCESS_ANYONE,
    ACCESS_USER,  /* anyone with an account here */
    ACCESS_LOCAL, /* anyone on the Unix socket */
    ACCESS_ADMIN,
    ACCESS_PEER,    /* a daemon, for nobody or for a user with an account here */
    ACCESS_ANY_JOB, /* it names a job, which must exist */
    ACCESS_OWNER,   /* it names a job of the caller's, or the caller is an administrator */
    ACCESS_OWNER_ALONE,
};

struct rpc {
    const char *action; /* completes "only its owner can ..." */
    enum access access;
    bool large; /* it may fill a frame */

    /* Must end the call, now or later. `job` is NULL unless the request names one. */
    void (*handle)(struct call *call, const struct job *job);
};

extern const struct rpc rpc_submit;
extern const struct rpc rpc_list;
extern const struct rpc rpc_show;
extern const struct rpc rpc_logs;
extern const struct rpc rpc_wait;
extern const struct rpc rpc_cancel;
extern const struct rpc rpc_signal;
extern const struct rpc rpc_remove;
extern const struct rpc rpc_gpus;
extern const struct rpc rpc_doctor;
extern const struct rpc rpc_stacks;
extern const struct rpc rpc_recall;
extern const struct rpc rpc_drain;
extern const struct rpc rpc_hold;
extern const struct rpc rpc_release;
extern const struct rpc rpc_update;
extern const struct rpc rpc_requeue;
extern const struct rpc rpc_usage;
extern const struct rpc rpc_metrics;
extern const struct rpc rpc_part;
extern const struct rpc rpc_nodes;
extern const struct rpc rpc_token;
extern const struct rpc rpc_hello;

/* Checks the caller's access, and hands the call to its handler. */
void rpc_dispatch(struct call *call);
