/* Commands that do one thing to each of several jobs. */
#include "client/each_job.h"

int each_job_run(struct call *call, each_job_fn *act)
{
    size_t count = call->operands.count;
    uint64_t *ids = arena_alloc(&call->arena, count, sizeof *ids);
    for (size_t i = 0; i < count; i++)
        if (command_parse_id(call, call->operands.items[i], &ids[i]) < 0)
            return -EINVAL;

    AUTO_JSON json_t *reports = json_array();
    int status = 0;
    for (size_t i = 0; i < count; i++) {
        json_t *report = NULL;
        int r = act(call, ids[i], &report);
        if (r < 0 && r != -EPERM)
            return r;
        if (report)
            json_array_append_new(reports, report);
        r = command_report(call, r);
        status = status ? status : r;
    }
    if (call->json)
        json_print(take_pointer(&reports));
    return status;
}
