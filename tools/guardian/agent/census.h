/* What the agent reads from its ranks' slots for the hub's judgement of hangs and deadlocks. */
#pragma once

#include "tools/guardian/net/message.h"

void ft_census_send_beat(bool calm);

/* Notes which call each rank is in. Returns whether the hub needs beats only as a sign of life: no
 * timeout is set, and no rank has just come or turned to go. */
bool ft_census_look(void);

/* A survey takes a moment of the sentinels. The second returns whether one is still under way. */
void ft_census_begin_survey(int64_t number);
bool ft_census_advance_survey(void);
void ft_census_answer(const struct ft_message *question);

/* Whether the wait that has been PROVED hopeless is that of a rank here, which is still in it. */
bool ft_census_still_waits(const struct ft_message *proved);
