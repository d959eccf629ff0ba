/* Saving many files on a few threads. The threads share one lock, and give it up only while they
 * wait for a disk or a verifier. So the rest of a rescue needs no locks. Private to this folder. */
#pragma once

#include "tools/rescue/rescue.h"

/* Calls WORK for each number below COUNT, starting them in order. */
void ft_pool_run(struct ft_rescue *rescue, size_t count, void (*work)(size_t number, void *context),
                 void *context);

/* Between these two, the caller must touch nothing of the rescue's. Outside the pool's threads,
 * they do nothing. */
void ft_pool_unlock(void);
void ft_pool_lock(void);

/* The calling thread's verifier. */
struct ft_verifier *ft_pool_verifier(struct ft_rescue *rescue);

/* Has the folder of PATH synced once all the threads have ended. Outside the pool's threads, it
 * returns false, and that is left to the caller. */
bool ft_pool_sync_later(const char *path);
