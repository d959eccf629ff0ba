/* A report's parts in words for people. The texts are kept. */
#pragma once

#include "tools/report/run.h"

const char *ft_describe_cause(const struct ft_cause *cause);
const char *ft_describe_file(const struct ft_entry *entry);
const char *ft_describe_size(uint64_t bytes);
const char *ft_describe_duration(int64_t nanoseconds);

/* Logs a line for each of the first few FILES, those with something amiss first. */
void ft_describe_log_files(struct ft_entries files);
