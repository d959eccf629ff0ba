#include "common/place.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "common/path.h"

static void add(struct ft_places *places, const char *directory)
{
    char resolved[PATH_MAX];
    struct ft_error ignored;

    if (!directory || !*directory || places->count == FT_COUNT(places->directories) ||
        ft_path_resolve(resolved, directory, &ignored) < 0)
        return;
    for (int i = 0; i < places->count; i++)
        if (strcmp(places->directories[i], resolved) == 0)
            return;
    places->directories[places->count] = strdup(resolved);
    if (places->directories[places->count])
        places->count++;
}

void ft_places_init(struct ft_places *places, const struct ft_settings *settings)
{
    const char *defaults[] = {getenv("TMPDIR"), "/tmp", "/var/tmp", "/dev/shm"};
    char directory[PATH_MAX];

    *places = (struct ft_places){.settings = settings};
    for (const char *list = settings->fast_path; ft_list_next(&list, ":", directory);)
        add(places, directory);
    places->fast_count = places->count;
    for (size_t i = 0; i < FT_COUNT(defaults); i++)
        add(places, defaults[i]);
    if (!settings->fast_path[0])
        places->fast_count = places->count;
}

void ft_places_free(struct ft_places *places)
{
    while (places->count)
        free(places->directories[--places->count]);
}

/* A glob may match the whole path, or any end of it that starts at a name. */
bool ft_place_is_excluded(const char *globs, const char *path)
{
    char glob[PATH_MAX];

    while (ft_list_next(&globs, ",:", glob)) {
        size_t length = strlen(glob);
        const char *pattern = strncmp(glob, "./", 2) == 0 ? glob + 2 : glob;

        if (length > 1 && glob[length - 1] == '/')
            glob[length - 1] = '\0';
        if (fnmatch(pattern, path, FNM_LEADING_DIR) == 0)
            return true;
        for (const char *slash = strchr(path, '/'); slash; slash = strchr(slash + 1, '/'))
            if (fnmatch(pattern, slash + 1, FNM_PATHNAME | FNM_LEADING_DIR) == 0)
                return true;
    }
    return false;
}

struct ft_place ft_place_of(const struct ft_places *places, const char *path)
{
    const struct ft_settings *settings = places->settings;
    const char *name = ft_path_below(path, settings->work_dir);
    struct ft_place place = {.excluded = ft_place_is_excluded(settings->exclude, path), .fast = -1};

    for (int i = 0; i < places->fast_count; i++) {
        const char *below = ft_path_below(path, places->directories[i]);

        if (below && (!name || below > name)) {
            name = below;
            place.fast = i;
        }
    }
    if (!name || (place.fast >= 0 && !settings->fast_path[0]))
        name = ft_path_base(path);
    place.name_offset = name - path;
    return place;
}

int ft_place_state(char *out, const char *directory, const char *run, struct ft_error *error)
{
    return ft_path_format(out, error, "%s/" FT_STATE_PREFIX "%s", directory, run);
}
