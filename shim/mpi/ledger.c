#include "shim/mpi/ledger.h"

#include <errno.h>
#include <stdlib.h>

struct ft_ledger ft_ledger;

void ft_ledger_start(void)
{
    int level = 0;

    ft_ledger.received = calloc(ft_rank.job->ranks, sizeof *ft_ledger.received);
    if (!ft_ledger.received || !ft_threads.main) {
        ft_rank_lose_track();
        return;
    }
    ft_mpi.Query_thread(&level);
    ft_ledger.many_callers = level == ft_abi.thread_multiple;
    ft_ledger_switch(ft_abi.world);
    ft_ledger.keeper = ft_threads.main;
    ft_rank.world = ft_ledger.members ? ft_ledger.members->group : NULL;
    if (ft_rank.world)
        ft_rank.slot->world_group = ft_rank.world->key;
}

void ft_ledger_switch(ft_word comm)
{
    int saved = errno;

    /* After a loss, a handle may have been freed and reused unseen. */
    ft_ledger.members =
        ft_rank.slot->ledger_incomplete ? NULL : ft_communicators_find(ft_abi_handle(comm));
    ft_ledger.comm = comm;
    errno = saved;
}

/* A member must be known as one even if it never uses the communicator. */
void ft_ledger_created(struct ft_thread *self, ft_word address)
{
    if (!ft_ledger_kept_by(self))
        return;
    ft_communicators_forget(ft_abi_handle_at(address, 0));
    ft_ledger_switch(ft_abi_handle_at(address, 0));
}

void ft_ledger_freed(struct ft_thread *self, ft_word address)
{
    if (!ft_ledger_kept_by(self) || !address)
        return;
    ft_communicators_forget(ft_abi_handle_at(address, 0));
    ft_ledger_switch(ft_abi.world);
}

/* Another tool passing the call on is no new message. MPI-IO uses communicators of its own. */
void ft_ledger_nested_send(uint32_t name)
{
    if (ft_rank.activity->name != name && (!ft_thread_duty.in_mpi_io || ft_rank.has_file_callbacks))
        ft_rank_lose_track();
}

/* MPI's own calls use its own communicators and requests. A callback's do not. */
void ft_ledger_nested_call(uint32_t name)
{
    if (ft_rank.has_callbacks || ft_thread_current->position == FT_IN_MPI_CALLBACKS)
        ft_ledger_nested_send(name);
}

/* The handle may come back as another communicator's. */
void ft_ledger_nested_free(ft_word address)
{
    if (!ft_ledger_kept_by(ft_thread_current) || !address)
        return;
    ft_communicators_forget(ft_abi_handle_at(address, 0));
    ft_ledger.comm = 0;
}

void ft_ledger_join(void)
{
    if (ft_rank.active)
        ft_rank.slot->has_other_job = true;
}

void ft_ledger_set_apart(ft_word comm, bool apart)
{
    if (!ft_ledger_kept_by(ft_thread_current))
        return;
    ft_communicators_set_apart(comm, apart);
    ft_ledger_switch(comm);
}
