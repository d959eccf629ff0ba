/* The contexts that the ledger knows, by their handles.
 *
 * Members agree on a context's id with no message: it is a hash of the parent's id, of the number
 * of the collective that made it, and of the members. One that was made unseen is unknown, and
 * nothing on it is counted. */
#pragma once

#include "common/ledger.h"
#include "shim/mpi/members.h"

enum ft_object_kind { FT_OBJECT_COMM, FT_OBJECT_WINDOW, FT_OBJECT_FILE, FT_OBJECT_REQUEST };

enum { FT_CONTEXT_CACHE = FT_MOST_CONTEXTS / 2 - 3 };

struct ft_context_entry {
    uint64_t key; /* of its handle; 0 once that has been freed */
    struct ft_context *context;
    struct ft_members *members;
};

struct ft_contexts {
    struct ft_ledger *ledger;
    struct ft_known_members members;
    int next_reused;
    struct ft_context_entry entries[FT_MOST_CONTEXTS];
    struct {
        uint64_t key;
        struct ft_context_entry *entry;
    } cache[FT_CONTEXT_CACHE];
};

/* HANDLE is as the program has passed it. */
uint64_t ft_contexts_key(enum ft_object_kind kind, ft_word handle);

/* NULL if it is unknown. */
struct ft_context_entry *ft_contexts_find(struct ft_contexts *contexts, uint64_t key);

/* Adds one that the last collective on PARENT has made, or with NULL one that its MEMBERS have made
 * among themselves. Without MEMBERS, or without room, the handle is unknown from now on. */
struct ft_context_entry *ft_contexts_add(struct ft_contexts *contexts, uint64_t key,
                                         const struct ft_context *parent,
                                         struct ft_members *members);

/* Its counts stay in the ledger until their room is needed. */
void ft_contexts_forget(struct ft_contexts *contexts, uint64_t key);

/* Keeps the end of a name that is too long. */
void ft_contexts_name(struct ft_contexts *contexts, const struct ft_context_entry *entry,
                      const char *name);
