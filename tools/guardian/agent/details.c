#include "tools/guardian/agent/details.h"

#include <regex.h>
#include <signal.h>
#include <string.h>

#include "common/log.h"
#include "tools/guardian/core/guardian.h"

/* Those that the shim stands in for. */
#define NAME(signal) [SIG##signal] = #signal
static const char *const signal_names[] = {
    NAME(ABRT), NAME(ALRM), NAME(BUS),  NAME(FPE),  NAME(HUP), NAME(ILL),
    NAME(INT),  NAME(PIPE), NAME(QUIT), NAME(SEGV), NAME(SYS), NAME(TERM),
    NAME(TRAP), NAME(USR1), NAME(USR2), NAME(XCPU), NAME(XFSZ)};

const char *ft_details_signal(int number)
{
    return (unsigned)number < FT_COUNT(signal_names) && signal_names[number]
               ? ft_format("SIG%s", signal_names[number])
               : ft_format("signal %d", number);
}

static const char *next_field(const struct ft_fields *fields, size_t *at)
{
    const char *text =
        ft_ranks_next_text(fields->text, ft_min(fields->length, sizeof fields->text), at);

    return text ? ft_text_as_utf8(text) : NULL;
}

static struct ft_sources python_frames(const struct ft_fields *fields, size_t at)
{
    struct ft_sources frames = {0};

    for (const char *file, *line, *function; (file = next_field(fields, &at)) &&
                                             (line = next_field(fields, &at)) &&
                                             (function = next_field(fields, &at));) {
        long number = strtol(line, NULL, 10);

        FT_APPEND(frames, (struct ft_source){
                              .file = file, .function = function, .line = number < 0 ? 0 : number});
    }
    FT_KEEP_LIST(frames);
    return frames;
}

const struct ft_exception *ft_details_next_exception(void)
{
    FT_EACH_RANK (rank) {
        const struct ft_fields *fields = &rank->slot->words.exception;
        struct ft_exception exception = {.rank = rank->number, .host = ft_guardian.host};
        size_t at = 0;

        if (rank->exception_is_told || !fields->length)
            continue;
        rank->exception_is_told = true;
        exception.type = ft_text(next_field(fields, &at));
        exception.message = ft_text(next_field(fields, &at));
        exception.frames = python_frames(fields, at);
        return ft_keep(&exception, sizeof exception);
    }
    return NULL;
}

/* A line whose start is lost is left out, unless it is the only one. */
static const char *whole_lines(const char *text)
{
    const char *newline = strchr(text, '\n');

    if (newline && newline[1])
        return newline + 1;
    while ((*text & 0xc0) == 0x80)
        text++;
    return text;
}

/* Open MPI writes the start of each line of its backtrace itself. The rest comes from inside libc,
 * where the shim does not see it, so only the starts are here. The report has the stack. */
static void remove_empty_frames(char *text)
{
    regex_t frame;
    regmatch_t found;

    if (!strstr(text, "] [ 0] ") ||
        regcomp(&frame, "\\[[^][ ]+:[0-9]+\\] \\[ ?[0-9]+\\] (\\[|$)", REG_EXTENDED) != 0)
        return;
    while (regexec(&frame, text, 1, &found, 0) == 0) {
        const char *rest = text + found.rm_eo - (text[found.rm_eo - 1] == '[');

        memmove(text + found.rm_so, rest, strlen(rest) + 1);
    }
    regfree(&frame);
}

const char *ft_details_output(const struct ft_local *rank)
{
    const struct ft_words *words = &rank->slot->words;
    uint64_t end = words->output_end;
    size_t length = ft_min(end, FT_OUTPUT_SIZE);
    char text[FT_OUTPUT_SIZE + 1] = "";
    char valid[4 * FT_OUTPUT_SIZE + 1] = "";
    size_t used = 0;

    for (size_t i = 0; i < length; i++) {
        text[i] = words->output[(end - length + i) % FT_OUTPUT_SIZE];
        text[i] = (char)(text[i] ? text[i] : ' ');
    }
    for (const char *at = end > length ? whole_lines(text) : text; *at; at += ft_max(length, 1)) {
        length = ft_text_character(at);
        used += length ? sprintf(valid + used, "%.*s", (int)length, at)
                       : sprintf(valid + used, "\\x%02x", (unsigned char)*at);
    }
    remove_empty_frames(valid);
    used = strlen(valid);
    return ft_text(used > FT_OUTPUT_SIZE ? whole_lines(valid + used - FT_OUTPUT_SIZE) : valid);
}

struct ft_texts ft_details_frames(const struct ft_trace *trace, struct ft_modules *modules)
{
    const char *end = trace->text + strnlen(trace->text, sizeof trace->text);
    struct ft_texts frames = {0};
    const char *newline;

    for (const char *line = trace->text; trace->ready && (newline = memchr(line, '\n', end - line));
         line = newline + 1) {
        const char *tab = memchr(line, '\t', newline - line);
        const char *plus = tab ? memrchr(line, '+', tab - line) : NULL;

        FT_APPEND(frames, ft_format("%.*s", (int)((tab ? tab : newline) - line), line));
        if (plus && modules)
            ft_modules_add(
                modules,
                (struct ft_modules){
                    &(struct ft_module){ft_format("%.*s", (int)(plus - line), line),
                                        ft_format("%.*s", (int)(newline - tab - 1), tab + 1), NULL},
                    1});
    }
    FT_KEEP_LIST(frames);
    return frames;
}

bool ft_details_is_complete(void)
{
    FT_EACH_RANK (rank)
        if (!rank->dying && rank->slot->sentinel &&
            (!rank->slot->stack.ready ||
             (rank->slot->failure.ready && !rank->slot->failure.trace.ready)))
            return false;
    return true;
}

static const struct ft_cause *evidence_of(const struct ft_local *rank, const struct ft_stack *stack,
                                          struct ft_modules *modules)
{
    const struct ft_slot *slot = rank->slot;
    struct ft_cause evidence = ft_cause_new(FT_CAUSE_UNKNOWN, rank->number, ft_guardian.host);
    bool has_own = slot->failure.trace.text[0];

    evidence.backtrace = has_own ? ft_details_frames(&slot->failure.trace, modules) : stack->frames;
    evidence.python = has_own ? python_frames(&slot->words.failing_frames, 0) : stack->python;
    evidence.last_output = ft_details_output(rank);
    evidence.signal_number = slot->words.caught;
    evidence.signal = slot->words.caught ? ft_details_signal(slot->words.caught) : "";
    return ft_cause_keep(evidence);
}

void ft_details_add(struct ft_message *message, int64_t culprit)
{
    struct ft_run *results = &message->results;

    FT_EACH_RANK (rank) {
        const struct ft_slot *slot = rank->slot;
        struct ft_stack stack = {.call = ft_ranks_call(rank),
                                 .inside = ft_ranks_is_inside(rank),
                                 .frames = ft_details_frames(&slot->stack, &results->modules),
                                 .python = python_frames(&slot->words.main_frames, 0)};

        FT_APPEND(stack.ranks, rank->number);
        FT_KEEP_LIST(stack.ranks);
        FT_APPEND(results->stacks, stack);
        if (rank->number == culprit)
            message->cause = evidence_of(rank, &stack, &results->modules);
    }
}
