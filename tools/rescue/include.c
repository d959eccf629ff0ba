/* FTSHIM_INCLUDE: files that are not HDF5's, copied as they are. */
#include <glob.h>
#include <string.h>

#include "common/hash.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "tools/rescue/copy.h"
#include "tools/rescue/entry.h"

static void copy_as_found(struct ft_attempt *attempt)
{
    const struct ft_entry *earlier = &attempt->earlier;
    struct ft_entry *entry = &attempt->entry;

    ft_entry_begin(attempt);
    entry->basis = ft_entry_basis(attempt);
    entry->included = true;
    /* A file that is protected in its own right has an entry already. */
    if (*earlier->source &&
        !(earlier->included && (earlier->provisional || !ft_same(entry->basis, earlier->basis))))
        return;
    if (ft_view_open_as_found(&attempt->view, attempt->fd, &attempt->error) < 0 ||
        ft_copy_attempt(attempt) < 0) {
        entry->reason = ft_text(attempt->error.text);
        entry->basis = "";
        attempt->rescue->unfinished = true;
    }
    FT_APPEND(attempt->rescue->files, *entry);
}

/* Fast-path directories are shared, so only this user's files from this run are taken. */
static void include(struct ft_rescue *rescue, const char *path, size_t name_offset)
{
    const char *host = rescue->host->host;
    struct ft_attempt attempt = {
        .rescue = rescue,
        .record = {.rank = -1,
                   .name_offset = name_offset,
                   .identity = XXH3_64bits(path, strlen(path))},

    };
    struct stat status;

    attempt.fd = ft_io_open_own(path, O_RDONLY, &attempt.error);
    if (attempt.fd >= 0 && ft_sys_fstat(attempt.fd, &status) == 0 &&
        ft_nanoseconds(status.st_ctim) >= rescue->host->since &&
        strlen(path) < sizeof attempt.record.path && !ft_entries_find(rescue->files, host, path)) {
        snprintf(attempt.record.path, sizeof attempt.record.path, "%s", path);
        snprintf(attempt.record.host, sizeof attempt.record.host, "%s", host);
        attempt.record.identity ^= XXH3_64bits(host, strlen(host));
        attempt.record.mode = status.st_mode & 0777;
        copy_as_found(&attempt);
    }
    ft_io_close(&attempt.fd);
}

static void quote_for_glob(char *out, const char *text)
{
    for (; *text; *out++ = *text++)
        if (strchr("*?[\\", *text))
            *out++ = '\\';
    *out = '\0';
}

static void include_matches(struct ft_rescue *rescue, const char *root, const char *pattern)
{
    char quoted[2 * PATH_MAX];
    glob_t found = {0};

    quote_for_glob(quoted, root);
    glob(ft_format("%s/%s", quoted, pattern + (strncmp(pattern, "./", 2) ? 0 : 2)), 0, NULL,
         &found);
    for (char **path = found.gl_pathv; found.gl_pathc && *path; path++)
        if (!ft_path_below(*path, rescue->target) || ft_path_below(root, rescue->target))
            include(rescue, *path,
                    rescue->host->keep_paths ? strlen(root) + 1
                                             : (size_t)(ft_path_base(*path) - *path));
    globfree(&found);
}

void ft_rescue_included(struct ft_rescue *rescue)
{
    char pattern[PATH_MAX];

    FT_EACH (root, rescue->host->fast_path)
        for (const char *list = rescue->host->include;
             **root && strlen(*root) < PATH_MAX && ft_list_next(&list, ",:", pattern);)
            include_matches(rescue, *root, pattern);
}
