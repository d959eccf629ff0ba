#include "shim/rescue/mpiio.h"

#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/sys.h"
#include "shim/files/names.h"
#include "shim/files/track.h"
#include "shim/lookup/objects.h"
#include "shim/mpi/abi.h"
#include "shim/rescue/unwind.h"

/* Parallel HDF5 writes its signature only with the first flush, so the opener must tell. */
static uint32_t doubts_of(uintptr_t caller)
{
    struct ft_object object;

    if (ft_unwind_here().has_hdf5_frame)
        return 0;
    return FT_RECORD_MAYBE_OTHER |
           (ft_object_at(caller, &object) && ft_object_has_text(&object, "H5FDmpio.c")
                ? FT_RECORD_MAYBE_STATIC
                : 0);
}

void ft_mpiio_opened(ft_word comm, const char *name, int mode, ft_word address, uintptr_t caller)
{
    const char *colon = strchr(name, ':');
    int saved = errno;
    int rank = -1;
    int fd;

    if (!ft_rank.active || (mode & ft_abi.mode_read_only) || ft_mpi.Comm_rank(comm, &rank) || rank)
        return;
    fd = ft_sys_open(name, O_RDONLY | O_NONBLOCK, 0);
    if (fd < 0 && colon) /* after a prefix that names the file system */
        fd = ft_sys_open(colon + 1, O_RDONLY | O_NONBLOCK, 0);
    if (fd >= 0) {
        uint32_t doubts = doubts_of(caller);
        struct ft_file *file;

        ft_files_lock();
        ft_names_catch_up();
        file = ft_track_open(fd, (struct ft_opener){.flags = doubts, .fault = FT_FAULT_MPI_IO});
        if (file && !file->mpi_handle) {
            file->mpi_handle = *(ft_word *)address;
            fd = -1;
        } else if (file) {
            ft_track_closed(file, false);
        }
        ft_files_unlock();
    }
    ft_io_close(&fd);
    errno = saved;
}

void ft_mpiio_closed(ft_word handle)
{
    int saved = errno;

    if (!ft_rank.active)
        return;
    ft_files_lock();
    FT_EACH_FILE (file)
        if (file->mpi_handle == handle) {
            int fd = file->fd;

            file->mpi_handle = 0;
            ft_track_closing(file);
            ft_track_closed(file, false);
            ft_io_close(&fd);
            break;
        }
    ft_files_unlock();
    errno = saved;
}
