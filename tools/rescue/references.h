/* Files that refer to files: virtual datasets, external links and external storage. Their targets
 * may come from other hosts, so they are put in place from what the report says. */
#pragma once

#include "tools/report/run.h"

/* Gives each target among RUN's saved files a second name, where its referrer looks for it, and
 * each file that lay in a folder one in that folder. Adds to CHANGED the entries whose notes about
 * that have changed. It can be repeated. */
void ft_references_link(const struct ft_run *run, const char *work_dir, struct ft_entries *changed);

/* Works out the restart point of the failed run in FOLDER, once its hosts' results are there, and
 * adds it to the report. Unless it fails, the caller frees RUN. */
int ft_references_add_restart_point(struct ft_run *run, const char *folder);

/* Takes any posted news into the report of FOLDER, and then does the same. */
void ft_references_take_posts(const char *folder);

/* The same for a RUN that is the stored report of FOLDER, which is brought up to date. Its entries
 * are also judged by what they refer to. */
void ft_references_settle(struct ft_run *run, const char *folder);
