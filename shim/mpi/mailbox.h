/* The failure mailbox: a reserved tag on the private communicator, by which a rank that aborts can
 * tell rank 0 through MPI alone. Rank 0 looks in it before a collective, in ft_mailbox_probe, when
 * its sentinel has set FT_ATTENTION_PROBE. */
#pragma once

/* Sends this rank's failure, and waits while rank 0 reports progress with the rescue. */
void ft_mailbox_send(void);
