/* Keeping this host's manifest fresh, on a thread. */
#pragma once

#include "tools/report/manifest.h"

/* The part of the manifest that a rescue needs. The caller frees it. */
struct ft_manifest ft_heartbeat_describe(void);

/* Writes the manifest, and then starts the thread. */
int ft_heartbeat_start(struct ft_error *error);
/* The descriptor of the memory that the host's ranks share, from then on. */
int ft_heartbeat_disks(void);

/* For the agent, on every tick: has the thread do what is due. With RELIES, the hub's host beats
 * for this one. In a job of many HOSTS, changes are written less often. */
void ft_heartbeat_tick(bool relies, int64_t hosts);

/* Has the thread look for a user's question now. The second is true once for each that it finds. */
void ft_heartbeat_hasten(void);
bool ft_heartbeat_was_questioned(void);

/* Says that a rescue is running or has stopped. Other hosts that wait to learn which ranks are dead
 * are told at once. */
void ft_heartbeat_busy(bool busy);

/* Removes the manifest for good. With work left for `ftshim recover`, it only marks it as ended. */
void ft_heartbeat_end(bool work_left);

/* Tells the `ftshim run` that started the job, if any, a line of news. */
void ft_heartbeat_tell_launcher(const char *word);
