/* A run's folder, WORK/.ftshim/RUN, and the report in it. Functions here take the folder's path. */
#pragma once

#include "common/place.h"
#include "tools/report/run.h"

#define FT_REPORT "report.json"
#define FT_QUESTION "question" /* asks a live run where its ranks are */
#define FT_ANSWER "answer.json"
#define FT_RESERVE "reserve" /* takes up disk space that a later report can have */

#define FT_NEWS "news"

/* RUN is empty if this fails. The second leaves out the news that has been posted. */
int ft_report_load(struct ft_run *run, const char *folder, struct ft_error *error);
int ft_report_load_alone(struct ft_run *run, const char *folder, struct ft_error *error);

/* The hosts of a large job post their NEWS, since each merge writes the whole report. The next
 * merge takes it in, and the last host to leave sees to one. */
int ft_report_post(const char *folder, const char *host, const struct ft_run *news,
                   struct ft_error *error);
bool ft_report_has_posts(const char *folder);

/* Lays NEWS over the stored report, or over BASE if there is none, under the folder's lock. Several
 * hosts do this, so the rules keep the order from mattering: the first cause stays, a failed run
 * stays failed, lists grow, and a file's entry replaces that of the same host and source. Unless it
 * fails, the caller frees RESULT. BASE may be NULL, and owns no lists. */
int ft_report_merge(struct ft_run *result, const char *folder, const struct ft_run *base,
                    const struct ft_run *news, struct ft_error *error);

/* The same rules, in memory. */
void ft_report_overlay(struct ft_run *run, const struct ft_run *news);

/* Fails unless the folder, its report and its manifests are all this user's. They name files to be
 * copied, changed and deleted, so no other user's may be acted on. */
int ft_report_check_owner(const char *folder, struct ft_error *error);
int ft_report_check_host(const char *folder, const char *host,
                         struct ft_error *error); /* only its manifest */

/* True for one caller of all that ask with this NAME. */
bool ft_report_claim(const char *folder, const char *name, const char *claimant);
void ft_report_forget_claims(const char *folder);
