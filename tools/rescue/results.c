/* What a rescue holds, apart from its work. */
#include <string.h>

#include "common/path.h"
#include "tools/rescue/rescue.h"

void ft_rescue_end(struct ft_rescue *rescue)
{
    ft_verifier_stop(&rescue->verifier);
    FT_CLEAR(rescue->files);
    FT_CLEAR(rescue->amended);
    FT_CLEAR(rescue->companions);
    FT_CLEAR(rescue->left_behind);
    FT_CLEAR(rescue->problems);
    FT_CLEAR(rescue->homes);
    FT_CLEAR(rescue->unrecorded);
    FT_CLEAR(rescue->history.left_open);
    FT_CLEAR(rescue->history.rolled_back);
    FT_CLEAR(rescue->history.unrecovered);
    ft_holds_release_all(&rescue->holds);
    ft_map_clear(&rescue->names);
    ft_map_clear(&rescue->logged);
    ft_map_clear(&rescue->companions_seen);
    ft_timeline_free(&rescue->timeline);
    rescue->timeline.log = NULL;
    ft_file_log_free(&rescue->log);
    if (rescue->name_list)
        fclose(rescue->name_list);
    rescue->name_list = NULL;
    rescue->has_sought_name_list = false;
    ft_map_clear(&rescue->mirrored);
    ft_map_clear(&rescue->present);
}

void ft_rescue_tell(const struct ft_rescue *rescue, struct ft_run *news)
{
    struct ft_run results = {.files = rescue->files,
                             .companions = rescue->companions,
                             .left_behind = rescue->left_behind,
                             .problems = rescue->problems};

    if (rescue->timeline.files.count)
        results.fast_path = rescue->host->fast_path;
    ft_run_add_results(news, &results);
    FT_EACH (entry, rescue->amended) {
        FT_APPEND(news->files, *entry);
        news->files.items[news->files.count - 1].is_old_news = true;
    }
}

const char *ft_rescue_relative(const struct ft_rescue *rescue, const char *path)
{
    const char *nearest = ft_path_below(path, rescue->target);
    const char *relative = "";

    FT_EACH (root, rescue->host->fast_path) {
        const char *below = **root ? ft_path_below(path, *root) : NULL;

        if (below && (!nearest || below > nearest))
            relative = nearest = below;
    }
    return ft_text(relative);
}
