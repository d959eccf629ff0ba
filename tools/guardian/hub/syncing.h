/* Ordering the hosts to bring their mirrors up to date, and telling them when all have. */
#pragma once

/* Call while the job is healthy. */
void ft_syncing_tick(void);
