/* Following protected files, open or closed, through renames and deletions. */
#pragma once

/* Catches up with open files that another process has moved. Needs the lock of track.h. */
void ft_names_refresh(void);
