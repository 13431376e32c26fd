/*
 * Scripts also log exceptions that they recover from, so a traceback counts only if it reached the
 * top of the program and the output ends with it. The shim links this, so it must not need jansson.
 */
#include "common/diagnose/swallowed.h"

#include "common/base/text.h"
#include "common/wire/wire.h"

/* What a shell script or a logger may print after its program has crashed. */
#define CLOSING_LINES 4

static bool is_from_catch_decorator(const struct clean_output *output, const struct traceback *last)
{
    size_t from = last->previous && !last->chained ? last->previous->position : 0;
    for (size_t i = from; i < last->position; i++)
        if (strstr(output->lines[i].text, "An error has been caught in function '<module>'"))
            return true;
    return false;
}

/* A traceback begins at the frame that caught its exception, or else at the outermost one. */
static bool begins_at_top_level(const struct traceback *last)
{
    const char *frame = strstr(last->text, "  File \"");
    size_t size = frame ? strcspn(frame, "\n") : 0;
    static const char *const outermost[] = {", in <module>", ", in _run_module_as_main"};
    for (size_t i = 0; frame && i < COUNT_OF(outermost); i++)
        if (memmem(frame, size, outermost[i], strlen(outermost[i])))
            return true;
    return false;
}

/* Loggers put a line such as "ERROR:root:skipping a batch" above the traceback. */
static bool was_logged(const struct clean_output *output, const struct traceback *last)
{
    size_t header = last->position;
    while (header > 0 && !strstr(output->lines[header].text, "Traceback (most recent call last)"))
        header--;
    const char *above = header > 0 ? output->lines[header - 1].text : "";
    return strstr(above, "ERROR") || strstr(above, "WARN") || strcasestr(above, "skip") ||
           strcasestr(above, "ignor") || strcasestr(above, "retry");
}

static bool ended_the_program(const struct clean_output *output, const struct traceback *last)
{
    if (last->steps_after > 0 || last->background || last->pattern->role == ERROR_PATTERN_STOP)
        return false;
    if (last->uncaught || strstr(last->message, "ChildFailedError"))
        return true;
    if (is_from_catch_decorator(output, last))
        return last->lines_after <= CLOSING_LINES;
    return last->lines_after == 0 && begins_at_top_level(last) && !was_logged(output, last);
}

static Finding *finding_of(struct arena *arena, const struct traceback *exception, int rank)
{
    Finding *finding = wire_new(arena, &finding__descriptor);
    finding->kind = FINDING_KIND__FINDING_SWALLOWED_EXCEPTION;
    finding->rank = rank;
    const char *who = rank == NO_RANK ? "the program" : arena_printf(arena, "rank %d", rank);
    finding->message =
        arena_printf(arena, "%s ended with an exception, but the command exited with 0: %s", who,
                     exception->message);
    finding->hint = "if a pipe such as `| tee` hides the exit code, put `set -o pipefail` before "
                    "it; if the script catches the exception, raise it again";
    finding->stack = traceback_chain_text(arena, exception);
    return finding;
}

/* Below a launcher, the bystanders' exceptions may follow the one that caused them. */
static const struct traceback *own_exception(const struct traceback *last)
{
    last = traceback_primary(last);
    const struct traceback *each = last;
    while (each && each->steps_after == 0 && error_pattern_blames_peer(each->pattern))
        each = each->previous;
    return each && each->steps_after == 0 && each->pattern->role == ERROR_PATTERN_OWN ? each : last;
}

Finding *swallowed_find(struct arena *arena, const struct swallowed_output *outputs, size_t count)
{
    Finding *finding = NULL;
    FOR_EACH(each, outputs, count) {
        AUTO_ARENA struct arena scratch = {0};
        struct clean_output output =
            clean_output_read(&scratch, each->data, each->size, each->size, SIZE_MAX);
        const struct traceback *last = traceback_find(&scratch, &output);
        if (!last || !ended_the_program(&output, last))
            continue;
        const struct traceback *exception = own_exception(last);
        bool is_own = !error_pattern_blames_peer(exception->pattern);
        if (is_own || !finding)
            finding =
                finding_of(arena, exception, each->rank == NO_RANK ? exception->rank : each->rank);
        if (is_own)
            break;
    }
    return finding;
}

/* A handled exception may be how the program meant to end, so only uncaught ones count. */
Finding *swallowed_find_reported(struct arena *arena, const struct reported_list *list)
{
    const struct reported *crash = NULL;
    FOR_EACH(each, list->items, list->count) {
        const struct traceback *exception = each->exception;
        if (!exception->uncaught || exception->pattern->role == ERROR_PATTERN_STOP)
            continue;
        if (!crash || (crash->exception->pattern->role != ERROR_PATTERN_OWN &&
                       exception->pattern->role == ERROR_PATTERN_OWN))
            crash = each;
    }
    return crash ? finding_of(arena, crash->exception, crash->rank) : NULL;
}
