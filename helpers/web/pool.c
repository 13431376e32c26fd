/* Lends connections to the daemon to the server's threads. */
#include "helpers/web/pool.h"

#include <time.h>

#define WAIT_SECONDS 5

int pool_init(struct pool *pool, const char *address, bool is_remote, struct error *error)
{
    struct remote remote = {0};
    int r = is_remote ? endpoint_parse(address, &remote.endpoint, error) : 0;
    if (r == 0 && is_remote)
        r = remote_load_token(&remote, error);
    sem_init(&pool->idle, 0, POOL_SIZE);
    FOR_EACH(slot, pool->slots, POOL_SIZE) {
        pthread_mutex_init(&slot->busy, NULL);
        slot->remote = remote;
        slot->connection = (struct connection){
            .path = address,
            .remote = is_remote ? &slot->remote : NULL,
            .fd = -1,
            .no_retry = true,
        };
    }
    return r;
}

struct connection *pool_borrow(struct pool *pool, struct error *error)
{
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += WAIT_SECONDS;
    if (sem_clockwait(&pool->idle, CLOCK_MONOTONIC, &deadline) < 0) {
        error_say(error, -ECONNREFUSED, "dtraind is slow to answer");
        return NULL;
    }

    size_t i = 0;
    while (pthread_mutex_trylock(&pool->slots[i].busy) != 0)
        i = (i + 1) % POOL_SIZE;
    return &pool->slots[i].connection;
}

void pool_return(struct pool *pool, struct connection *connection)
{
    pthread_mutex_unlock(&CONTAINER_OF(connection, struct pool_slot, connection)->busy);
    sem_post(&pool->idle);
}

int pool_ask(struct pool *pool, const Request *request, struct arena *arena, Reply **reply,
             struct error *error)
{
    struct connection *connection = pool_borrow(pool, error);
    if (!connection)
        return -ECONNREFUSED;
    int r = connection_ask(connection, request, arena, reply, error);
    pool_return(pool, connection);
    return r;
}
