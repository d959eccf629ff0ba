/* Bringing a host's part of the restart point into the run's folder: its log, the versions that it
 * has kept, and the program's own commits of journalled files. Private to this folder. */
#pragma once

#include "tools/rescue/rescue.h"

/* Reads the host's log, if that has not been done, and finds what this host alone can tell. */
const struct ft_timeline *ft_hand_over_timeline(struct ft_rescue *rescue);

/* Call for each of the host's records, before its file is saved. */
void ft_hand_over_commit(struct ft_rescue *rescue, const char *stem,
                         const struct ft_record *record);

/* Call after that. The log goes last, so that it tells of nothing that is still on its way. */
void ft_hand_over_versions(struct ft_rescue *rescue);

/* Brings what has been kept for one ACT to a FOLDER that is laid out like a run's. */
void ft_hand_over_act(struct ft_rescue *rescue, const struct ft_act *act, const char *folder);
