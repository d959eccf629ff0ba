/* A launcher that is still there long after the last of its ranks has gone. */
#pragma once

#include <sys/types.h>

#include "tools/support/values.h"

/* Whether LAUNCHER has nothing left to wait for. The runs in FOLDERS are those that it started,
 * and their guardians on this host have ended. */
bool ft_lingering_is_idle(pid_t launcher, struct ft_texts folders);
