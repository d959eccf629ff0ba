/* Keeping a mirror of each fast-path file up to its last commit, on a thread of its own. */
#pragma once

/* Does nothing unless FTSHIM_SYNC_INTERVAL is set. */
void ft_mirroring_start(void);

/* Waits for the update in progress, and allows no other until the matching resume. */
void ft_mirroring_pause(void);
void ft_mirroring_resume(void);
