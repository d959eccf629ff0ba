#include "shim/discovery/mpiio.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "shim/failure/exit.h"
#include "shim/files/acts.h"
#include "shim/files/rescued.h"
#include "shim/flush/unwind.h"
#include "shim/formats/recognise.h"
#include "shim/mpi/abi.h"
#include "shim/mpi/semaphore.h"
#include "shim/parallel/opening.h"
#include "shim/versions/moving.h"

/* Another tool's wrapper may stand between HDF5 and the shim. */
static struct ft_library *library_behind(uintptr_t caller)
{
    struct ft_library *library = ft_library_at(caller);

    if (library || !ft_library_next(NULL))
        return library;
    return ft_library_known_at(ft_unwind_here().hdf5_frame);
}

/* NULL also for one that is linked into the program: whether its ranks are at the same point is
 * unseen, and the program may be using MPI-IO itself. */
static struct ft_library *followed_library(uintptr_t caller)
{
    struct ft_library *library = library_behind(caller);

    return library && !library->linked.count ? library : NULL;
}

/* Parallel HDF5 writes its signature only with the first flush, so the opener must tell. */
static bool has_static_hdf5(uintptr_t caller)
{
    static struct ft_object object;
    static bool has;

    ft_files_lock();
    if (!ft_object_holds(&object, caller))
        has = ft_object_at(caller, &object) && ft_object_has_text(&object, "H5FDmpio.c");
    ft_files_unlock();
    return has;
}

/* A name may begin with that of a file system and a colon. */
static const char *without_prefix(const char *name)
{
    const char *colon = strchr(name, ':');

    return colon && !memchr(name, '/', colon - name) && access(name, F_OK) < 0 ? colon + 1 : name;
}

static void prepare_to_write(const char *name, bool is_first, int mode, uintptr_t caller)
{
    if (!followed_library(caller))
        ft_shared_files_opening(name, is_first,
                                mode & (ft_abi.mode_append | ft_abi.mode_exclusive));
    else if (is_first)
        ft_acts_before_opening(name);
}

/* MPI opens the file only once all ranks have come, so it is enough that one waits. */
void ft_mpiio_opening(ft_word comm, const char *name, int mode, uintptr_t caller)
{
    int saved = errno;
    int member = -1;

    if (name && ft_abi_handle(comm) != ft_abi.comm_null && ft_mpi.Comm_rank(comm, &member) == 0) {
        name = without_prefix(name);
        if (member == 0) {
            ft_rescued_await(name);
            ft_semaphore_drop_if_stale(name);
        }
        if (!(mode & ft_abi.mode_read_only))
            prepare_to_write(name, member == 0, mode, caller);
    }
    errno = saved;
}

uint64_t ft_mpiio_deleting(const char *name)
{
    int saved = errno;
    uint64_t id = name ? ft_moving_delete(AT_FDCWD, without_prefix(name)) : 0;

    errno = saved;
    return id;
}

void ft_mpiio_opened(ft_word comm, const char *name, int mode, ft_word address, uintptr_t caller)
{
    struct ft_library *library;
    int saved = errno;

    if (!ft_rank.active || (mode & ft_abi.mode_read_only))
        return;
    ft_shared_files_opened(*(ft_word *)address);
    library = followed_library(caller);
    if (library && ft_library_prepare(library))
        ft_exit_precede_hdf5();
    if (library || has_static_hdf5(caller))
        ft_opening_begin(comm, name, *(ft_word *)address, library,
                         library ? 0 : FT_RECORD_UNCONFIRMED);
    ft_acts_after_opening();
    errno = saved;
}

void ft_mpiio_not_opened(void)
{
    ft_shared_files_opened(0);
    ft_acts_after_opening();
}
