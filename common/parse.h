/* The types of value that a setting can have, and turning what a user has typed into each. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/error.h"

#define FT_MOST_FAST_PATHS 16

enum ft_channel { FT_CHANNEL_AUTO, FT_CHANNEL_MAILBOX };
enum ft_commits { FT_COMMITS_ALL, FT_COMMITS_PROGRAM };

enum ft_policy_index {
#define POLICY(symbol, name) FT_POLICY_##symbol,
#include "common/policies.def"
#undef POLICY
    FT_POLICY_COUNT
};

/* In the order given. An empty list is `abort`; any other includes `rescue`. */
struct ft_policies {
    int count;
    int list[FT_POLICY_COUNT];
};

struct ft_ports {
    uint16_t first, last; /* 0 for any */
};

struct ft_input {
    const char *text;  /* without the spaces around it */
    const char *form;  /* the keywords that it may be, between bars */
    const char *start; /* the directory that a relative path is taken from */
};

/* There is one for each type in settings.def. FIELD is the member of struct ft_settings. */
typedef int ft_parser(struct ft_input input, void *field, struct ft_error *error);
#define FT_SYNC_AUTO (-1) /* a PACE that is no time */

ft_parser ft_parse_TIME, ft_parse_PACE, ft_parse_PATIENCE, ft_parse_SIZE, ft_parse_PORTS,
    ft_parse_KEYWORD, ft_parse_TEXT, ft_parse_RELATIVE_GLOBS, ft_parse_DIRECTORY,
    ft_parse_DIRECTORIES, ft_parse_POLICIES;

/* A time as the settings take it, in nanoseconds. */
int ft_parse_time(const char *text, int64_t *time, struct ft_error *error);

bool ft_policies_include(const struct ft_policies *policies, int policy);
