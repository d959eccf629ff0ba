/* The ledger's part for nonblocking and persistent calls: what each request stands for.
 * REQUEST and REQUESTS are the addresses of handles. */
#pragma once

#include "shim/mpi/ledger.h"

void ft_requests_collective(struct ft_thread *self, ft_word comm, ft_word request, bool persistent);
void ft_requests_receive(struct ft_thread *self, ft_word comm, int source, int tag, ft_word request,
                         bool persistent);
void ft_requests_persistent_send(struct ft_thread *self, ft_word comm, int target, int tag,
                                 ft_word request);
void ft_requests_start(struct ft_thread *self, int count, ft_word requests);
void ft_requests_forget(struct ft_thread *self, ft_word request);

/* Before a wait or test. Returns the statuses to pass on. */
ft_word ft_requests_await(struct ft_thread *self, int count, ft_word requests, bool any,
                          ft_word statuses);

/* After it has succeeded and set its flag, with those of its results that it has. */
void ft_requests_completed(struct ft_thread *self, const int *done, const int *indices,
                           ft_word statuses);

/* For the sentinel: what request INDEX of the current wait is for. False if there is no such one.
 */
bool ft_requests_awaited(int index, struct ft_pending *pending, bool *any);
