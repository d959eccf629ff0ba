/* A rename or a deletion is logged before it is made, so a rank may be killed between the two. */
#pragma once

#include "tools/restart/log.h"

/* Cancels each rank's last act in this host's own LOG, which is in order and stays so, if the disk
 * shows that it was never made. */
void ft_intents_check(struct ft_file_log *log);
