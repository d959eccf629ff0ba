/* The settings that a job started here would have. */
#pragma once

#include "common/settings.h"

/* *CONFIG gets the file, with its faults. */
int ft_configuration_read(struct ft_settings *settings, const struct ft_config **config,
                          struct ft_error *error);
