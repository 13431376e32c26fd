/* Prints a comparison of jobs as a table or as CSV. */
#include "client/view/comparison_table.h"

#include <inttypes.h>
#include <math.h>

#include "client/term/csv.h"
#include "client/term/table.h"
#include "client/view/job.h"
#include "client/view/training.h"
#include "common/base/text.h"
#include "common/scalars/summary.h"

#define CELL_WIDTH_MAX 24
#define OMITTED_NAMED_MAX 6

/* In the order in which they get room on a terminal. */
enum kind {
    ID,
    STATE,
    SCORE,
    PARAMETER,
    NAME,
    STEP,
    SCALAR,
    KIND_COUNT
};

struct field {
    enum kind kind;
    const char *title;
    const char *scalar; /* for SCORE and SCALAR */
    size_t index;       /* for PARAMETER */
    bool hidden;
};

struct sheet {
    struct comparison *comparison;
    struct arena *arena;
    struct field *fields;
    size_t count;
};

static bool has_title(const struct sheet *sheet, const char *title)
{
    for (size_t i = 0; i < sheet->count; i++)
        if (streq(sheet->fields[i].title, title))
            return true;
    return false;
}

static bool has_scalar(const struct sheet *sheet, const char *name)
{
    for (size_t i = 0; i < sheet->count; i++)
        if (sheet->fields[i].scalar && streq(sheet->fields[i].scalar, name))
            return true;
    return false;
}

static void add_field(struct sheet *sheet, struct field field)
{
    while (has_title(sheet, field.title))
        field.title = arena_printf(sheet->arena, field.scalar ? "last_%s" : "%s_", field.title);
    ARENA_PUSH(sheet->arena, sheet->fields, sheet->count, field);
}

static struct sheet sheet_of(struct comparison *comparison)
{
    struct sheet sheet = {comparison, &comparison->arena};
    add_field(&sheet, (struct field){ID, "id"});
    add_field(&sheet, (struct field){NAME, "name"});
    for (size_t i = 0; i < comparison->name_count; i++)
        add_field(&sheet, (struct field){PARAMETER, comparison->names[i], .index = i});
    add_field(&sheet, (struct field){STATE, "state"});
    add_field(&sheet, (struct field){STEP, "step"});
    if (comparison->by)
        add_field(&sheet, (struct field){SCORE, comparison->by, comparison->by});
    for (size_t i = 0; i < comparison->job_count; i++) {
        const JobInfo *job = comparison->jobs[i].info;
        for (size_t k = 0; k < job->n_scalars; k++)
            if (!has_scalar(&sheet, job->scalars[k]->name))
                add_field(&sheet,
                          (struct field){SCALAR, job->scalars[k]->name, job->scalars[k]->name});
    }
    return sheet;
}

static struct cell scalar_cell(struct arena *arena, const Scalar *scalar)
{
    return (struct cell){arena_strdup(arena, training_last(scalar).text),
                         .colour = scalar && !isfinite(scalar->last) ? COLOUR_RED : COLOUR_PLAIN};
}

static struct cell cell_of(const struct sheet *sheet, const struct field *field, size_t row)
{
    struct arena *arena = sheet->arena;
    const struct compared_job *job = &sheet->comparison->jobs[row];
    const JobInfo *info = job->info;
    switch (field->kind) {
    case ID:
        return (struct cell){arena_printf(arena, "%" PRIu64 "%s%s", info->id, job->node ? "@" : "",
                                          job->node ?: "")};
    case NAME:
        return (struct cell){info->name};
    case PARAMETER:
        return (struct cell){job->values[field->index] ?: ""};
    case STATE:
        return (struct cell){arena_strdup(arena, job_state_name(info).text),
                             .colour = job_state_colour(info)};
    case STEP:
        return (struct cell){info->progress && info->progress->step >= 0
                                 ? arena_printf(arena, "%" PRId64, info->progress->step)
                                 : ""};
    default:
        return scalar_cell(arena, summary_find(info, field->scalar));
    }
}

static bool is_same_for_all(const struct sheet *sheet, const struct field *field)
{
    const char *first = cell_of(sheet, field, 0).text;
    for (size_t row = 1; row < sheet->comparison->job_count; row++)
        if (!streq(first, cell_of(sheet, field, row).text))
            return false;
    return true;
}

