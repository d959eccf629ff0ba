/* The thread that keeps the host's open files and its restart point mirrored in the work directory.
 * It tells the hub what that would cost, and the hub says when. */
#pragma once

#include "tools/guardian/net/message.h"

void ft_mirroring_start(void);

struct ft_sync_state ft_mirroring_state(void);
void ft_mirroring_obey(const struct ft_message *message);

/* Returns once no pass is running. One that is urgent is let finish, unless the job HAS_SUCCEEDED.
 */
void ft_mirroring_pause(bool has_succeeded);
void ft_mirroring_resume(void);
