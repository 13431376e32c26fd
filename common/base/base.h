/* Small tools that every file uses: scope-bound cleanup, visible moves, and array arithmetic. */
#pragma once

#include <dirent.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))
#define PRINTF_LIKE(format_index) \
    __attribute__((format(printf, (format_index), (format_index) + 1)))

/* Declares `each`, and points it at every item in turn. `items` may be NULL if there are none. */
#define FOR_EACH(each, items, count) \
    for (__typeof__ (&*(items))(each) = (items); (each) && (each) < (items) + (count); (each)++)

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define GIB (1024 * MIB)

#define AUTO(function) __attribute__((cleanup(function)))
#define AUTO_FREE AUTO(free_pointer)
#define AUTO_CLOSE AUTO(close_fd)
#define AUTO_CLOSEDIR AUTO(close_dir)
#define AUTO_FCLOSE AUTO(close_file)

static inline void free_pointer(void *pointer)
{
    free(*(void **)pointer);
}

/* Closes *fd if it is open and marks it closed. Leaves errno alone. */
static inline void close_fd(int *fd)
{
    int saved = errno;
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    errno = saved;
}

static inline void close_dir(DIR **dir)
{
    if (*dir)
        closedir(*dir);
}

static inline void close_file(FILE **file)
{
    if (*file)
        fclose(*file);
}

static inline int take_fd(int *fd)
{
    int taken = *fd;
    *fd = -1;
    return taken;
}

#define take_pointer(pointer)                       \
    ({                                              \
        __typeof__(*(pointer)) taken_ = *(pointer); \
        *(pointer) = NULL;                          \
        taken_;                                     \
    })

static inline bool streq(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool is_empty(const char *text)
{
    return !text || !*text;
}
