#include "tools/rescue/unrecorded.h"

#include <stdio.h>
#include <string.h>

#include "common/hash.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/rescue/act.h"

static void save_as_found(struct ft_rescue *rescue, const char *path, const struct stat *status)
{
    const char *relative = ft_rescue_relative(rescue, path);
    const char *name = *relative && rescue->host->keep_paths ? relative : ft_path_base(path);
    struct ft_record record = {.identity = XXH3_64bits(path, strlen(path)),
                               .inode = status->st_ino,
                               .flags = *relative ? 0 : FT_RECORD_IN_PLACE,
                               .rank = -1,
                               .mode = status->st_mode & 0777,
                               .name_offset = strlen(path) - strlen(name),
                               .tree_offset = *relative ? strlen(path) - strlen(relative) : 0};

    snprintf(record.path, sizeof record.path, "%s", path);
    snprintf(record.host, sizeof record.host, "%s", rescue->host->host);
    ft_act_on_file(rescue, ft_format("%s/unrecorded", rescue->folder), &record);
    ft_holds_release(&rescue->holds, path);
}

void ft_unrecorded_save(struct ft_rescue *rescue, struct ft_texts paths)
{
    struct stat status;

    FT_EACH (path, paths) {
        const struct ft_entry *earlier =
            ft_entries_find(rescue->earlier, rescue->host->host, *path);

        if (ft_entry_is_sound(earlier) && !earlier->mirrored && !earlier->provisional)
            continue;
        FT_APPEND(rescue->unrecorded, *path);
        if (ft_sys_lstat(*path, &status) == 0 && S_ISREG(status.st_mode) &&
            status.st_uid == geteuid())
            save_as_found(rescue, *path, &status);
    }
}
