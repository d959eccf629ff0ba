/* `ftshim doctor`'s findings about a program: a binary, a Python script, or a shell script. */
#pragma once

#include "common/settings.h"
#include "tools/cli/program.h"

/* SCRIPT and MODULE are an interpreter's arguments, or NULL. */
void ft_examine(const struct ft_program *program, const char *script, const char *module,
                const struct ft_settings *settings);

bool ft_examine_is_python(const char *path);
