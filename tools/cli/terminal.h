/* Output for people. */
#pragma once

#include "tools/report/json.h"

/* Prints a line on standard output, with control characters escaped. A newline at the start of
 * FORMAT gives a blank line. */
void ft_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints a list of structs as JSON. */
void ft_say_list(const struct ft_schema *schema, const void *items, size_t count);

/* Whether standard output is a terminal, and NO_COLOR is not set. */
bool ft_terminal_has_colour(void);

/* Between these two, a terminal shows how much of the work that ft_progress counts is done. */
void ft_terminal_start_progress(const char *activity);
void ft_terminal_stop_progress(void);
