/* Error text in a struct that the caller owns. */
#pragma once

#include <stdio.h>

struct ft_error {
    int code; /* an errno value, or 0 when the text alone gives the cause */
    char text[2048];
};

/* Formats the text, appends the meaning of a non-zero CODE, and returns -1. */
int ft_error_set(struct ft_error *error, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
