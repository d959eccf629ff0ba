/* Finding and deleting what a host has stored for a run. */
#pragma once

#include "store/record.h"
#include "tools/support/values.h"

/* Calls VISIT for each readable record of HOST in DIRECTORY. */
void ft_records_each(const char *directory, const char *host,
                     void (*visit)(const char *stem, const struct ft_record *record, void *context),
                     void *context);

/* The folder of a run's mirrors, and where in it the mirror of RECORD's file is, or would be. */
const char *ft_records_mirrors(const char *folder, const char *host);
int ft_records_mirror_stem(char *stem, const char *folder, const struct ft_record *record,
                           struct ft_error *error);

/* Gives HOST a folder of its own for them, so that it need not read through a large job's. */
void ft_records_set_mirrors_apart(const char *folder, const char *host);

/* The state directory of the files whose ranks are on several hosts. */
const char *ft_records_spanning(const char *folder);

/* Whether HOST's were cleaned, which is done once its ranks are dead or sealed. It is known for as
 * long as any file that spans hosts has a record. */
bool ft_records_host_has_finished(const char *folder, const char *host);

/* Deletes the versions that are kept in these FOLDERS, but for those in the folder SPARED, which
 * may be NULL. */
void ft_records_clean_keeps(struct ft_texts folders, const char *spared);

/* Deletes what the host keeps in the run's folder, and in these state DIRECTORIES. */
void ft_records_clean(const char *folder, const char *host, struct ft_texts directories);

void ft_records_remove_mirrors(const char *folder, const char *host);
