/* Saving many files on a few threads. Only one at a time runs, except between ft_lane_leave and
 * ft_lane_return, where it waits for a disk or for its verifier and touches nothing of the
 * rescue's. Private to this folder. Each call takes a LANE of NULL for work that runs alone. */
#pragma once

#include "tools/rescue/rescue.h"

struct ft_lane;

/* Calls WORK for each number below COUNT, starting them in order. */
void ft_lanes_run(struct ft_rescue *rescue, size_t count,
                  void (*work)(struct ft_lane *lane, size_t number, void *context), void *context);

void ft_lane_leave(struct ft_lane *lane);
void ft_lane_return(struct ft_lane *lane);

struct ft_verifier *ft_lane_verifier(struct ft_lane *lane, struct ft_rescue *rescue);

/* Has the folder of PATH synced once all lanes have ended. */
void ft_lane_sync_later(struct ft_lane *lane, const char *path);
