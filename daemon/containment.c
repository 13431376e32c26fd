/* Decides how a job is held in. */
#include "daemon/containment.h"

bool containment_filters_devices(const struct daemon *daemon)
{
    return daemon->config.device_filter && daemon->runner.protections.device_filter.available &&
           !daemon->ledger.is_virtual && ledger_has_gpus(&daemon->ledger);
}

bool containment_has_private_ports(const struct daemon *daemon)
{
    return daemon->config.private_ports && daemon->runner.protections.private_ports.available;
}

void containment_allocate(const struct daemon *daemon, const Spec *spec, Allocation *allocation)
{
    const struct protections *protections = &daemon->runner.protections;
    Containment *containment = allocation->containment;
    containment->cpus = protections->cpu_limit.available ? spec->cpus : 0;
    containment->memory = protections->memory_limit.available ? spec->memory : 0;
    containment->private_ports = containment_has_private_ports(daemon);
    containment->device_filter = containment_filters_devices(daemon);

    /* CUDA numbers only the GPUs that it can open. */
    for (size_t i = 0; containment->device_filter && i < allocation->n_cuda_ids; i++)
        allocation->cuda_ids[i] = (uint32_t)i;
}

static void warn_unless(const struct protection *protection, const char *key, struct job *job)
{
    if (protection->available)
        return;
    AUTO_FREE char *text =
        xasprintf("\"%s\" is not enforced on this box: %s", key, protection->why_not.message);
    job_warn(job, text);
}

void containment_warn(const struct daemon *daemon, struct job *job)
{
    if (job->spec->has_cpus)
        warn_unless(&daemon->runner.protections.cpu_limit, "cpus", job);
    if (job->spec->has_memory)
        warn_unless(&daemon->runner.protections.memory_limit, "memory", job);
}
