/* Prints GPUs and their users as a table or as JSON. */
#include "client/view/gpu_list.h"

#include <inttypes.h>

#include "client/term/table.h"
#include "common/json/gpu_json.h"
#include "common/wire/wire.h"

static const enum colour colours[] = {
    [GPU_STATE__FREE] = COLOUR_GREEN,      [GPU_STATE__ALLOCATED] = COLOUR_CYAN,
    [GPU_STATE__BUSY] = COLOUR_YELLOW,     [GPU_STATE__UNAVAILABLE] = COLOUR_RED,
    [GPU_STATE__QUARANTINED] = COLOUR_RED, [GPU_STATE__DRAINED] = COLOUR_DIM,
    [GPU_STATE__MIG] = COLOUR_DIM,
};

enum colour gpu_list_colour(const GpuInfo *gpu)
{
    if (gpu->job_id && gpu->n_outsiders)
        return COLOUR_YELLOW;
    return gpu->state < COUNT_OF(colours) ? colours[gpu->state] : COLOUR_PLAIN;
}

static struct label job_id_text(struct arena *arena, uint64_t id, const char *job_node,
                                const char *node, bool cluster)
{
    return job_ref_qualify(arena_printf(arena, "%" PRIu64, id),
                           gpu_json_job_node(id, job_node, node, cluster || job_ref_node));
}

static const char *describe_outsiders(struct arena *arena, const GpuInfo *gpu, const char *node,
                                      bool cluster)
{
    const GpuOutsider *first = gpu->outsiders[0];
    const char *more =
        gpu->n_outsiders > 1 ? arena_printf(arena, " and %zu more", gpu->n_outsiders - 1) : "";
    if (!first->job_id)
        return arena_printf(arena, "; also used by %s (pid %u %s)%s", first->user, first->pid,
                            first->command, more);
    return arena_printf(arena, "; also used by job %s of %s%s",
                        job_id_text(arena, first->job_id, first->job_node, node, cluster).text,
                        first->user, more);
}

/* Returns text such as "7 notebook (0.25), 8 trial of bob (0.5)". The first one's user is shown. */
static const char *describe_sharers(struct arena *arena, const GpuInfo *gpu, const char *node,
                                    bool cluster)
{
    AUTO_BUFFER struct buffer text = {0};
    for (size_t i = 0; i < gpu->n_sharers; i++) {
        const GpuSharer *sharer = gpu->sharers[i];
        buffer_printf(&text, "%s%s", i ? ", " : "",
                      job_id_text(arena, sharer->job_id, "", node, cluster).text);
        if (!is_empty(gpu->job_name))
            buffer_printf(&text, " %s", sharer->job_name);
        if (!streq(sharer->user, gpu->user))
            buffer_printf(&text, " of %s", sharer->user);
        buffer_printf(&text, " (%s)", units_fraction(sharer->gpu_fraction).text);
    }
    return arena_strdup(arena, buffer_text(&text));
}

const char *gpu_list_use(struct arena *arena, const GpuInfo *gpu, const char *node, bool cluster)
{
    if (!gpu->job_id)
        return gpu->note;
    struct label id = job_id_text(arena, gpu->job_id, gpu->job_node, node, cluster);
    const char *outsiders = gpu->n_outsiders ? describe_outsiders(arena, gpu, node, cluster) : "";
    const char *jobs = gpu->n_sharers
                           ? describe_sharers(arena, gpu, node, cluster)
                           : arena_printf(arena, "%s%s%s", id.text,
                                          is_empty(gpu->job_name) ? "" : " ", gpu->job_name);
    return arena_printf(arena, "%s%s%s%s", jobs, outsiders, is_empty(gpu->note) ? "" : "; ",
                        gpu->note);
}

static void add_row(struct table *table, const GpuInfo *gpu, const char *node, bool cluster)
{
    struct label state = wire_enum_name(&gpu_state__descriptor, gpu->state);
    bool measured = gpu->memory_total > 0;
    struct cell row[] = {
        {node},
        {.number = gpu->index},
        {gpu->is_virtual ? "virtual" : gpu->model},
        {state.text, .colour = gpu_list_colour(gpu)},
        {.number = measured ? (int64_t)gpu->memory_used : -1},
        {.number = measured ? (int64_t)gpu->memory_total : -1},
        {.number = gpu->load},
        {gpu->user},
        {gpu_list_use(table->arena, gpu, node, cluster)},
    };
    table_add_row(table, row);
}

static void print_table(struct arena *arena, GpuList *const *lists, size_t count, bool cluster)
{
    const struct column columns[] = {
        {"BOX", .widest = 16, .hidden = !cluster},
        {"GPU", COLUMN_NUMBER},
        {"MODEL", .widest = 24},
        {"STATE"},
        {"USED", COLUMN_SIZE},
        {"TOTAL", COLUMN_SIZE},
        {"LOAD", COLUMN_PERCENT},
        {"USER", .widest = 12},
        {"JOB OR NOTE", .may_go_below = true},
    };
    struct table table = TABLE_OF(arena, columns);
    FOR_EACH(list, lists, count)
        for (size_t i = 0; i < (*list)->n_gpus; i++)
            add_row(&table, (*list)->gpus[i], (*list)->node, cluster);
    if (table.cell_count > 0)
        table_print(&table);
}

void gpu_list_print(struct invocation *invocation, GpuList *const *lists, size_t count,
                    bool cluster)
{
    if (invocation->json)
        json_print(gpu_json_of_lists(lists, count, cluster));
    else
        print_table(&invocation->arena, lists, count, cluster);
    FOR_EACH(list, lists, count) {
        if (!is_empty((*list)->problem))
            terminal_say("%s: %s", (*list)->node, (*list)->problem);
        else if ((*list)->n_gpus == 0 && !invocation->json)
            terminal_say("%s has no GPUs; jobs run on its CPU", (*list)->node);
    }
}
