#include "tools/restart/contents.h"

#include <string.h>

#include "common/hash.h"

static bool renames_folder(const struct ft_act *act)
{
    return act->kind == FT_ACT_RENAME && ft_act_has(act, FT_EVENT_OF_FOLDER);
}

static uint64_t key_of(const char *path, size_t length)
{
    while (length && path[length - 1] == '/')
        length--;
    return XXH3_64bits(path, length);
}

struct ft_map ft_contents_begin(struct ft_timeline *timeline)
{
    struct ft_map index = {0};

    FT_EACH (act, timeline->acts)
        if (renames_folder(act))
            ft_map_set(&index, key_of(act->logged->from, strlen(act->logged->from)),
                       (uintptr_t)ft_timeline_allocate(timeline, sizeof(struct ft_contents)));
    return index;
}

static void add_below(struct ft_map *index, struct ft_job_file *file, uint64_t folder)
{
    struct ft_contents *contents = (void *)ft_map_get(index, folder);

    if (contents) /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        FT_APPEND(*contents, file);
}

void ft_contents_add(struct ft_map *index, struct ft_job_file *file, const char *path)
{
    for (const char *slash = path; slash && (slash = strchr(slash + 1, '/'));)
        add_below(index, file, key_of(path, slash - path));
}

void ft_contents_put_back(struct ft_map *index, struct ft_job_file *file, const char *folder)
{
    add_below(index, file, key_of(folder, strlen(folder)));
}

struct ft_contents ft_contents_take(struct ft_map *index, const char *folder)
{
    struct ft_contents *contents = (void *)ft_map_get(index, key_of(folder, strlen(folder)));
    struct ft_contents taken = {0};

    if (contents) {
        taken = *contents;
        *contents = (struct ft_contents){0};
    }
    return taken;
}

void ft_contents_end(struct ft_map *index, const struct ft_timeline *timeline)
{
    FT_EACH (act, timeline->acts)
        if (renames_folder(act))
            free(ft_contents_take(index, act->logged->from).items);
    ft_map_clear(index);
}