static size_t width_of(const struct sheet *sheet, const struct field *field)
{
    size_t width = 0;
    for (size_t row = 0; row < sheet->comparison->job_count; row++) {
        AUTO_FREE char *text = text_printable(cell_of(sheet, field, row).text);
        width = MAX(width, terminal_text_width(text));
    }
    return MAX(MIN(width, CELL_WIDTH_MAX), strlen(field->title));
}

/* Hides the fields for which there is no room, and names some of them in `omitted`. */
static void fit(struct sheet *sheet, size_t room, struct buffer *omitted)
{
    size_t count = 0;
    room += TABLE_GUTTER;
    for (enum kind kind = 0; kind < KIND_COUNT; kind++)
        FOR_EACH(field, sheet->fields, sheet->count) {
            if (field->kind != kind || field->hidden)
                continue;
            size_t width = width_of(sheet, field) + TABLE_GUTTER;
            field->hidden = width > room && kind > SCORE;
            if (!field->hidden)
                room -= MIN(width, room);
            else if (++count <= OMITTED_NAMED_MAX)
                buffer_printf(omitted, "%s%s", count > 1 ? ", " : "", field->title);
        }
    if (count > OMITTED_NAMED_MAX)
        buffer_printf(omitted, " and %zu more", count - OMITTED_NAMED_MAX);
}

/* Parameters and scalars keep their spelling, which is what flags take. */
static struct column column_of(struct arena *arena, const struct field *field)
{
    static const char *const titles[KIND_COUNT] = {
        [ID] = "ID", [NAME] = "NAME", [STATE] = "STATE", [STEP] = "STEP"};
    AUTO_FREE char *title = text_printable(titles[field->kind] ?: field->title);
    bool is_number = field->scalar || field->kind == ID || field->kind == STEP;
    return (struct column){arena_strdup(arena, title), is_number ? COLUMN_NUMBER : COLUMN_TEXT,
                           .widest = MAX(strlen(title), CELL_WIDTH_MAX), .hidden = field->hidden,
                           .most_lines = 1};
}

void comparison_table_print(struct comparison *comparison)
{
    struct sheet sheet = sheet_of(comparison);
    FOR_EACH(field, sheet.fields, sheet.count)
        field->hidden =
            (field->kind == NAME || field->kind == STEP) && is_same_for_all(&sheet, field);
    AUTO_BUFFER struct buffer omitted = {0};
    if (terminal_probe().present)
        fit(&sheet, terminal_probe().width, &omitted);

    struct column *columns = arena_alloc(sheet.arena, sheet.count, sizeof *columns);
    struct cell *cells = arena_alloc(sheet.arena, sheet.count, sizeof *cells);
    for (size_t i = 0; i < sheet.count; i++)
        columns[i] = column_of(sheet.arena, &sheet.fields[i]);
    struct table table = {sheet.arena, columns, sheet.count};
    for (size_t row = 0; row < comparison->job_count; row++) {
        for (size_t i = 0; i < sheet.count; i++)
            cells[i] = cell_of(&sheet, &sheet.fields[i], row);
        table_add_row(&table, cells);
    }
    table_print(&table);
    if (omitted.size > 0)
        terminal_say("no room for %s; for all, add \"| less -S\"", omitted.data);
}

void comparison_table_print_csv(struct comparison *comparison)
{
    struct sheet sheet = sheet_of(comparison);
    struct csv csv = {0};
    for (size_t i = 0; i < sheet.count; i++)
        csv_add_text(&csv, sheet.fields[i].title);
    csv_end_row(&csv);
    for (size_t row = 0; row < comparison->job_count; row++) {
        FOR_EACH(field, sheet.fields, sheet.count) {
            const Scalar *scalar =
                field->scalar ? summary_find(comparison->jobs[row].info, field->scalar) : NULL;
            if (scalar)
                csv_add_number(&csv, scalar->last);
            else
                csv_add_text(&csv, cell_of(&sheet, field, row).text);
        }
        csv_end_row(&csv);
    }
    csv_print(&csv);
}
