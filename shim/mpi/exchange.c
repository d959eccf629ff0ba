#include "shim/mpi/exchange.h"

#include <sched.h>

#include "common/deadlines.h"
#include "common/log.h"
#include "shim/lookup/libc.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/abi.h"

static int64_t own_timeout = 30 * FT_SECOND; /* until rank 0's settings have come */

static void complete(int started, ft_word *request, int64_t allowed)
{
    struct ft_stopwatch watch = {0};
    int done = false;

    while (started == 0 && ft_mpi.Test(request, &done, ft_abi.status_ignore) == 0 && !done &&
           ft_stopwatch_read(&watch) < allowed)
        if (watch.elapsed < 100 * FT_MILLISECOND)
            sched_yield();
        else
            ft_sleep(FT_MILLISECOND / 10);
    if (done)
        return;
    ft_log_always("rank %d did not hear from every rank at start-up within %g s: some ranks "
                  "probably lack the preload. Set LD_PRELOAD for all of them, or use `ftshim run`",
                  ft_rank.number, (double)allowed / FT_SECOND);
    ft_abi_abort(ft_mpi.Abort, ft_abi.world, 1);
}

static void combine(const void *mine, void *all, size_t size, int64_t allowed)
{
    ft_word request = 0;

    complete(ft_mpi.Iallreduce(mine, all, size, ft_abi.byte, ft_abi.bitwise_or, ft_abi.private_comm,
                               &request),
             &request, allowed);
}

/* The gather's messages go up the tree that those of MPICH's MPI_Comm_idup come down. Open MPI's
 * gather is no tree: it would connect every rank to rank 0. */
static void answer_idup(void)
{
    char *all = malloc(ft_rank.job->ranks);
    char mine = 0;
    ft_word request = 0;

    complete(ft_mpi.Igather(&mine, 1, ft_abi.byte, all, 1, ft_abi.byte, 0, ft_abi.private_comm,
                            &request),
             &request, FT_WAIT_START(own_timeout));
    free(all);
}

bool ft_exchange_any(ft_word comm, bool mine)
{
    ft_word request = 0;
    bool any = true;

    complete(ft_mpi.Iallreduce(&mine, &any, 1, ft_abi.byte, ft_abi.bitwise_or, comm, &request),
             &request, FT_WAIT_OTHERS_START(own_timeout));
    return any;
}

void ft_exchange_close(void)
{
    ft_mpi.Comm_free(&ft_abi.private_comm);
    ft_abi.private_comm = 0;
}

unsigned ft_exchange_open(ft_word comm, int64_t timeout, uint64_t host_hash, bool skips)
{
    uint64_t mine[3] = {host_hash, ~host_hash, skips ? FT_SOME_SKIP : FT_SOME_STAY};
    uint64_t all[3];
    ft_word request = 0;

    own_timeout = timeout;
    ft_mpi.Comm_size(comm, &ft_rank.job->ranks);
    complete(ft_mpi.Comm_idup(comm, &ft_abi.private_comm, &request), &request,
             FT_WAIT_START(own_timeout));
    ft_mpi.Comm_set_errhandler(ft_abi.private_comm, ft_abi.errors_return);
    if (ft_abi.family == FT_ABI_MPICH)
        answer_idup();
    combine(mine, all, sizeof all, FT_WAIT_START(own_timeout));
    ft_rank.job->many_hosts = (all[0] & all[1]) != 0;
    return (unsigned)all[2];
}

void ft_exchange_share_job(void)
{
    static struct ft_job mine; /* zeros, on the other ranks */

    if (ft_rank.number == 0)
        mine = *ft_rank.job;
    combine(&mine, ft_rank.job, sizeof mine, FT_WAIT_OTHERS_START(own_timeout));
}

void ft_exchange_finish(void)
{
    bool unprotected = !ft_rank.active || !ft_rank.has_world || !ft_mpi.has_file_calls;

    combine(&unprotected, &ft_rank.job->has_unprotected, 1, FT_WAIT_OTHERS_START(own_timeout));
}

/* An abort would add the launcher's own complaints, and can lose rank 0's message. */
void ft_exchange_refuse(void)
{
    int (*finalize)(void) = ft_objects_next_symbol("PMPI_Finalize");

    alarm(5);
    if (ft_rank.has_world)
        finalize();
    else
        ft_log_drain();
    FT_LIBC(_exit)(1);
    __builtin_unreachable();
}
