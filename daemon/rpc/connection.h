/* One client: who it is, and the one request that it may have in progress. */
#pragma once

struct connection;
struct daemon;

/* Takes the descriptor. The connection frees itself. */
void connection_open(struct daemon *daemon, int fd);

/* Sends the Reply that ends the request in progress, if the client is still there. */
void connection_reply(struct connection *connection, const void *reply);
