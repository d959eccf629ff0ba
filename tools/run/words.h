/* Putting a report into words. Each function fills OUT and returns it. */
#pragma once

#include "store/protocol.h"
#include "tools/run/json.h"

struct ft_words {
    char text[3000];
};

const char *ft_words_kind(enum ft_cause kind);
const char *ft_words_signal(struct ft_words *out, int signal); /* "SIGSEGV" */
const char *ft_words_cause(struct ft_words *out, const json_t *cause);
const char *ft_words_file(struct ft_words *out, const json_t *entry);
const char *ft_words_size(struct ft_words *out, uint64_t bytes);
const char *ft_words_duration(struct ft_words *out, int64_t nanoseconds);

/* Logs a line for each of the first few FILES, the unsound ones first. */
void ft_words_log_files(const json_t *files);
