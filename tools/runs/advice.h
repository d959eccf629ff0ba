/* The end of `ftshim report`: what to do next, with commands that can be pasted. */
#pragma once

#include "tools/report/manifest.h"

void ft_advice_print(const struct ft_run *run, const char *folder, struct ft_manifests hosts);
