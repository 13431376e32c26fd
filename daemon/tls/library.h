/*
 * The daemon's way to common/tls.h. OpenSSL would be a third of an idle daemon's memory, and most
 * boxes never turn TCP on, so it is behind dtrain-tls.so, which only those that do load.
 */
#pragma once

#include "common/tls.h"

struct tls_library {
    typeof(tls_client) *client;
    typeof(tls_server) *server;
    typeof(tls_free) *free;
    typeof(tls_handshake) *handshake;
    typeof(tls_key_name) *key_name;
    typeof(tls_encrypt) *encrypt;
    typeof(tls_decrypt) *decrypt;
    typeof(tls_key_make_token) *make_token;
    typeof(tls_key_from_token) *key_from_token;
    typeof(tls_key_from_cluster_file) *key_from_cluster_file;
};

/* NULL unless the daemon was started with "listen" or "cluster_key". */
extern const struct tls_library *tls_library;

int library_load(struct error *error);
