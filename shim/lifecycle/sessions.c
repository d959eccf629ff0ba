#include "shim/lifecycle/sessions.h"

#include <errno.h>

#include "shim/core/rank.h"
#include "shim/lifecycle/startup.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/errors.h"
#include "shim/mpi/exchange.h"

static int world_size, world_rank; /* the size is 0 unless the MPI is of a known kind */

static void find_world(ft_word session)
{
    int (*group_of)(ft_word, const char *, ft_word *) =
        ft_objects_next_symbol("PMPI_Group_from_session_pset");
    ft_word group = 0;

    if (!group_of || group_of(session, "mpi://WORLD", &group) != 0)
        return;
    if (ft_mpi.Group_rank(group, &world_rank) == 0)
        ft_mpi.Group_size(group, &world_size);
    ft_mpi.Group_free(&group);
}

int ft_sessions_begin(int (*next)(ft_word, ft_word, ft_word), const ft_word arguments[3])
{
    bool is_first = !atomic_exchange(&ft_rank.has_session, true);
    int result;
    int saved;

    /* A session outlives MPI_Finalize, and its communicators look like the world's. */
    if (ft_rank.active)
        ft_rank.slot->has_session = true;
    ft_rank_lose_track();
    ft_rank.initializing |= is_first && !ft_rank.has_world;
    result = next(arguments[0], arguments[1], arguments[2]);
    saved = errno;
    ft_rank.initializing &= !is_first || ft_rank.has_world;
    if (result == 0) {
        ft_rank.open_sessions++;
        if (!world_size && (ft_abi.world || ft_abi_detect()))
            find_world(ft_abi_handle_at(arguments[2], 0));
    }
    errno = saved;
    return result;
}

/* Threads may make such communicators in any order, so the ranks agree on each. */
int ft_sessions_created(int result, ft_word address)
{
    ft_word comm = result == 0 && world_size ? ft_abi_handle_at(address, 0) : 0;
    int saved = errno;
    int size = 0;
    bool has_lock;

    if (!comm || comm == ft_abi.comm_null)
        return result;
    if (ft_mpi.Comm_size(comm, &size) == 0 && size == world_size) {
        has_lock = ft_startup_try_lock();
        if (!ft_exchange_any(comm, !has_lock || ft_startup_has_joined()))
            ft_startup_join_session(comm, world_rank);
        if (has_lock)
            ft_startup_unlock();
    }
    ft_errors_session_comm_created(comm);
    errno = saved;
    return result;
}

int ft_sessions_ended(int result)
{
    if (result == 0 && --ft_rank.open_sessions == 0 && !ft_rank.has_world)
        ft_errors_forget();
    return result;
}

__attribute__((destructor)) static void warn_if_never_joined(void)
{
    if (ft_rank.has_session && !ft_rank.has_world && !ft_startup_has_joined())
        ft_startup_warn_once(
            ft_abi.world ? "this job was not protected: it never called MPI_Init, nor made a "
                           "communicator of all its ranks from a session"
                         : "this job was not protected: its MPI library is of an unknown kind");
}
