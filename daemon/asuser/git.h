/* Which commit a directory has checked out. */
#pragma once

#include "common/arena.h"

/* The full id, for an absolute path anywhere inside a work tree; or NULL. */
char *git_commit(struct arena *arena, const char *dir);
