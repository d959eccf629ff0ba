#include "shim/versions/shared_files.h"

#include "common/kernel.h"
#include "shim/core/threads.h"
#include "shim/versions/keeping.h"
#include "shim/versions/reading.h"
#include "shim/versions/stretch.h"

static struct shared_file {
    _Atomic uintptr_t handle;
    struct ft_stretch act;
    bool has_failed;
} files[256];

static _Thread_local struct ft_stretch opening FT_STATIC_TLS;

void ft_shared_files_opening(const char *name, bool is_first, bool spares)
{
    int fd = is_first ? ft_reading_open(AT_FDCWD, name, 0) : -1;
    FT_EVENT_PATH(path);
    struct stat status;
    bool exists = ft_kernel_stat(AT_FDCWD, name, &status, 0) == 0;

    opening.id = 0;
    if (ft_rank.host_files && (!exists || S_ISREG(status.st_mode)) &&
        ft_events_locate(path, AT_FDCWD, name)) {
        ft_stretch_begin(&opening, path, exists ? &status : NULL, FT_EVENT_SHARED);
        if (fd >= 0 && opening.old_size && !spares) {
            if (ft_keeping_wants(path->text))
                ft_keeping_copy_if_cheap(opening.id, fd, &status);
            ft_stretch_overwrite(&opening);
        }
    }
    ft_reading_close(fd);
}

void ft_shared_files_opened(uintptr_t handle)
{
    if (!handle)
        ft_stretch_cancel(&opening);
    for (struct shared_file *file = files; opening.id && file < files + FT_COUNT(files); file++)
        if (atomic_compare_exchange_strong(&file->handle, &(uintptr_t){0}, handle)) {
            file->act = opening;
            file->has_failed = false;
            opening.id = 0;
        }
}

static struct shared_file *find(uintptr_t handle)
{
    for (struct shared_file *file = files; handle && file < files + FT_COUNT(files); file++)
        if (file->handle == handle)
            return file;
    return NULL;
}

int ft_shared_files_wrote(uintptr_t handle, int result)
{
    struct shared_file *file = result != 0 ? find(handle) : NULL;

    if (file)
        file->has_failed = true;
    return result;
}

void ft_shared_files_closed(uintptr_t handle, bool has_failed)
{
    struct shared_file *file = find(handle);

    if (!file)
        return;
    ft_stretch_end(&file->act, NULL, has_failed || file->has_failed ? FT_EVENT_CUT_SHORT : 0, 0);
    file->handle = 0;
}
