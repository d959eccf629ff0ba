/* Appending to the host's log of the run's files, which common/file_log.h describes. All of it is
 * safe in a signal handler, and leaves errno alone. */
#pragma once

#include <stdbool.h>

#include "common/file_log.h"

/* SETTING is a value of FT_FILE_LOG_VARIABLE, and is borrowed. Files that were noted before this
 * call are logged now. */
void ft_written_start(const char *setting);

/* Notes that FD has been opened for writing, or that something has been renamed to NAME. */
void ft_written_note_open(int fd);
void ft_written_note_rename(int directory, const char *name);

void ft_written_log(enum ft_file_event event, const char *path);
