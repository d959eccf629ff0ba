/* A run's folder, WORK/.ftshim/RUN, and the report in it. Functions here take the folder's path. */
#pragma once

#include <limits.h>

#include "tools/run/json.h"

#define FT_REPORT_FORMAT 1
#define FT_RUNS ".ftshim"
#define FT_REPORT "report.json"
#define FT_RESERVE "reserve" /* takes up disk space that a later report can have */

json_t *ft_report_load(const char *folder, struct ft_error *error);

/* Lays NEWS over the stored report, or over BASE if there is none, under the folder's lock. Several
 * hosts do this, so the rules keep the order from mattering: the first cause stays, a failed run
 * stays failed, lists grow, and a file's entry replaces that of the same host and source. Returns
 * the result, which the caller frees, or NULL. */
json_t *ft_report_merge(const char *folder, const json_t *base, const json_t *news,
                        struct ft_error *error);

/* True for one caller of all that ask with this NAME. */
bool ft_report_claim(const char *folder, const char *name, const char *claimant);
void ft_report_forget_claims(const char *folder);

/* Fails unless the folder, its report and its host files are all this user's. They name files to be
 * copied, changed and deleted, so no other user's may be acted on. */
int ft_report_check_owner(const char *folder, struct ft_error *error);

/* The folders of WORK_DIR's runs, oldest first. NULL if it cannot be read. */
json_t *ft_report_folders(const char *work_dir, struct ft_error *error);

void ft_report_work_dir(char *work_dir, const char *folder);

/* An entry for a file, as lost. RANK is -1 if the file is not one rank's. */
json_t *ft_report_new_file(int rank, const char *host, const char *source);

/* The entry in FILES for that source on that host, or NULL. */
json_t *ft_report_find_file(const json_t *files, const char *host, const char *source);

bool ft_report_file_is_sound(const json_t *entry);

/* Whether it is sound by its journal, but HDF5 has not read it. Release 1 did not record that. */
bool ft_report_file_is_unchecked(const json_t *entry);
