/* Known labels are in a table. Others are found where they repeat on each line of a traceback. */
#include "common/diagnose/line_labels.h"

#include <ctype.h>

#include "common/base/text.h"
#include "common/diagnose/line_match.h"

#define HEADER "Traceback (most recent call last)"
#define DIGITS "0123456789"
#define PREFIX_MAX 160
#define PREFIXES_MAX 8
#define BAR_PADDING 60 /* more than any source line is indented by */
#define LINES_TO_FIRST_FRAME 8

static const struct label_format {
    const char *template;
    int rank_at; /* which of its numbers is the rank, counted from 1; 0 if none is */
    bool from_hook;
} formats[] = {
    {"[rank#]: ", 1, .from_hook = true}, /* PyTorch's exception hook */
    {"[rank#]:", 1},                     /* PyTorch's loggers */
    {"[default#]:", 1},                  /* torchrun --tee */
    {"[#,#]<std*>:", 2},                 /* mpirun --tag-output */
    {"[#]<std*>:", 1},                   /* horovodrun */
    {"(Worker_TP#*pid=#) ", 1},          /* vLLM */
    {"(VllmWorker TP#*pid=#) ", 1},
    {"(VllmWorker rank=# pid=#) ", 1},
    {"(*pid=#*) "}, /* Ray's and vLLM's other processes */
};

static bool remove_label(struct clean_output_line *line)
{
    for (const struct label_format *each = formats; each < formats + COUNT_OF(formats); each++) {
        long numbers[LINE_MATCH_NUMBERS_MAX];
        const char *rest = line_match(line->text, each->template, numbers);
        if (!rest)
            continue;
        if (each->rank_at)
            line->rank = clean_output_rank(numbers[each->rank_at - 1]);
        line->from_hook |= each->from_hook || (!*rest && text_after(line->text, "[rank"));
        line->text = rest;
        return true;
    }
    return false;
}

static void remove_labels(struct clean_output_line *line)
{
    for (size_t i = 0; i < COUNT_OF(formats) && remove_label(line); i++)
        continue;
}

/* A message may begin on the line of an unfinished progress bar, or of another rank. */
static void remove_unfinished_line(struct clean_output_line *line)
{
    long numbers[LINE_MATCH_NUMBERS_MAX];
    const char *label = strstr(line->text, "[rank");
    const char *after_label = label ? line_match(label, "[rank#]:", numbers) : NULL;
    const char *after_bar = line_match(line->text, "*%|*| *[*<*]", numbers);
    if (after_bar && !text_after(after_bar, "  File "))
        after_bar += strspn(after_bar, " ");
    size_t padding = strspn(line->text, " ");
    if (padding >= BAR_PADDING && isalpha((unsigned char)line->text[padding]))
        line->text += padding;
    else if (after_label && (text_after(after_label, " " HEADER) || *after_label == '['))
        line->text = label;
    else if (after_bar && (isalpha((unsigned char)*after_bar) || strchr("[/.", *after_bar ?: ' ')))
        line->text = after_bar;
}

/* Returns what follows the first `size` bytes of `prefix` in `text`. Their numbers may differ. */
static const char *after_prefix(const char *text, const char *prefix, size_t size)
{
    for (const char *end = prefix + size; prefix < end;) {
        if (isdigit((unsigned char)*prefix) && isdigit((unsigned char)*text)) {
            prefix += strspn(prefix, DIGITS);
            text += strspn(text, DIGITS);
        } else if (!*text && prefix + 1 == end) {
            break; /* An empty line may lack the prefix's last space. */
        } else if (*prefix++ != *text++) {
            return NULL;
        }
    }
    return text;
}

/* The size of the prefix that a traceback's header at `index` shares with its frames, or 0. */
static size_t shared_prefix_size(const struct clean_output *output, size_t index)
{
    const char *text = output->lines[index].text, *header = strstr(text, HEADER);
    size_t size = header ? (size_t)(MIN(header, strstr(text, "[rank") ?: header) - text) : 0;
    bool is_warning = memmem(text, size, "WARN", 4) || (*text == 'W' && strspn(text + 1, DIGITS));
    if (size > PREFIX_MAX || size <= strspn(text, " |") || is_warning)
        return 0;
    for (size_t i = index + 1; i < MIN(output->count, index + LINES_TO_FIRST_FRAME); i++) {
        const char *line = output->lines[i].text, *frame = strstr(line, "  File \"");
        if (strstr(after_prefix(line, text, size) ?: "", "  File \""))
            return size;
        /* A logger's message may come between its prefix and the header. */
        bool has_prefix = frame && frame > line + strspn(line, " |");
        const char *rest = has_prefix ? after_prefix(text, line, (size_t)(frame - line)) : NULL;
        if (rest && rest < text + size)
            return (size_t)(rest - text);
    }
    return 0;
}

static void remove_prefix(struct clean_output *output, const char *prefix, size_t size)
{
    FOR_EACH(line, output->lines, output->count) {
        long numbers[LINE_MATCH_NUMBERS_MAX];
        const char *rest = after_prefix(line->text, prefix, size);
        if (!rest)
            continue;
        /* srun --label and MPICH's mpiexec -l write the rank alone. */
        if (line_match(line->text, "#: ", numbers) == rest ||
            line_match(line->text, "[#] ", numbers) == rest)
            line->rank = clean_output_rank(numbers[0]);
        line->text = rest;
    }
}

void line_labels_remove(struct clean_output *output)
{
    for (size_t i = 0; i < output->count; i++)
        remove_labels(&output->lines[i]);
    for (size_t i = 0, found = 0; i < output->count && found < PREFIXES_MAX; i++) {
        size_t size = shared_prefix_size(output, i);
        if (size > 0)
            remove_prefix(output, output->lines[i].text, size);
        found += size > 0;
    }
    for (size_t i = 0; i < output->count; i++) {
        remove_unfinished_line(&output->lines[i]);
        remove_labels(&output->lines[i]);
    }
}
