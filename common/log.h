/* Lines on standard error, each beginning "ftshim:". Not for signal handlers. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

enum ft_log_level { FT_LOG_QUIET, FT_LOG_INFO, FT_LOG_DEBUG };

extern enum ft_log_level ft_log_level;
extern _Atomic bool ft_log_went_unheard; /* a line could not be written */

/* Whether ft_log_level lets lines of LEVEL through. */
static inline bool ft_log_shows(enum ft_log_level level)
{
    return level == FT_LOG_QUIET || level == ft_log_level || ft_log_level == FT_LOG_DEBUG;
}

/* Writes one line, if LEVEL is shown. Leaves errno alone. */
void ft_log(enum ft_log_level level, const char *format, ...) __attribute__((format(printf, 2, 3)));

#define ft_log_always(...) ft_log(FT_LOG_QUIET, __VA_ARGS__)
#define ft_log_info(...) ft_log(FT_LOG_INFO, __VA_ARGS__)
#define ft_log_debug(...) ft_log(FT_LOG_DEBUG, __VA_ARGS__)

/* Copies TEXT with control characters, and bytes that are not UTF-8, as \xNN. Returns OUT. */
char *ft_text_escape(char *out, size_t size, const char *text);

/* The length of the UTF-8 character at TEXT, or 0 if there is none. */
size_t ft_text_character(const char *text);

/* Waits a moment while standard error is a pipe with something unread. Hydra drops that when an
 * abort reaches it. */
void ft_log_drain(void);
