#include "tools/restart/contents.h"

#include <string.h>

#include "common/hash.h"

static uint64_t key_of(const char *path, size_t length)
{
    while (length && path[length - 1] == '/')
        length--;
    return XXH3_64bits(path, length);
}

/* Of the folder that the first LENGTH bytes of PATH name; or NULL if that is not watched. */
static struct ft_contents *find(struct ft_contents_index *index, const char *path, size_t length)
{
    size_t place = ft_map_get(&index->places, key_of(path, length));

    return place ? index->folders.items + place - 1 : NULL;
}

void ft_contents_watch(struct ft_contents_index *index, const char *folder)
{
    if (find(index, folder, strlen(folder)))
        return;
    FT_APPEND(index->folders, (struct ft_contents){0});
    ft_map_set(&index->places, key_of(folder, strlen(folder)), index->folders.count);
}

static void add_to(struct ft_contents *contents, struct ft_job_file *file)
{
    if (contents) /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        FT_APPEND(*contents, file);
}

void ft_contents_add(struct ft_contents_index *index, struct ft_job_file *file, const char *path)
{
    for (const char *slash = path; slash && (slash = strchr(slash + 1, '/'));)
        add_to(find(index, path, slash - path), file);
}

void ft_contents_put_back(struct ft_contents_index *index, struct ft_job_file *file,
                          const char *folder)
{
    add_to(find(index, folder, strlen(folder)), file);
}

struct ft_contents ft_contents_take(struct ft_contents_index *index, const char *folder)
{
    struct ft_contents *contents = find(index, folder, strlen(folder));
    struct ft_contents taken = {0};

    if (contents) {
        taken = *contents;
        *contents = (struct ft_contents){0};
    }
    return taken;
}

void ft_contents_free(struct ft_contents_index *index)
{
    FT_EACH (contents, index->folders)
        FT_CLEAR(*contents);
    FT_CLEAR(index->folders);
    ft_map_clear(&index->places);
}
