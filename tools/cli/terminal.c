#include "tools/cli/terminal.h"

#include <stdarg.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "tools/report/describe.h"

#define ERASE_LINE "\r\033[K"

static pthread_t painter;
static _Atomic bool painting;

void ft_say(const char *format, ...)
{
    static char text[16384];
    static char escaped[4 * sizeof text];
    va_list arguments;

    for (; *format == '\n'; format++)
        putchar('\n');
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    puts(ft_text_escape(escaped, sizeof escaped, text));
}

void ft_say_list(const struct ft_schema *schema, const void *items, size_t count)
{
    char *text = ft_json_print_list(schema, items, count);

    fputs(text, stdout);
    free(text);
}

bool ft_terminal_has_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");

    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}

static void *paint(void *activity)
{
    uint64_t first = ft_progress;
    int tick = 0;

    for (; painting; tick++) {
        if (tick >= 50 && tick % 20 == 10)
            fprintf(stderr, ERASE_LINE "%s: %s so far", (const char *)activity,
                    ft_describe_size(ft_progress - first));
        ft_sleep(10 * FT_MILLISECOND);
    }
    if (tick > 50)
        fputs(ERASE_LINE, stderr);
    return NULL;
}

void ft_terminal_start_progress(const char *activity)
{
    painting = isatty(STDERR_FILENO);
    if (painting && pthread_create(&painter, NULL, paint, (void *)activity) != 0)
        painting = false;
}

void ft_terminal_stop_progress(void)
{
    if (atomic_exchange(&painting, false))
        pthread_join(painter, NULL);
}
