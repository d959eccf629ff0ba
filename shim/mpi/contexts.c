#include "shim/mpi/contexts.h"

#include <string.h>

#include "common/hash.h"
#include "shim/mpi/abi.h"

/* A file's handle is a pointer in every MPI. */
uint64_t ft_contexts_key(enum ft_object_kind kind, ft_word handle)
{
    return (kind == FT_OBJECT_FILE ? handle : ft_abi_handle(handle)) ^ (uint64_t)kind << 62;
}

struct ft_context_entry *ft_contexts_find(struct ft_contexts *contexts, uint64_t key)
{
    size_t place = key % FT_CONTEXT_CACHE;

    if (contexts->cache[place].key != key) {
        contexts->cache[place].key = key;
        contexts->cache[place].entry = NULL;
        for (int i = 0; key && i < contexts->ledger->context_count; i++)
            if (contexts->entries[i].key == key)
                return contexts->cache[place].entry = &contexts->entries[i];
    }
    return contexts->cache[place].entry;
}

void ft_contexts_forget(struct ft_contexts *contexts, uint64_t key)
{
    struct ft_context_entry *entry = ft_contexts_find(contexts, key);

    if (entry)
        entry->key = 0;
    contexts->cache[key % FT_CONTEXT_CACHE].entry = NULL;
}

static int free_place(struct ft_contexts *contexts)
{
    if (contexts->ledger->context_count < FT_MOST_CONTEXTS)
        return contexts->ledger->context_count++;
    for (int tries = 0; tries < FT_MOST_CONTEXTS; tries++) {
        contexts->next_reused = (contexts->next_reused + 1) % FT_MOST_CONTEXTS;
        if (!contexts->entries[contexts->next_reused].key)
            return contexts->next_reused;
    }
    return -1;
}

/* Its low bits differ from the parent's, so that their messages have different tallies. */
static uint64_t id_of(const struct ft_context *parent, struct ft_members *members)
{
    uint64_t origin[] = {parent ? parent->id : 0, parent ? parent->collectives : ++members->founded,
                         members->order};
    uint64_t classes = FT_TALLIES / FT_TAG_CLASSES;
    uint64_t hash = XXH3_64bits(origin, sizeof origin);

    return hash / classes * classes + (origin[0] + 1 + origin[1] % (classes - 1)) % classes;
}

struct ft_context_entry *ft_contexts_add(struct ft_contexts *contexts, uint64_t key,
                                         const struct ft_context *parent,
                                         struct ft_members *members)
{
    struct ft_ledger *ledger = contexts->ledger;
    struct ft_context context;
    uint64_t dropped;
    int place;

    ft_contexts_forget(contexts, key);
    if (!members)
        return NULL;
    context = (struct ft_context){.id = id_of(parent, members),
                                  .size = members->size,
                                  .place = members->place,
                                  .spans_job = members->size == ft_rank.job->ranks,
                                  .returns_errors = parent && parent->returns_errors,
                                  .maker = ft_rank.activity->name};
    place = free_place(contexts);
    if (place < 0)
        return NULL;
    dropped = ledger->contexts[place].spans_job ? ledger->contexts[place].collectives : 0;
    ledger->contexts[place] = context;
    /* In this order, the guardian never counts them twice. */
    __atomic_store_n(&ledger->dropped_collectives, ledger->dropped_collectives + dropped,
                     __ATOMIC_RELEASE);
    ledger->names[place][0] = '\0';
    contexts->entries[place] = (struct ft_context_entry){key, &ledger->contexts[place], members};
    return contexts->cache[key % FT_CONTEXT_CACHE].entry = &contexts->entries[place];
}

void ft_contexts_name(struct ft_contexts *contexts, const struct ft_context_entry *entry,
                      const char *name)
{
    size_t length = entry && name ? strlen(name) : 0;

    if (length)
        snprintf(contexts->ledger->names[entry - contexts->entries], FT_CONTEXT_NAME_SIZE, "%s",
                 name + length - ft_min(length, FT_CONTEXT_NAME_SIZE - 1));
}
