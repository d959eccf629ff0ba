#include "tools/rescue/target.h"

#include <fnmatch.h>
#include <stdio.h>

#include "common/path.h"
#include "tools/support/values.h"

const char *ft_target_resolve(const char *path, const char *name)
{
    const char *rest = name[0] == '/' ? name : ft_format("%s/../%s", path, name);
    char resolved[2 * PATH_MAX] = "";
    size_t used = 0;

    for (size_t length; *(rest += strspn(rest, "/")); rest += length) {
        length = strcspn(rest, "/");
        if (length == 2 && strncmp(rest, "..", 2) == 0)
            while (used && resolved[--used] != '/')
                continue;
        else if ((length > 1 || *rest != '.') && used + length + 2 < sizeof resolved)
            used += sprintf(resolved + used, "/%.*s", (int)length, rest);
    }
    return ft_format("%.*s", (int)used, resolved);
}

bool ft_target_ends_path(const char *other, const char *name)
{
    const char *end = ft_target_resolve("/file", name);

    return strlen(other) >= strlen(end) && strcmp(other + strlen(other) - strlen(end), end) == 0;
}

const char *ft_target_glob(const char *path, const char *name)
{
    char *glob = strdupa(ft_target_resolve(path, name));

    for (char *mark = glob; (mark = strstr(mark, "%b"));) {
        mark[0] = '?';
        mark[1] = '*';
    }
    return ft_text(glob);
}

bool ft_target_may_be(const char *path, const char *name, const char *other)
{
    if (strstr(ft_path_base(name), "%b"))
        return fnmatch(ft_target_glob(path, name), other, FNM_PATHNAME) == 0;
    return strcmp(ft_target_resolve(path, name), other) == 0 ||
           (name[0] != '/' && ft_target_ends_path(other, name));
}
