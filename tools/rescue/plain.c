#include "tools/rescue/plain.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/hash.h"
#include "common/host.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"

/* The temporary name is the same for each attempt, so one that is cut off leaves nothing for good.
 */
int ft_plain_stage(struct ft_plain *copy, struct ft_view *view, const struct stat *like,
                   const char *name, struct ft_error *error)
{
    char directory[PATH_MAX];
    char host[FT_HOST_SIZE];
    int result;
    int fd;

    ft_path_parent(directory, name);
    ft_host_name(host);
    if (ft_io_make_parents(name, true, error) < 0 ||
        ft_path_format(copy->temporary, error, "%s/.ftshim-%lx-%lx.partial", directory,
                       like->st_ino, XXH3_64bits(host, strlen(host))) < 0)
        return -1;
    ft_sys_unlink(copy->temporary);
    fd =
        ft_sys_open(copy->temporary, O_WRONLY | O_CREAT | O_EXCL, (like->st_mode & 0777) | S_IRUSR);
    if (fd < 0)
        return ft_error_set(error, errno, "cannot write %s", name);
    result = ft_copy_whole(view, fd, name, copy->digest, error);
    futimens(fd, (struct timespec[]){like->st_atim, like->st_mtim});
    if (result == 0 && ft_sys_fsync(fd) < 0)
        result = ft_error_set(error, errno, "cannot write %s", name);
    if (ft_sys_close(fd) < 0 && result == 0)
        result = ft_error_set(error, errno, "cannot write %s", name);
    if (result < 0)
        ft_sys_unlink(copy->temporary);
    return result;
}
