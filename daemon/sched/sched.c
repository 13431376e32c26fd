/* First come, first served. Jobs that need no GPU, or wait for something else, block nobody. */
#include "daemon/sched/sched.h"

#include <inttypes.h>

#include "common/text.h"
#include "common/units.h"

struct pass {
    const struct sched_box *box;
    gpu_set free;
    const struct sched_job *first_blocked;
    const struct sched_job **port_holders;
    size_t port_holder_count;
};

size_t gpu_set_list(gpu_set set, uint32_t ids[SCHED_GPUS_MAX])
{
    size_t count = 0;
    for (; set; set &= set - 1)
        ids[count++] = (uint32_t)__builtin_ctzll(set);
    return count;
}

static gpu_set lowest(gpu_set set, uint32_t count)
{
    gpu_set rest = set;
    while (count-- > 0)
        rest &= rest - 1;
    return set & ~rest;
}

static void hold_ports(struct pass *pass, const struct sched_job *job)
{
    if (job->port_count)
        pass->port_holders[pass->port_holder_count++] = job;
}

static bool find_port_clash(const struct pass *pass, const struct sched_job *job,
                            struct sched_decision *decision)
{
    for (size_t mine = 0; mine < job->port_count; mine++) {
        for (size_t i = 0; i < pass->port_holder_count; i++) {
            const struct sched_job *holder = pass->port_holders[i];
            for (size_t theirs = 0; theirs < holder->port_count; theirs++) {
                if (job->ports[mine] != holder->ports[theirs])
                    continue;
                *decision = (struct sched_decision){
                    .verdict = SCHED_WAIT_PORT, .count = job->ports[mine], .other = holder->id};
                return true;
            }
        }
    }
    return false;
}

static struct sched_decision decide(const struct pass *pass, const struct sched_job *job)
{
    const struct sched_box *box = pass->box;
    if (box->drained)
        return (struct sched_decision){.verdict = SCHED_WAIT_DRAIN};
    if (job->gpu_count && !box->driver_works)
        return (struct sched_decision){.verdict = SCHED_WAIT_DRIVER};
    if (job->gpu_count > gpu_set_count(box->working) || (job->exact_gpus & ~box->working))
        return (struct sched_decision){.verdict = SCHED_WAIT_REPAIR};

    struct sched_decision clash;
    if (find_port_clash(pass, job, &clash))
        return clash;

    gpu_set gpus = job->exact_gpus ? job->exact_gpus : lowest(pass->free, job->gpu_count);
    uint32_t missing = job->gpu_count - gpu_set_count(gpus & pass->free);
    if (missing)
        return (struct sched_decision){
            .verdict = SCHED_WAIT_GPUS, .count = missing, .gpus = job->exact_gpus & ~pass->free};
    if (job->gpu_count && pass->first_blocked)
        return (struct sched_decision){.verdict = SCHED_WAIT_TURN,
                                       .other = pass->first_blocked->id};
    return (struct sched_decision){.verdict = SCHED_START, .gpus = gpus};
}

void sched_pass(const struct sched_box *box, struct sched_job *const *jobs, size_t count)
{
    AUTO_FREE const struct sched_job **holders = xcalloc(count, sizeof(void *));
    struct pass pass = {.box = box, .free = box->free, .port_holders = holders};
    for (size_t i = 0; i < count; i++)
        if (jobs[i]->running)
            hold_ports(&pass, jobs[i]);

    for (size_t i = 0; i < count; i++) {
        struct sched_job *job = jobs[i];
        if (job->running)
            continue;
        job->decision = decide(&pass, job);
        if (job->decision.verdict == SCHED_START) {
            pass.free &= ~job->decision.gpus;
            hold_ports(&pass, job);
        } else if (job->decision.verdict == SCHED_WAIT_GPUS && !pass.first_blocked) {
            pass.first_blocked = job;
        }
    }
}

static void explain_gpus(const struct sched_decision *decision, struct buffer *out)
{
    const char *plural = text_plural(decision->count);
    uint32_t ids[SCHED_GPUS_MAX];
    size_t count = gpu_set_list(decision->gpus, ids);
    if (count)
        buffer_printf(out, "waiting for GPU%s %s", plural, units_ranges(ids, count).text);
    else
        buffer_printf(out, "waiting for %u more GPU%s", decision->count, plural);
}

void sched_explain(const struct sched_decision *decision, struct buffer *out)
{
    switch (decision->verdict) {
    case SCHED_UNDECIDED:
    case SCHED_START:
        buffer_add_string(out, "about to start");
        break;
    case SCHED_WAIT_DRIVER:
        buffer_add_string(out, "waiting for the GPU driver");
        break;
    case SCHED_WAIT_DRAIN:
        buffer_add_string(out, "waiting: the box is drained");
        break;
    case SCHED_WAIT_REPAIR:
        buffer_add_string(out,
                          "waiting for GPUs that are out of order; see \"dtrain-submit gpus\"");
        break;
    case SCHED_WAIT_GPUS:
        explain_gpus(decision, out);
        break;
    case SCHED_WAIT_PORT:
        buffer_printf(out, "waiting for port %u, which job %" PRIu64 " uses", decision->count,
                      decision->other);
        break;
    case SCHED_WAIT_TURN:
        buffer_printf(out, "waiting behind job %" PRIu64, decision->other);
        break;
    }
}
