/* Converts lists of GPUs to JSON. */
#include "common/json/gpu_json.h"

#include "common/wire/wire.h"

const char *gpu_json_job_node(uint64_t job, const char *job_node, const char *node,
                              bool names_own_node)
{
    return job && is_empty(job_node) && names_own_node ? node : job_node;
}

static void put_job(json_t *json, uint64_t job, const char *job_node, const char *node,
                    bool cluster)
{
    json_put(json, "job", json_of_number(job, (int64_t)job));
    if (cluster || !is_empty(job_node))
        json_put(json, "job_node", json_of_text(gpu_json_job_node(job, job_node, node, cluster)));
}

static json_t *outsiders_to_json(const GpuInfo *gpu, const char *node, bool cluster)
{
    json_t *array = json_array();
    for (size_t i = 0; i < gpu->n_outsiders; i++) {
        const GpuOutsider *outsider = gpu->outsiders[i];
        json_t *json = json_object();
        json_put(json, "pid", json_integer(outsider->pid));
        json_put(json, "user", json_of_text(outsider->user));
        json_put(json, "command", json_of_text(outsider->command));
        json_put(json, "memory", json_of_number(outsider->memory, (int64_t)outsider->memory));
        put_job(json, outsider->job_id, outsider->job_node, node, cluster);
        json_array_append_new(array, json);
    }
    return array;
}

void gpu_json_put_part(json_t *json, uint32_t fraction, uint64_t share)
{
    json_put(json, "gpu_fraction",
             fraction ? json_real((double)fraction / FRACTION_ONE) : json_null());
    json_put(json, "gpu_share", json_of_number(share, (int64_t)share));
}

static void put_jobs(json_t *json, const GpuInfo *gpu)
{
    json_t *jobs = json_array();
    json_t *parts = json_array();
    if (gpu->job_id && gpu->n_sharers == 0)
        json_array_append_new(jobs, json_integer((json_int_t)gpu->job_id));
    for (size_t i = 0; i < gpu->n_sharers; i++) {
        const GpuSharer *sharer = gpu->sharers[i];
        json_t *part = json_object();
        json_put(part, "job", json_integer((json_int_t)sharer->job_id));
        json_put(part, "job_name", json_of_text(sharer->job_name));
        json_put(part, "user", json_of_text(sharer->user));
        gpu_json_put_part(part, sharer->gpu_fraction, sharer->gpu_share);
        json_array_append(jobs, json_object_get(part, "job"));
        json_array_append_new(parts, part);
    }
    json_put(json, "jobs", jobs);
    json_put(json, "parts", parts);
}

static json_t *gpu_to_json(const GpuInfo *gpu, const char *node, bool cluster)
{
    struct label state = wire_enum_name(&gpu_state__descriptor, gpu->state);
    bool measured = gpu->memory_total > 0;
    json_t *json = json_object();
    json_put(json, "node", json_of_text(node));
    json_put(json, "index", json_integer(gpu->index));
    json_put(json, "uuid", json_of_text(gpu->uuid));
    json_put(json, "model", json_of_text(gpu->model));
    json_put(json, "virtual", json_boolean(gpu->is_virtual));
    json_put(json, "state", json_string(state.text));
    json_put(json, "note", json_of_text(gpu->note));
    put_job(json, gpu->job_id, gpu->job_node, node, cluster);
    json_put(json, "job_name", json_of_text(gpu->job_name));
    json_put(json, "user", json_of_text(gpu->user));
    put_jobs(json, gpu);
    json_put(json, "memory_total", json_of_number(measured, (int64_t)gpu->memory_total));
    json_put(json, "memory_used", json_of_number(measured, (int64_t)gpu->memory_used));
    json_put(json, "load", json_of_number(gpu->load >= 0, gpu->load));
    json_put(json, "outsiders", outsiders_to_json(gpu, node, cluster));
    return json;
}

json_t *gpu_json_of_lists(GpuList *const *lists, size_t count, bool cluster)
{
    json_t *array = json_array();
    FOR_EACH(list, lists, count)
        for (size_t i = 0; i < (*list)->n_gpus; i++)
            json_array_append_new(array, gpu_to_json((*list)->gpus[i], (*list)->node, cluster));
    return array;
}
