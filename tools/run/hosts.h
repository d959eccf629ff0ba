/* RUN/hosts/HOST.json: a guardian's sign of life, and what `ftshim recover` needs if it dies. The
 * file is there for as long as the host may have something left to do. */
#pragma once

#include "tools/run/report.h"

#define FT_HEARTBEAT (4 * FT_SECOND)
#define FT_MISSED_HEARTBEAT (15 * FT_SECOND)

int ft_hosts_path(char *path, const char *folder, const char *host, struct ft_error *error);

/* Every host file of the run, each with its "path" and with "alive", "local" and "seen" worked out.
 * One that cannot be read has only "path" and "error". */
json_t *ft_hosts_load(const char *folder);

bool ft_hosts_any(const json_t *hosts, const char *flag);

/* The time of the latest heartbeat, or now if there is none. */
int64_t ft_hosts_last_seen(const json_t *hosts);

/* The report's outcome, corrected by the hosts: "running", "lost", "completed" or "failed". */
const char *ft_hosts_verdict(const json_t *report, const json_t *hosts);

void ft_hosts_remove(const char *folder, const char *host);
