/* What the files behind jobfile.h share. */
#pragma once

#include "client/jobfile/jobfile.h"

struct jobfile {
    struct arena *arena;
    Spec *spec;
    const char *path;  /* NULL for flags alone, and for standard input */
    const char *label; /* how messages name the file; NULL if there is none */
    unsigned *lines;   /* by row of spec_keys; 0 if the key is not in the file */
    bool *from_flags;  /* likewise */
};

/* Puts the place of error->key before the error's message, and returns `code`. */
int jobfile_blame(const struct jobfile *job, int code, struct error *error);
