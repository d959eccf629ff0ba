/* Getting the preload and the settings to every rank, whatever else the command asks of its
 * launcher. */
#pragma once

#include "common/error.h"
#include "tools/support/values.h"

/* Puts the library into this process's environment. */
int ft_preload_set(struct ft_error *error);

/* Whether WORD names one of the launchers that are known. */
bool ft_preload_is_launcher(const char *word);

/* Whether the command WORDS is one of them. */
bool ft_preload_launches(struct ft_texts words);

/* The command WORDS with what its launcher needs, ending in NULL. It changes WORDS and the
 * environment, and frees nothing: it is for a process that is about to become the command. */
char **ft_preload_command(struct ft_texts words);
