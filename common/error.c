#include "common/error.h"

#include <stdarg.h>
#include <string.h>

int ft_error_set(struct ft_error *error, int code, const char *format, ...)
{
    char text[sizeof error->text - 128];
    char meaning[100];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    error->code = code;
    snprintf(error->text, sizeof error->text, "%s%s%s", text, code ? ": " : "",
             code ? strerror_r(code, meaning, sizeof meaning) : "");
    return -1;
}
