/* The keeper looks after the host's log of files and its kept versions, on a thread of its own. It
 * deletes the versions that no restart point can need, keeps the rest within their budget, and logs
 * how far the ranks have got. It sleeps until the job first does something to a file. */
#pragma once

#include "common/file_log.h"
#include "common/place.h"
#include "tools/support/values.h"

/* Sets up the memory that the host's ranks share. Returns its descriptor, or -1. LOG is the path of
 * the host's log, and may be empty. */
int ft_keeper_start(const char *log, const struct ft_places *places);

/* The folders that may have kept versions. The caller frees the list. */
struct ft_texts ft_keeper_folders(void);

/* Call before a rescue reads the log, and once the job goes on. In between, nothing is deleted. */
void ft_keeper_pause(void);
void ft_keeper_resume(void);

/* What the host's processes share; or NULL. */
struct ft_host_files *ft_keeper_files(void);

/* While it PINS, what the files are now is not deleted once it has been kept. */
void ft_keeper_pin(bool pins);
