#include "tools/doctor/findings.h"

#include <stdarg.h>
#include <stdio.h>

#include "tools/cli/terminal.h"

static int problems;

static void say(enum ft_level level, const char *format, va_list arguments)
{
    static const char *const labels[] = {
        [FT_OK] = "ok", [FT_NOTE] = "note", [FT_PROBLEM] = "problem"};
    char text[8192];

    vsnprintf(text, sizeof text, format, arguments);
    ft_say("%-8s %s", labels[level], text);
    problems += level == FT_PROBLEM;
}

void ft_finding_ok(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(FT_OK, format, arguments);
    va_end(arguments);
}

void ft_finding(enum ft_level level, const char *remedy, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    say(level, format, arguments);
    va_end(arguments);
    if (level != FT_OK)
        ft_say("         To do: %s.", remedy);
}

int ft_finding_problems(void)
{
    return problems;
}
