/* What `ftshim doctor` prints. */
#pragma once

enum ft_level { FT_OK, FT_NOTE, FT_PROBLEM };

void ft_finding_ok(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Anything else comes with what to do about it. */
void ft_finding(enum ft_level level, const char *remedy, const char *format, ...)
    __attribute__((format(printf, 3, 4), nonnull(2)));

int ft_finding_problems(void);
