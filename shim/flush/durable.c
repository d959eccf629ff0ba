#include "shim/flush/durable.h"

#include <errno.h>

#include "shim/files/change.h"
#include "shim/files/descriptors.h"
#include "shim/flush/flush.h"
#include "shim/flush/periodic.h"
#include "shim/formats/hdf5.h"

/* Without ftshim's flush, the program's own would have had to write those bytes now. */
static int catch_up(int fd, bool request)
{
    struct ft_file *file;
    int failure = 0;

    ft_files_lock();
    file = ft_descriptors_file(fd);
    if (file && ft_change_catch_up(file) < 0)
        failure = errno;
    if (file)
        file->requested |= request;
    ft_files_unlock();
    return failure;
}

static int finish(int failure, int saved)
{
    errno = failure ? failure : saved;
    return failure ? -1 : 0;
}

int ft_durable_file(struct ft_library *library, ft_hid object, uint64_t writes_before)
{
    int saved = errno;
    uint64_t swmr_length;
    int fd = ft_hdf5_locate(library, object, &swmr_length);
    int failure = catch_up(fd, false);

    ft_flushing_commit(fd, writes_before, FT_AUTHOR_PROGRAM, 0);
    if (ft_hdf5(library)->has_mounts) { /* whose files the flush may have covered */
        ft_files_lock();
        FT_EACH_FILE (file)
            file->requested |= file->journal.written;
        ft_files_unlock();
        ft_periodic_flush_requested(library);
    }
    return finish(failure, saved);
}

/* HDF5 keeps a SWMR file sound at every moment, but does not make it as long as what it has
 * allocated. A later writer would then allocate that again. */
static bool extend(int fd, uint64_t length)
{
    struct ft_file *file;
    bool whole;

    ft_files_lock();
    ft_thread_duty.is_flushing = true;
    file = ft_descriptors_file(fd);
    whole =
        file && (file->journal.size >= length ||
                 ft_change_file(file, &(struct ft_change){.fd = fd, .offset = (off_t)length}) == 0);
    ft_thread_duty.is_flushing = false;
    ft_files_unlock();
    return whole;
}

/* Any other file is sound only as a whole, so ftshim flushes the rest of it. */
int ft_durable_object(struct ft_library *library, ft_hid object, uint64_t writes_before)
{
    int saved = errno;
    uint64_t swmr_length;
    int fd = ft_hdf5_locate(library, object, &swmr_length);
    int failure = catch_up(fd, !swmr_length);

    if (!swmr_length)
        ft_periodic_flush_requested(library);
    else if (extend(fd, swmr_length))
        ft_flushing_commit(fd, writes_before, FT_AUTHOR_PROGRAM, 0);
    return finish(failure, saved);
}

void ft_durable_identifier(struct ft_library *library, uint64_t writes_before)
{
    int saved = errno;

    if (ft_files_writes() == writes_before)
        return;
    ft_files_lock();
    FT_EACH_FILE (file)
        file->requested |=
            file->last_write > writes_before && pthread_equal(file->last_writer, pthread_self());
    ft_files_unlock();
    ft_periodic_flush_requested(library);
    errno = saved;
}
