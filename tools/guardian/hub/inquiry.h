/* Gathering the evidence of a deadlock. Beats bring the waits that have lasted, and the hub asks
 * every host what its departed ranks have given towards them. */
#pragma once

#include "tools/guardian/net/message.h"

/* Has ranks show what they wait for, now that one has left. */
void ft_inquiry_rouse(void);

void ft_inquiry_answer(const struct ft_message *message);
void ft_inquiry_tick(void);
