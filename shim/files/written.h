/* The other files that the program opens for writing, noted in the slot so that a rescue can take
 * them along or name them. It needs no lock, and is safe in a signal handler. */
#pragma once

/* Moves what was noted before the rank had a slot. */
void ft_written_start(void);

void ft_written_note_open(int fd, const char *path);
void ft_written_note_close(int fd);
