/* Giving the program back what journals take. states.h says what the budget is. */
#pragma once

#include "common/protocol.h"
#include "store/journal.h"

/* For a file's journal to ask before it grows. */
bool ft_budget_allows(struct ft_journal *journal, uint64_t more);

/* Gives up the journals on DISK. False if none was left. */
bool ft_budget_give_way(const struct ft_disk *disk);

/* Does so wherever the budget has shrunk or a write has found no room. Returns whether journals
 * still take enough to matter. */
bool ft_budget_keep(void);
