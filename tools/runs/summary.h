/* `ftshim status --summary`: a site's figures over many runs. */
#pragma once

#include "tools/report/run.h"

void ft_summary_add(const struct ft_run *run);
void ft_summary_print(bool as_json);
