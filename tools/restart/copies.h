/* Copies of a live job's restart point in its run's folder, for the case that a host is lost.
 *
 * All hosts make one together. Its folder is laid out like the run's own, with each host's log as
 * it was then and the versions that this leads to. A host writes its log last, so a copy is whole
 * once it has as many logs as its name says. */
#pragma once

#include "tools/support/values.h"

/* The folder of the copy with this NUMBER, which that many HOSTS make. */
const char *ft_copies_folder(const char *run_folder, int64_t number, int64_t hosts);

/* The folders of all, the newest first. The caller frees the list. */
struct ft_texts ft_copies_list(const char *run_folder);

/* The newest that is whole; or NULL. */
const char *ft_copies_newest(const char *run_folder);

/* Removes a HOST's part of each but the one that is SPARED. Either may be NULL, for all. */
void ft_copies_remove(const char *run_folder, const char *host, const char *spared);
