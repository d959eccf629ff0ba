/* The failure mailbox: a reserved tag on the private communicator, by which a rank that aborts can
 * tell rank 0 through MPI alone. Rank 0 looks in it before a collective, in ft_mailbox_probe, when
 * its sentinel has set FT_ATTENTION_PROBE.
 *
 * Where the mailbox is the only channel, rank 0 keeps a receive posted. Any MPI call in which it is
 * blocked then takes the letter in, and its sentinel sees that. */
#pragma once

#include "shim/core/threads.h"

/* Call after MPI_Init, and before MPI_Finalize. */
void ft_mailbox_start(void);
void ft_mailbox_stop(void);

void ft_mailbox_probe(struct ft_thread *self);

/* Sends this rank's failure, and waits while rank 0 reports progress with the rescue. */
void ft_mailbox_send(void);

/* For the sentinel: passes on a letter that has arrived whole. It does not call MPI. */
void ft_mailbox_peek(void);
