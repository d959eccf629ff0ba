#include "shim/mpi/communicators.h"

#include <stdlib.h>

#include "common/hash.h"
#include "shim/mpi/abi.h"

enum { CACHE_SIZE = 251 };

/* Open MPI translates ranks in time proportional to the product of the two groups' sizes. */
#define MOST_COMPARISONS (UINT64_C(1) << 24)
#define MOST_LISTED_RANKS (UINT64_C(1) << 20)

static struct {
    ft_word comm;
    const struct ft_members *members;
} cache[CACHE_SIZE];

static struct ft_members *known;
static uint64_t listed_ranks;

static struct {
    ft_word *comms;
    size_t count;
} apart;

bool ft_communicators_translate(ft_word comm, int count, const int *members, int *ranks)
{
    ft_word group = 0;
    ft_word world = 0;
    bool done = ft_mpi.Comm_group(comm, &group) == 0 &&
                ft_mpi.Comm_group(ft_abi.world, &world) == 0 &&
                ft_mpi.Group_translate_ranks(group, count, members, world, ranks) == 0;

    if (group)
        ft_mpi.Group_free(&group);
    if (world)
        ft_mpi.Group_free(&world);
    for (int i = 0; done && i < count; i++)
        done = ranks[i] >= 0;
    return done;
}

static bool translate(ft_word comm, int size, int *ranks)
{
    int *indices = calloc(size, sizeof *indices);
    bool done;

    for (int i = 0; indices && i < size; i++)
        indices[i] = i;
    done = indices && ft_communicators_translate(comm, size, indices, ranks);
    free(indices);
    return done;
}

static size_t place_apart(ft_word comm)
{
    size_t place = 0;

    while (place < apart.count && apart.comms[place] != comm)
        place++;
    return place;
}

static const struct ft_members *intern(struct ft_members *members, bool is_apart)
{
    uint64_t key = is_apart ? 2 : 0;

    if (!members->is_world)
        members->order = XXH3_64bits(members->ranks, members->size * sizeof(int)) | 1;
    members->order ^= key;
    for (struct ft_members *other = known; other; other = other->next)
        if (other->order == members->order) {
            free(members);
            return other;
        }
    for (int i = 0; i < members->size; i++)
        key += XXH3_64bits(&(int){ft_members_rank(members, i)}, sizeof(int));
    members->group = ft_slot_group(ft_rank.slot, key | 1);
    listed_ranks += members->is_world ? 0 : members->size + 256;
    if (!members->group || listed_ranks > MOST_LISTED_RANKS) {
        ft_rank.slot->ledger_incomplete = true;
        free(members);
        return NULL;
    }
    members->group->key = key | 1;
    members->next = known;
    return known = members;
}

static const struct ft_members *examine(ft_word comm)
{
    struct ft_members *members;
    int likeness = -1;
    int inter = true;
    int size = 0;
    bool is_world;

    if (ft_mpi.Comm_test_inter(comm, &inter) != 0 || inter || ft_mpi.Comm_size(comm, &size) != 0)
        return NULL;
    if (size == ft_rank.job->ranks)
        ft_mpi.Comm_compare(comm, ft_abi.world, &likeness);
    is_world = likeness == ft_abi.identical || likeness == ft_abi.congruent;
    if (!is_world && (uint64_t)size * ft_rank.job->ranks > MOST_COMPARISONS)
        return NULL;
    members = calloc(1, sizeof *members + (is_world ? 0 : size) * sizeof(int));
    if (members && (is_world || translate(comm, size, members->ranks))) {
        members->size = size;
        members->is_world = is_world;
        return intern(members, place_apart(comm) < apart.count);
    }
    if (!members)
        ft_rank.slot->ledger_incomplete = true;
    free(members);
    return NULL;
}

const struct ft_members *ft_communicators_find(ft_word comm)
{
    size_t place = comm % CACHE_SIZE;

    if (!comm || comm == ft_abi.comm_null)
        return NULL; /* the program's call is the one that should raise the error */
    if (cache[place].comm != comm) {
        cache[place].members = examine(comm);
        cache[place].comm = comm;
    }
    return cache[place].members;
}

const struct ft_members *ft_communicators_known(ft_word comm)
{
    return cache[comm % CACHE_SIZE].comm == comm ? cache[comm % CACHE_SIZE].members : NULL;
}

void ft_communicators_forget(ft_word comm)
{
    if (cache[comm % CACHE_SIZE].comm == comm)
        cache[comm % CACHE_SIZE].comm = 0;
}

void ft_communicators_set_apart(ft_word comm, bool is_apart)
{
    size_t place = place_apart(comm);
    ft_word *comms = is_apart ? realloc(apart.comms, (apart.count + 1) * sizeof *comms) : NULL;

    ft_communicators_forget(comm);
    if (comms) {
        apart.comms = comms;
        comms[apart.count++] = comm;
    } else if (is_apart) {
        ft_rank.slot->ledger_incomplete = true;
    } else if (place < apart.count) {
        apart.comms[place] = apart.comms[--apart.count];
    }
}
