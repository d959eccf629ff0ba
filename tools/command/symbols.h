/* Turning a report's frames, MODULE+0xOFFSET, into functions and lines. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ft_symbol {
    char module[256]; /* its base name and the offset */
    char function[512];
    char line[300];  /* FILE:LINE; these two are empty if unknown */
    bool is_runtime; /* in MPI, libc or the like, and so not the user's own code */
};

/* Modules that changed after NOT_AFTER, if that is not 0, are not looked into. */
struct ft_symbol ft_symbols_resolve(const char *frame, int64_t not_after);
