/* Recording where a stopped rank's failing thread and main thread are. For the sentinel. */
#pragma once

/* Does whatever of that is still to do. */
void ft_stacks_record(void);
