/* Following protected files, open or closed, through renames and deletions. Both calls need the
 * lock of file.h. */
#pragma once

/* Catches up with what this process has moved. */
void ft_names_catch_up(void);

/* And with the open files that another process has. */
void ft_names_refresh(void);
