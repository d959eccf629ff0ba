/* Finding the bytes of a file as they were at the restart point, in the run's folder. */
#pragma once

#include "store/kept.h"
#include "tools/restart/timeline.h"

#define FT_KEPT "kept" /* in a run's folder; it has a folder for each host */
#define FT_HOST_LOG "log"

/* The folder of HOST's kept versions in the run's FOLDER. */
const char *ft_versions_folder(const char *folder, const char *host);

/* The path that what is kept of ACT in this FORM has there. */
const char *ft_versions_path(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_act *act, enum ft_kept_form form);

/* That path if something is there, or NULL. ACT may be NULL. */
const char *ft_versions_kept(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_act *act, enum ft_kept_form form);

/* Whether the file is at the restart point just as the job left it, unless it has a journal. */
bool ft_versions_is_as_left(const struct ft_job_file *file);

/* The path of a whole copy of FILE's version at the restart point, which is made if need be. LATEST
 * is where the file is as the job left it, or as of the program's last commit; or NULL. Returns
 * NULL if some of what it takes was not kept. */
const char *ft_versions_find(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_job_file *file, const char *latest);
