/* Appending to the host's log of the run's files, which common/file_log.h describes. It works in a
 * rank and in any process that a rank starts. Everything in this folder is safe in a signal
 * handler, and leaves errno alone. */
#pragma once

#include "shim/core/rank.h"
#include "shim/versions/paths.h"

/* For a rank, as it leaves MPI_Init. The files that it wrote before that are logged now. */
void ft_events_start(struct ft_host_files *host);

/* For a rank's child. SETTING is the value of FT_FILE_LOG_VARIABLE. */
void ft_events_join(const char *setting);

/* Whether what the calling thread does to files now is the program's doing, and can be logged. */
bool ft_events_are_wanted(void);

/* These fill PATH in, from a name, an open file or a canonical path. They return false if the file
 * is not one of the job's results. The first does not follow a symbolic link at the end of NAME. */
bool ft_events_locate(struct ft_event_path *path, int directory, const char *name);
bool ft_events_locate_open(struct ft_event_path *path, int fd);
bool ft_events_locate_known(struct ft_event_path *path, const char *canonical);

/* Logs the first EVENT of an act, and returns the act's id. FROM is NULL except in a rename. It
 * waits while a rescue is at work on the host's files. */
uint64_t ft_events_begin(struct ft_file_event event, const struct ft_event_path *path,
                         const char *from);

/* Logs any other. Its time is now, unless it has one. PATH may be empty. */
void ft_events_add(struct ft_file_event event, const char *path);

static inline void ft_events_note(enum ft_event_kind kind, const char *path)
{
    ft_events_add((struct ft_file_event){.kind = kind}, path);
}

/* Notes that FD's file is written, though not how. It may be called before the process has joined.
 */
void ft_events_note_written(int fd);

/* The time as events have it. */
static inline int64_t ft_events_now(void)
{
    return ft_now() - ft_rank.host_files->origin;
}
