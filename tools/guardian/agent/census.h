/* What the agent reads from its ranks' slots for the hub's judgement of hangs and deadlocks. */
#pragma once

#include "tools/guardian/net/message.h"

void ft_census_send_beat(bool calm);

/* Notes which call each rank is in. Returns whether the hub needs beats only as a sign of life: no
 * short timeout is set, and no rank has just come, come to stand still or turned to go. */
bool ft_census_look(void);

/* The first look of a survey takes a moment of the sentinels. The second function returns whether
 * one is still under way. */
void ft_census_begin_survey(const struct ft_message *order);
bool ft_census_advance_survey(void);
void ft_census_count(const struct ft_message *question);
