/* A rank's ledger: its counts of messages and collectives, and the operations that it has under
 * way. The rank keeps it in its slot, and the guardian reads it once the rank has stood still.
 *
 * Unless `is_incomplete` is set:
 *  1. No message or collective on a context that the rank lists has gone uncounted.
 *  2. No more messages are counted as received than have been.
 *  3. Nothing in it changes while `activity` shows the rank in one call, or after it has left.
 *
 * Ranks are those of MPI_COMM_WORLD, except for a collective's root. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define FT_ANY (-1)

#ifndef FT_REQUEST_BITS /* the model test makes these two small */
#define FT_REQUEST_BITS 13
#define FT_MOST_CONTEXTS 2048
#endif
#define FT_MOST_REQUESTS (1 << FT_REQUEST_BITS)
#define FT_MOST_AWAITED (2 * FT_MOST_REQUESTS)
#define FT_RECENT_COLLECTIVES 4
#define FT_CONTEXT_NAME_SIZE 48

/* Whom a member must hear from before it can return from a collective. */
enum ft_pattern {
    FT_PATTERN_UNKNOWN,
    FT_PATTERN_ALL,
    FT_PATTERN_FROM_ROOT,
    FT_PATTERN_TO_ROOT,
    FT_PATTERN_OF_OBJECT, /* a call on a window or a file, which may need nobody */
};

/* Which collective a member has made. */
struct ft_signature {
    uint16_t name; /* as in ft_activity, and the same for large counts */
    uint16_t pattern;
    int32_t root; /* its place in the context; or FT_ANY */
};

/* A communicator, window, file or persistent collective: whatever has collectives in one order. */
struct ft_context {
    uint64_t id; /* the same on all members */
    uint64_t collectives;
    struct ft_signature recent[FT_RECENT_COLLECTIVES]; /* by their numbers */
    int32_t size, place;                               /* the rank's own among the members */
    bool spans_job;
    bool returns_errors;
    uint16_t maker; /* the name of the call that made it */
};

enum ft_operation_kind {
    FT_OP_UNKNOWN,
    FT_OP_NONE, /* it needs no other rank */
    FT_OP_RECEIVE,
    FT_OP_SEND, /* which the library may buffer */
    FT_OP_SYNC_SEND,
    FT_OP_COLLECTIVE,
};

struct ft_operation {
    uint64_t context;
    uint64_t
        number; /* a receive's place in the order of posting, or a collective's in its context */
    union {
        struct {
            int32_t peer, tag; /* either may be FT_ANY in a receive */
        };
        struct ft_signature signature;
    };
    uint8_t kind;
};

/* Sums over the messages of a few kinds between two ranks. What has been sent, less what has been
 * received, tells which messages are on their way, provided that those are of one or two kinds. */
struct ft_tally {
    uint64_t count, keys, checks;
};

#define FT_UNBOUNDED UINT64_MAX /* a number of bytes that is not known */

struct ft_request {
    uint64_t handle; /* 0 in a free entry */
    struct ft_operation operation;
    uint64_t bytes; /* that a send or a collective moves, at most */
    union {
        struct ft_tally tally; /* a send's, once it is in there */
        uint64_t parent;       /* the context on which a persistent collective was made */
    };
    const void *origin; /* for the rank alone: its members, or a persistent collective's context */
    bool is_persistent, is_active, is_buffered;
};

#define FT_TAG_CLASSES 4
#define FT_TALLIES (4 * FT_TAG_CLASSES)
#define FT_MOST_IN_TALLY 512 /* more keys than this may overflow their sum */

struct ft_traffic {
    struct ft_tally sent[FT_TALLIES], received[FT_TALLIES];
};

/* A message's kind: 24 bits of its context's id, and its tag. */
static inline uint64_t ft_message_key(uint64_t context, int tag)
{
    return (context & 0xffffff) << 31 | ((unsigned)tag & INT32_MAX);
}

static inline int ft_key_tag(uint64_t key)
{
    return (int)(key & INT32_MAX);
}

static inline bool ft_key_is_on(uint64_t key, uint64_t context)
{
    return key == ft_message_key(context, ft_key_tag(key));
}

static inline unsigned ft_tally_place(uint64_t context, int tag)
{
    return (context * FT_TAG_CLASSES + (unsigned)tag % FT_TAG_CLASSES) % FT_TALLIES;
}

