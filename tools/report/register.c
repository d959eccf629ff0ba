#include "tools/report/register.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "common/base.h"
#include "common/file_log.h"
#include "common/hash.h"
#include "common/host.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"

static const char *const homes[] = {"/var/tmp", "/tmp", "/dev/shm"};

/* Hosts can share those folders. */
static const char *path_for(const char *home, const char *run)
{
    char host[FT_HOST_SIZE];

    ft_host_name(host);
    return ft_format("%s/.ftshim-%u-%016lx-%s.run", home, geteuid(),
                     XXH3_64bits(host, strlen(host)), run);
}

const char *ft_register_add(const char *folder)
{
    for (size_t i = 0; i < FT_COUNT(homes); i++) {
        const char *path = path_for(homes[i], ft_path_base(folder));
        int fd = ft_sys_open(path, O_WRONLY | O_CREAT | O_EXCL, 0600);
        bool written = fd >= 0 && ft_io_write(fd, folder, strlen(folder) + 1, 0) == 0;

        if (fd >= 0 && !written)
            unlink(path);
        ft_io_close(&fd);
        if (written)
            return path;
    }
    return "";
}

const char *ft_register_find(const char *folder)
{
    for (size_t i = 0; i < FT_COUNT(homes); i++)
        if (access(path_for(homes[i], ft_path_base(folder)), F_OK) == 0)
            return path_for(homes[i], ft_path_base(folder));
    return NULL;
}

void ft_register_remove(const char *folder)
{
    const char *path = ft_register_find(folder);

    if (!path)
        return;
    unlink(ft_format("%s" FT_REGISTER_OLDEST, path));
    unlink(ft_format("%s" FT_REGISTER_OLDER, path));
    unlink(path);
}

struct ft_texts ft_register_list(void)
{
    struct ft_texts folders = {0};
    struct ft_error ignored;
    glob_t found = {0};

    for (size_t i = 0; i < FT_COUNT(homes); i++)
        glob(path_for(homes[i], "*"), i ? GLOB_APPEND : 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        int fd = ft_io_open_own(found.gl_pathv[i], O_RDONLY, &ignored);
        char folder[PATH_MAX] = "";

        if (fd >= 0 && ft_io_read(fd, folder, sizeof folder - 1, 0) > 0)
            ft_texts_add(&folders, folder);
        ft_io_close(&fd);
    }
    globfree(&found);
    return folders;
}
