#include "test/model/library.h"

#include <string.h>

#include "shim/core/lifetime.h"
#include "shim/mpi/abi.h"
#include "store/blockset.h"
#include "test/model/programs.h"

struct ft_abi ft_abi = {.handle_size = sizeof(ft_word),
                        .world = FIRST_OBJECT + WORLD,
                        .self = FIRST_OBJECT + SELF,
                        .comm_null = 2,
                        .request_null = 3,
                        .status_ignore = 1,
                        .status_size = 2 * sizeof(int),
                        .any_source = WILD,
                        .any_tag = WILD,
                        .thread_multiple = 3,
                        .congruent = 1};

enum ft_object_kind library_kind(int object)
{
    if (object < COMMS)
        return FT_OBJECT_COMM;
    return object == WINDOW ? FT_OBJECT_WINDOW : FT_OBJECT_FILE;
}

bool ft_lifetime_is_alone(const struct ft_thread *thread, bool pools_idle)
{
    (void)thread, (void)pools_idle;
    return true;
}

static int give_level(int *level)
{
    return *level = 0;
}

static int give_zero(ft_word comm, int *result)
{
    (void)comm;
    return *result = 0;
}

static int give_size(ft_word comm, int *size)
{
    *size = objects[comm - FIRST_OBJECT].size;
    return 0;
}

static int compare(ft_word a, ft_word b, int *likeness)
{
    *likeness = memcmp(objects[a - FIRST_OBJECT].ranks, objects[b - FIRST_OBJECT].ranks,
                       sizeof objects->ranks)
                    ? 2
                    : ft_abi.congruent;
    return 0;
}

static int give_group(ft_word comm, ft_word *group)
{
    *group = comm;
    return 0;
}

static int translate(ft_word group, int count, const int *places, ft_word world, int *ranks)
{
    (void)world;
    for (int i = 0; i < count; i++)
        ranks[i] =
            group == ft_abi.self ? ft_rank.number : objects[group - FIRST_OBJECT].ranks[places[i]];
    return 0;
}

static int give_type_size(ft_word type, int64_t *size)
{
    *size = FT_BLOCK;
    return type != BLOCK_TYPE;
}

static int succeed(void)
{
    return 0;
}

struct ft_mpi ft_mpi = {.Query_thread = give_level,
                        .Group_free = succeed,
                        .Type_size_x = give_type_size,
                        .Comm_test_inter = give_zero,
                        .Comm_size = give_size,
                        .Comm_compare = compare,
                        .Comm_group = give_group,
                        .Group_translate_ranks = translate};
