#include "shim/versions/databases.h"

#include <string.h>

#include "common/sys.h"
#include "shim/versions/events.h"

#define SIGNATURE "SQLite format 3"

void ft_databases_examine(int fd)
{
    char start[sizeof SIGNATURE];
    FT_EVENT_PATH(path);

    if (ft_sys_pread(fd, start, sizeof start, 0) == sizeof start &&
        memcmp(start, SIGNATURE, sizeof start) == 0 && ft_events_locate_open(path, fd))
        ft_events_add((struct ft_file_event){.kind = FT_LOGGED_WRITTEN,
                                             .flags = path->flags | FT_EVENT_DATABASE,
                                             .tree_offset = path->tree_offset},
                      path->text);
}
