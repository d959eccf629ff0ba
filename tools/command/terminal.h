/* Output for people. */
#pragma once

#include "tools/run/json.h"

/* Prints a line on standard output, with control characters escaped. */
void ft_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints VALUE, which it takes, as JSON. */
void ft_say_json(json_t *value);

/* Whether standard output is a terminal, and NO_COLOR is not set. */
bool ft_terminal_has_colour(void);

/* Between these two, a terminal shows how much of the work that ft_progress counts is done. */
void ft_terminal_start_progress(const char *activity);
void ft_terminal_stop_progress(void);
