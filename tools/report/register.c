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

/* Each path is listed once, and a protected one only if that was the last that is said of it. */
static void read_entries(struct ft_file_log *log, FILE *stream)
{
    struct ft_map is_written = {0};
    struct ft_map records = {0}; /* counted, since two ranks may try to create one file */
    struct ft_texts recorded = {0};
    char *entry = NULL;
    size_t size = 0;

    while (getdelim(&entry, &size, '\0', stream) > 2) {
        const char *path = ft_text(entry + 1);

        if (entry[0] == FT_LOGGED_WRITTEN && !ft_map_get(&is_written, (uintptr_t)path)) {
            ft_map_set(&is_written, (uintptr_t)path, true);
            FT_APPEND(log->written, path);
        } else if (entry[0] == FT_LOGGED_PROTECTED) {
            ft_map_set(&records, ft_key(path), ft_map_get(&records, ft_key(path)) + 1);
            FT_APPEND(recorded, path);
        } else if (entry[0] == FT_LOGGED_DROPPED && ft_map_get(&records, ft_key(path))) {
            ft_map_set(&records, ft_key(path), ft_map_get(&records, ft_key(path)) - 1);
        }
    }
    FT_EACH (path, recorded)
        if (ft_map_get(&records, ft_key(*path))) {
            ft_map_set(&records, ft_key(*path), 0); /* it is listed once */
            FT_APPEND(log->protected, *path);
        }
    log->is_full = (uint64_t)ftell(stream) >= FT_FILE_LOG_LIMIT;
    free(entry);
    FT_CLEAR(recorded);
    ft_map_clear(&is_written);
    ft_map_clear(&records);
}

struct ft_file_log ft_register_read_log(const char *folder)
{
    struct ft_file_log log = {0};
    struct ft_error ignored;

    for (size_t i = 0; !log.is_found && i < FT_COUNT(homes); i++) {
        int fd = ft_io_open_own(path_for(homes[i], ft_path_base(folder)), O_RDONLY, &ignored);
        FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

        if (!stream) {
            ft_io_close(&fd);
            continue;
        }
        log.is_found = true;
        read_entries(&log, stream);
        fclose(stream);
    }
    return log;
}

void ft_register_free_log(struct ft_file_log *log)
{
    FT_CLEAR(log->written);
    FT_CLEAR(log->protected);
}

void ft_register_remove(const char *folder)
{
    for (size_t i = 0; i < FT_COUNT(homes); i++)
        unlink(path_for(homes[i], ft_path_base(folder)));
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
