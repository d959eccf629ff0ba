/* What the work directory's other runs tell of a file. Private to this folder. */
#pragma once

#include <sys/stat.h>

#include "store/view.h"
#include "tools/rescue/rescue.h"

/* For a run that is dead, a time after which no write can have been its own: its next heartbeat was
 * long overdue, or another run had begun. It is INT64_MAX for the guardian's own run. */
int64_t ft_history_end(struct ft_rescue *rescue);

/* Whether the file at PATH is an earlier run's commit from before TIME, and only looks newer
 * because that run's rescue has rolled it back since. */
bool ft_history_only_looks_newer(struct ft_rescue *rescue, const char *path, int64_t time);

/* Whether an earlier run left RECORD's file open, as the VERSION with this STATUS. If so, *ENTRY is
 * what that run's report says of it, or blank if it has yet to be recovered. */
bool ft_history_left_open(struct ft_rescue *rescue, const struct ft_record *record,
                          struct ft_view *version, const struct stat *status,
                          struct ft_entry *entry);