static inline uint64_t ft_key_check(uint64_t key)
{
    uint64_t product = key * UINT64_C(0x9e3779b97f4a7c15);

    return product ^ product >> 29;
}

/* COUNT may be negative. */
static inline void ft_tally_add_kind(struct ft_tally *tally, uint64_t key, int64_t count)
{
    tally->count += count;
    tally->keys += count * key;
    tally->checks += count * ft_key_check(key);
}

static inline void ft_tally_add(struct ft_tally *tallies, uint64_t context, int tag, int64_t count)
{
    ft_tally_add_kind(&tallies[ft_tally_place(context, tag)], ft_message_key(context, tag), count);
}

struct ft_ledger {
    bool is_incomplete;
    /* A receive is under way that is not listed, or a counted message may never have been sent. */
    bool has_loose_counts;
    bool
        has_unlisted_sends; /* one that was buffered or freed may be under way, whatever its size */
    bool awaits_any;
    int32_t context_count, request_count, awaited_count;
    uint64_t dropped_collectives; /* of the contexts that spanned the job, and have given up their
                                     room */
    /* The places of the last communicator that was used, and of the last window or file; or -1. A
     * blocking collective is the last that has been counted there. */
    int32_t comm, object;
    /* Of the blocking call. The send is counted once that returns. So is a receive with a wildcard,
     * but any other is counted before. */
    struct ft_operation send, receive;
    uint64_t send_bytes; /* if it is synchronous, or the call receives too */
    bool is_probe;
    uint64_t null_request;
    struct ft_context contexts[FT_MOST_CONTEXTS];
    char names[FT_MOST_CONTEXTS][FT_CONTEXT_NAME_SIZE]; /* empty unless they have been given one */
    struct ft_request requests[FT_MOST_REQUESTS];
    uint64_t awaited[FT_MOST_AWAITED];
};

/* It is followed by the traffic with each rank, and then by a byte for each that says whether there
 * has been any. */
static inline struct ft_traffic *ft_ledger_traffic(const struct ft_ledger *ledger, int peer)
{
    return (struct ft_traffic *)(ledger + 1) + peer;
}

static inline uint8_t *ft_ledger_used(const struct ft_ledger *ledger, int ranks)
{
    return (uint8_t *)ft_ledger_traffic(ledger, ranks);
}

static inline uint64_t ft_request_home(uint64_t handle)
{
    return handle * UINT64_C(0x9e3779b97f4a7c15) >> (64 - FT_REQUEST_BITS);
}

/* The entry for HANDLE, or the free one where it belongs. The table is never full. */
static inline struct ft_request *ft_ledger_request(struct ft_ledger *ledger, uint64_t handle)
{
    uint64_t place = ft_request_home(handle);

    while (ledger->requests[place].handle && ledger->requests[place].handle != handle)
        place = (place + 1) % FT_MOST_REQUESTS;
    return &ledger->requests[place];
}

/* The collectives on all contexts that span the job. A sum spares each of them a second count. */
static inline uint64_t ft_ledger_job_collectives(const struct ft_ledger *ledger)
{
    uint64_t count = __atomic_load_n(&ledger->dropped_collectives, __ATOMIC_ACQUIRE);

    for (int i = 0; i < ledger->context_count && i < FT_MOST_CONTEXTS; i++)
        count += ledger->contexts[i].spans_job ? ledger->contexts[i].collectives : 0;
    return count;
}

/* The last collective on the context at PLACE. */
static inline struct ft_operation ft_ledger_last_collective(const struct ft_ledger *ledger,
                                                            int place)
{
    const struct ft_context *context;

    if (place < 0 || place >= FT_MOST_CONTEXTS)
        return (struct ft_operation){.kind = FT_OP_UNKNOWN};
    context = &ledger->contexts[place];
    return (struct ft_operation){.context = context->id,
                                 .number = context->collectives,
                                 .signature =
                                     context->recent[context->collectives % FT_RECENT_COLLECTIVES],
                                 .kind = FT_OP_COLLECTIVE};
}

static inline bool ft_operation_is_send(const struct ft_operation *operation)
{
    return operation->kind == FT_OP_SEND || operation->kind == FT_OP_SYNC_SEND;
}

static inline bool ft_operation_has_wildcard(const struct ft_operation *receive)
{
    return (receive->peer | receive->tag) < 0;
}
