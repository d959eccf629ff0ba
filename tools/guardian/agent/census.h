/* What the agent reads from its ranks' slots for the hub's judgement of hangs and deadlocks. */
#pragma once

#include "tools/guardian/net/message.h"

void ft_census_send_beat(void);
void ft_census_answer(const struct ft_message *question);

/* Whether the wait that has been PROVED hopeless is that of a rank here, which is still in it. */
bool ft_census_still_waits(const struct ft_message *proved);
