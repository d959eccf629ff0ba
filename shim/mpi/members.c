#include "shim/mpi/members.h"

#include <stdlib.h>

#include "common/hash.h"
#include "shim/mpi/abi.h"

/* Open MPI translates ranks in time proportional to the product of the two groups' sizes. */
#define MOST_COMPARISONS (UINT64_C(1) << 24)
#define MOST_LISTED_RANKS (UINT64_C(1) << 20)

bool ft_members_translate(ft_word comm, int count, const int *places, int *ranks)
{
    ft_word group = 0;
    ft_word world = 0;
    bool done = ft_mpi.Comm_group(comm, &group) == 0 &&
                ft_mpi.Comm_group(ft_abi.world, &world) == 0 &&
                ft_mpi.Group_translate_ranks(group, count, places, world, ranks) == 0;

    if (group)
        ft_mpi.Group_free(&group);
    if (world)
        ft_mpi.Group_free(&world);
    for (int i = 0; done && i < count; i++)
        done = ranks[i] >= 0;
    return done;
}

static bool translate_all(ft_word comm, int size, int *ranks)
{
    int *places = calloc(size, sizeof *places);
    bool done;

    for (int i = 0; places && i < size; i++)
        places[i] = i;
    done = places && ft_members_translate(comm, size, places, ranks);
    free(places);
    return done;
}

/* It takes MEMBERS. */
static struct ft_members *intern(struct ft_known_members *known, struct ft_members *members)
{
    struct ft_members *same = known->first;

    if (!members->is_world)
        members->order = XXH3_64bits(members->ranks, members->size * sizeof(int)) | 1;
    while (same && same->order != members->order)
        same = same->next;
    if (same || known->ranks > MOST_LISTED_RANKS) {
        free(members);
        return same;
    }
    while (members->place < members->size - 1 &&
           ft_members_rank(members, members->place) != ft_rank.number)
        members->place++;
    known->ranks += members->is_world ? 0 : members->size + 256;
    members->next = known->first;
    return known->first = members;
}

struct ft_members *ft_members_of(struct ft_known_members *known, ft_word comm)
{
    struct ft_members *members;
    int likeness = -1;
    int is_inter = true;
    int size = 0;
    bool is_world;

    if (ft_mpi.Comm_test_inter(comm, &is_inter) != 0 || is_inter ||
        ft_mpi.Comm_size(comm, &size) != 0)
        return NULL;
    if (size == ft_rank.job->ranks)
        ft_mpi.Comm_compare(comm, ft_abi.world, &likeness);
    is_world = likeness == ft_abi.identical || likeness == ft_abi.congruent;
    if (!is_world && (uint64_t)size * ft_rank.job->ranks > MOST_COMPARISONS)
        return NULL;
    members = calloc(1, sizeof *members + (is_world ? 0 : size) * sizeof(int));
    if (members && (is_world || translate_all(comm, size, members->ranks))) {
        members->size = size;
        members->is_world = is_world;
        return intern(known, members);
    }
    free(members);
    return NULL;
}
