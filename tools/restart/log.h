/* Reading the logs of common/file_log.h. Nothing here is a kept text, since a guardian reads its
 * log again and again for as long as the job runs. */
#pragma once

#include "common/error.h"
#include "common/file_log.h"
#include "tools/support/values.h"

struct ft_logged {
    struct ft_file_event event;
    const char *path, *from;
    int host; /* its place in `hosts` */
};

/* Zeroed, it is empty. */
struct ft_file_log {
    FT_LIST(, struct ft_logged) events; /* by time */
    struct ft_texts hosts;
    FT_LIST(, char *) buffers;
    bool is_found;
};

/* Adds the events of the run in FOLDER that this host has logged. */
void ft_file_log_read_local(struct ft_file_log *log, const char *folder, const char *host);

/* Adds those that ft_file_log_save has stored at PATH. */
void ft_file_log_read_saved(struct ft_file_log *log, const char *path, const char *host);

/* Call once all have been added. */
void ft_file_log_put_in_order(struct ft_file_log *log);

/* Stores those of LOG's events that are not left out: the ones whose kind is 0. */
int ft_file_log_save(const struct ft_file_log *log, const char *path, bool durable,
                     struct ft_error *error);

/* To shorten a log that is being appended to, the guardian puts an empty one in its place, reads
 * all, and saves what it still needs. The first call returns whether to go on. */
bool ft_file_log_begin_shortening(struct ft_host_files *files, const char *folder);
void ft_file_log_end_shortening(const struct ft_host_files *files, const struct ft_file_log *log);

/* For the guardian's own events. */
void ft_file_log_append(const struct ft_host_files *files, struct ft_file_event event);

/* The files that have a record by the log's account. They are kept texts, in a list that the caller
 * frees. */
struct ft_texts ft_file_log_protected(const struct ft_file_log *log);

void ft_file_log_free(struct ft_file_log *log);
