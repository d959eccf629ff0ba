/* A report's parts in words for people. The texts are kept. */
#pragma once

#include "tools/report/run.h"

/* The headline, which is the exception if there is one; and then what followed that, or nothing. */
const char *ft_describe_cause(const struct ft_cause *cause);
const char *ft_describe_sequel(const struct ft_cause *cause);

/* Such as "rank 1" and "ranks 0,2-3". It sorts RANKS. */
const char *ft_describe_ranks(struct ft_numbers ranks);
const char *ft_describe_file(const struct ft_entry *entry);
/* Why a restart cannot use ENTRY's file. */
const char *ft_describe_unfit(const struct ft_entry *entry);

const char *ft_describe_size(uint64_t bytes);
const char *ft_describe_duration(int64_t nanoseconds);

/* Logs a line for each of the first few FILES, those with something amiss first. */
void ft_describe_log_files(const struct ft_run *news);

/* What NEWS has of companions, and of files that were left behind. Each is empty if it has none. */
const char *ft_describe_companions(const struct ft_run *news);
const char *ft_describe_leftovers(const struct ft_run *news);

#define FT_DESCRIBE_SCRATCH                                                                        \
    "the work directory is itself on the fast path, so the files are still on the fast path: "     \
    "copy them away before it is wiped, and set FTSHIM_WORK_DIR next time"
