/* A run's folder, WORK/.ftshim/RUN, and the report in it. Functions here take the folder's path. */
#pragma once

#include "common/place.h"
#include "tools/report/run.h"

#define FT_REPORT "report.json"
#define FT_RESERVE "reserve" /* takes up disk space that a later report can have */

/* RUN is empty if this fails. */
int ft_report_load(struct ft_run *run, const char *folder, struct ft_error *error);

/* Lays NEWS over the stored report, or over BASE if there is none, under the folder's lock. Several
 * hosts do this, so the rules keep the order from mattering: the first cause stays, a failed run
 * stays failed, lists grow, and a file's entry replaces that of the same host and source. Unless it
 * fails, the caller frees RESULT. BASE may be NULL, and owns no lists. */
int ft_report_merge(struct ft_run *result, const char *folder, const struct ft_run *base,
                    const struct ft_run *news, struct ft_error *error);

/* The same rules, in memory. */
void ft_report_overlay(struct ft_run *run, const struct ft_run *news);

/* The work directory that the run's FOLDER is in. */
const char *ft_report_work_dir(const char *folder);

/* Has the run be found from DIRECTORY too. */
void ft_report_point_to(const char *folder, const char *directory);

/* Fails unless the folder, its report and its manifests are all this user's. They name files to be
 * copied, changed and deleted, so no other user's may be acted on. */
int ft_report_check_owner(const char *folder, struct ft_error *error);

/* True for one caller of all that ask with this NAME. */
bool ft_report_claim(const char *folder, const char *name, const char *claimant);
void ft_report_forget_claims(const char *folder);

/* Adds the folders of WORK_DIR's runs, oldest first. */
int ft_report_folders(struct ft_texts *folders, const char *work_dir, struct ft_error *error);
