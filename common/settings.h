/* The FTSHIM_ variables. Rank 0 reads them, and the struct is sent to every other process. */
#pragma once

#include <limits.h>

#include "common/base.h"
#include "common/config.h"
#include "common/error.h"
#include "common/parse.h"

/* Times are nanoseconds. Directories are canonical. */
struct ft_settings {
    char skip[PATH_MAX];
    char config[PATH_MAX];
    struct ft_ports ports;
    char fast_path[PATH_MAX]; /* empty for the default */
    char work_dir[PATH_MAX];
    bool work_dir_is_default;     /* or the configuration file's: the user has not asked for it */
    bool work_dir_is_scratch;     /* it is lost with the job, and there is no better one */
    char scratch_start[PATH_MAX]; /* where the job began, if the work directory is its batch
                                     system's instead */
    int64_t timeout;
    int channel;
    int log;
    char exclude[PATH_MAX];
    char include[PATH_MAX];
    uint64_t companion_limit;
    char restore_from[PATH_MAX];
    int64_t flush_interval;
    int commits;
    uint64_t journal_limit;
    int64_t finalize_timeout;
    int64_t hang_timeout;
    int64_t stall_warning;
    int64_t sync_interval;
    struct ft_policies policies;
    char exec[PATH_MAX];
};

/* Reads the environment, and for what that does not set CONFIG, which may be NULL. Only the
 * environment can make it fail. Relative paths are taken from the directory START. */
int ft_settings_read(struct ft_settings *settings, struct ft_config *config, const char *start,
                     struct ft_error *error);

/* Whether FTSHIM_SKIP names the PROGRAM at this path, which may be NULL. */
bool ft_settings_skips(const struct ft_settings *settings, const char *program);

/* Logs a warning for each FTSHIM_ variable that means nothing, and returns their number. */
int ft_settings_warn_unknown(void);

/* Whether a directory of FTSHIM_FAST_PATH does not exist on this host, and the first such one. */
bool ft_settings_missing_fast_path(const struct ft_settings *settings, char *missing);

bool ft_settings_has_policy(const struct ft_settings *settings, enum ft_policy_index policy);
