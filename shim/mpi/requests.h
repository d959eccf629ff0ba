/* The ledger's part for nonblocking and persistent calls: what each request stands for.
 * REQUEST and REQUESTS are the addresses of handles. */
#pragma once

#include "shim/mpi/ledger.h"

enum ft_posting {
    FT_POSTING_PERSISTENT = 1,
    FT_POSTING_BUFFERED = 2, /* the send completes with no help from its target */
    FT_POSTING_RECEIVES = 4, /* the send is one half of an exchange */
};

/* What a call is given to move: at most COUNT items of TYPE, to or from each member in a
 * collective. A COUNT below 0 is one that is not known. */
struct ft_items {
    int64_t count;
    ft_word type;
};

/* These three come after the call. A collective has been counted before, as if it were blocking. */
void ft_requests_collective(struct ft_thread *self, enum ft_object_kind kind, ft_word request,
                            struct ft_items items);
void ft_requests_persistent_collective(struct ft_thread *self, ft_word comm, ft_word request,
                                       struct ft_signature signature, struct ft_items items);
void ft_requests_message(struct ft_thread *self, enum ft_operation_kind kind, ft_word comm,
                         int peer, int tag, ft_word request, unsigned posting,
                         struct ft_items items);

void ft_requests_start(struct ft_thread *self, int count, ft_word requests);

/* Before it is cancelled or freed. */
void ft_requests_forget(struct ft_thread *self, ft_word request, bool is_cancelled);

/* Before a wait or test. Returns the statuses to pass on. */
ft_word ft_requests_await(struct ft_thread *self, int count, ft_word requests, bool any,
                          ft_word statuses);

/* After it has succeeded and set its flag, with those of its results that it has. */
void ft_requests_completed(struct ft_thread *self, const int *done, const int *indices,
                           ft_word statuses);
