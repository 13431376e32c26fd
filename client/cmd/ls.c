/* dtrain-submit ls: lists jobs. */
#include "client/command.h"
#include "client/job.h"
#include "client/table.h"
#include "common/text.h"
#include "common/wire.h"

static struct {
    bool all;
    const char *user;
    struct words states;
    int64_t limit;
} options = {.limit = NOT_GIVEN};

static const struct flag flags[] = {
    {"all", 'a', NULL, "every ended job, not only the recent ones", .on = &options.all},
    {"user", 'u', "USER", "only this user's jobs", .text = &options.user},
    {"state", 's', "STATE", "only these states, as in failed,lost", .list = &options.states},
    {"limit", 'n', "N", "only the newest N", .number = &options.limit},
    {0},
};

static const struct column columns[] = {
    {"ID", COLUMN_NUMBER},
    {"NAME", .widest = 24},
    {"USER", .widest = 12},
    {"STATE"},
    {"GPUS"},
    {"AGE", COLUMN_DURATION},
    {"RAN", COLUMN_DURATION},
    {"REASON", .may_hang = true, .most_lines = 2},
};

static int refuse_state(const char *name, struct error *error)
{
    const ProtobufCEnumDescriptor *type = &job_state__descriptor;
    AUTO_BUFFER struct buffer known = {0};
    for (unsigned i = 0; i < type->n_values; i++)
        buffer_printf(&known, "%s%s", i ? ", " : "",
                      wire_enum_name(type, type->values[i].value).text);
    return error_say(error, -EINVAL, "\"%s\" is no state; the states are %s", name,
                     buffer_text(&known));
}

static int parse_states(struct call *call, ListRequest *request)
{
    for (size_t i = 0; i < options.states.count; i++) {
        char *rest = arena_strdup(&call->arena, options.states.items[i]);
        for (char *name; (name = strsep(&rest, ","));) {
            int state = wire_enum_value(&job_state__descriptor, name);
            if (state < 0)
                return refuse_state(name, &call->error);
            ARENA_PUSH(&call->arena, request->states, request->n_states, (JobState)state);
        }
    }
    return 0;
}

/* Gathers the pages into one list, newest first. */
static int fetch_jobs(struct call *call, ListRequest *request, JobList *all)
{
    size_t wanted = options.limit == NOT_GIVEN ? SIZE_MAX : (size_t)options.limit;
    do {
        request->limit = options.limit == NOT_GIVEN ? 0 : (uint32_t)(wanted - all->n_jobs);
        Reply *reply;
        int r = command_ask(call, REQUEST_OF(LIST, list, request), &reply);
        if (r < 0)
            return r;
        for (size_t i = 0; i < reply->list->n_jobs && all->n_jobs < wanted; i++)
            ARENA_PUSH(&call->arena, all->jobs, all->n_jobs, reply->list->jobs[i]);
        request->before_id = reply->list->next_before_id;
    } while (request->before_id > 0 && all->n_jobs < wanted);
    return 0;
}

static void print_json(const JobList *list)
{
    json_t *array = json_array();
    for (size_t i = list->n_jobs; i-- > 0;)
        json_array_append_new(array, job_to_json(list->jobs[i], NULL));
    json_print(array);
}

/* "[2 restarts, 1 warning] <reason>". With no reason to give, the latest warning has the room. */
static const char *remark_on(struct arena *arena, const JobInfo *job)
{
    AUTO_BUFFER struct buffer marks = {0};
    if (job->attempts > 1)
        buffer_printf(&marks, "%u restart%s", job->attempts - 1, text_plural(job->attempts - 1));
    if (job->n_warnings > 0)
        buffer_printf(&marks, "%s%zu warning%s", marks.size ? ", " : "", job->n_warnings,
                      text_plural(job->n_warnings));
    const char *text = job->reason;
    if (is_empty(text) && job->n_warnings > 0)
        text = job->warnings[job->n_warnings - 1];
    return marks.size ? arena_printf(arena, "[%s]%s%s", marks.data, *text ? " " : "", text) : text;
}

static void print_table(struct call *call, const JobList *list)
{
    struct table table = TABLE_OF(&call->arena, columns);
    for (size_t i = list->n_jobs; i-- > 0;) {
        const JobInfo *job = list->jobs[i];
        struct label state = job_state_name(job);
        struct label gpus = job_gpus(job);
        struct cell row[] = {
            {.number = (int64_t)job->id},
            {job->name},
            {job->user},
            {state.text, .colour = job_state_colour(job)},
            {gpus.text},
            {.number = clock_wall() - job->submitted_at},
            {.number = job_run_time(job)},
            {remark_on(&call->arena, job)},
        };
        table_add_row(&table, row);
    }
    table_print(&table);
}

static int run(struct call *call)
{
    ListRequest request = LIST_REQUEST__INIT;
    request.all = options.all;
    if (options.user)
        request.user = arena_strdup(&call->arena, options.user);
    int r = parse_states(call, &request);
    if (r < 0)
        return r;
    JobList list = JOB_LIST__INIT;
    r = fetch_jobs(call, &request, &list);
    if (r < 0)
        return r;

    if (call->json)
        print_json(&list);
    else
        print_table(call, &list);
    return 0;
}

const struct command command_ls = {
    .name = "ls",
    .usage = "",
    .summary = "list active and recent jobs",
    .details =
        "The oldest is at the top. AGE is the time since submission, RAN the time it has run.",
    .flags = flags,
    .run = run,
};
