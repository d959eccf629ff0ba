#include "shim/parallel/earlier.h"

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/files/acts.h"
#include "shim/files/headroom.h"
#include "shim/versions/keeping.h"
#include "store/gather.h"

bool ft_earlier_is_wanted(const struct ft_parallel *parallel)
{
    const struct ft_file *file = parallel->open.file;

    return file && file->stem && parallel->open.own_commit.number &&
           (file->act.id || file->last_act) && ft_acts_need_commit_before(file);
}

/* The other members are taken to have overwritten as much as this one. */
static bool is_affordable(const struct ft_parallel *parallel)
{
    uint64_t bytes = parallel->shard.header.end * parallel->tree.members;

    return ft_keeping_is_cheap(bytes) && ft_state_has_room(parallel->state, bytes);
}

static bool gather(const struct ft_parallel *parallel, const char *path)
{
    struct ft_error ignored;
    struct ft_view view;
    bool is_gathered;

    if (ft_view_open(&view, parallel->open.file->stem, parallel->shard.data_fd, FT_VIEW_LATEST,
                     &ignored) < 0)
        return false;
    is_gathered = view.merge && !view.header.fault && !view.is_previous &&
                  ft_view_go_back(&view, parallel->open.own_commit, &ignored) == 0 &&
                  ft_gather_segment(&view, path, ft_headroom_largest_file(), &ignored) == 0;
    ft_view_close(&view);
    return is_gathered;
}

void ft_earlier_keep(struct ft_parallel *parallel)
{
    struct ft_file *file = parallel->open.file;
    int64_t start = ft_now();
    struct ft_error ignored;
    char path[PATH_MAX];

    ft_files_lock();
    if (ft_earlier_is_wanted(parallel) &&
        ft_path_format(path, &ignored, "%s." FT_SHARD_OLD, file->stem) == 0) {
        ft_acts_keep_commit_before(file,
                                   is_affordable(parallel) && gather(parallel, path) ? path : NULL);
        ft_sys_unlink(path);
        ft_keeping_count_time(start);
    }
    ft_files_unlock();
}
