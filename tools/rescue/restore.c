#include "tools/rescue/restore.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "common/base.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/report/folders.h"
#include "tools/report/report.h"
#include "tools/rescue/plain.h"

enum { MOST_ATTEMPTS = 1000 };

struct errand {
    const char *from, *to;
    const char *digest; /* that FROM had; or empty */
    const char *spare;  /* TO may be moved aside if it is the same as this file; or NULL */
};

static bool are_same(const char *left, const char *right)
{
    int fds[] = {ft_sys_open(left, O_RDONLY | O_NONBLOCK, 0),
                 ft_sys_open(right, O_RDONLY | O_NONBLOCK, 0)};
    struct stat a;
    struct stat b;
    bool same = ft_sys_fstat(fds[0], &a) == 0 && ft_sys_fstat(fds[1], &b) == 0 &&
                a.st_size == b.st_size && ft_publish_same_content(fds[0], fds[1], a.st_size);

    ft_io_close(&fds[0]);
    ft_io_close(&fds[1]);
    return same;
}

/* Returns what was done, or NULL. */
static const char *copy_back(struct errand errand, struct ft_error *error)
{
    struct ft_publication publication = {.name = errand.to};
    struct ft_plain copy;
    struct ft_view view;
    struct stat status;
    int result;
    int fd;

    if (are_same(errand.from, errand.to))
        return ft_format("%s is there already", errand.to);
    publication.never_displaces = !errand.spare || !are_same(errand.spare, errand.to);
    if (publication.never_displaces && ft_sys_lstat(errand.to, &status) == 0) {
        ft_error_set(error, 0, "it is there, and differs from %s", errand.from);
        return NULL;
    }
    fd = ft_io_open_own(errand.from, O_RDONLY, error);
    if (fd < 0)
        return NULL;
    ft_sys_fstat(fd, &status);
    view = ft_plain_view(fd, &status);
    result = ft_plain_stage(&copy, &view, &status, errand.to, error);
    ft_io_close(&fd);
    if (result < 0)
        return NULL;
    if (*errand.digest && strcmp(errand.digest, copy.digest) != 0)
        result = ft_error_set(error, 0, "%s has changed since its rescue", errand.from);
    else
        result = ft_publish(copy.temporary, &publication, error);
    ft_sys_unlink(copy.temporary);
    return result < 0 ? NULL
                      : ft_format("restored %s from %s%s%s", errand.to, errand.from,
                                  *publication.displaced ? "; the half-written one is now " : "",
                                  publication.displaced);
}

static bool run_errand(const struct ft_restore *restore, struct errand errand)
{
    struct ft_error error;
    const char *done = errand.from == errand.to ? "" : copy_back(errand, &error);

    if (!done || *done)
        restore->tell(done,
                      done ? done : ft_format("did not restore %s: %s", errand.to, error.text));
    return done;
}

/* Release 1 did not record the tree, so there the name in the work directory stands for it. */
static const char *place_of(const struct ft_restore *restore, const struct ft_entry *entry,
                            const char *work_dir)
{
    const char *below =
        *entry->relative ? entry->relative : ft_path_below(entry->destination, work_dir);

    return restore->to
               ? ft_format("%s/%s", restore->to, below ? below : ft_path_base(entry->source))
               : entry->source;
}

static bool restore_entry(const struct ft_restore *restore, const struct ft_entry *entry,
                          const char *to)
{
    bool stands =
        ft_publish_fingerprint(entry->destination) == strtoull(entry->fingerprint, NULL, 16);
    bool well = true;

    if (restore->for_restart && *entry->previous && entry->restart_from == entry->previous)
        return run_errand(
            restore, (struct errand){entry->previous, to, "", stands ? entry->destination : NULL});
    if (*entry->previous && !restore->for_restart)
        well = run_errand(restore,
                          (struct errand){entry->previous, ft_format("%s.previous", to), "", NULL});
    if (*entry->destination && entry->state != FT_FILE_DAMAGED)
        return run_errand(restore, (struct errand){entry->destination, to, entry->xxh128, NULL}) &&
               well;
    restore->tell(false,
                  ft_format("did not restore %s: it is %s", to, ft_file_state_words[entry->state]));
    return false;
}

static bool is_wanted(const struct ft_restore *restore, const struct ft_entry *entry)
{
    return (!restore->host || entry->host == ft_text_as_utf8(restore->host)) &&
           (restore->rank == FT_NONE ||
            restore->rank == (entry->rank == FT_NONE ? 0 : entry->rank));
}

/* LATER has the sources that a later attempt has saved. Of an earlier one, files in place are past.
 */
static bool restore_run(const struct ft_restore *restore, const struct ft_run *run,
                        const char *folder, struct ft_map *later, int attempt)
{
    const struct ft_entries lists[] = {run->files, run->companions};
    bool well = true;

    for (size_t i = 0; i < FT_COUNT(lists); i++)
        FT_EACH (entry, lists[i]) {
            uint64_t saved_by = ft_map_get(later, ft_key(entry->source));

            if (saved_by && saved_by != (uint64_t)attempt)
                continue;
            if (*entry->destination || *entry->previous)
                ft_map_set(later, ft_key(entry->source), attempt);
            if (is_wanted(restore, entry) && (attempt == 1 || entry->source != entry->destination))
                well &= restore_entry(restore, entry,
                                      place_of(restore, entry, ft_folders_work_dir(folder)));
        }
    return well;
}

bool ft_restore(const struct ft_restore *restore, const char *folder)
{
    struct ft_map later = {0};
    struct ft_error error;
    struct ft_run run;
    bool well = true;

    for (int attempt = 1; *folder && attempt <= MOST_ATTEMPTS; attempt++) {
        if (ft_report_check_owner(folder, &error) < 0 || ft_report_load(&run, folder, &error) < 0) {
            restore->tell(false, error.text);
            well = false;
            break;
        }
        well &= restore_run(restore, &run, folder, &later, attempt);
        folder =
            restore->for_restart
                ? ft_format(
                      "%.*s",
                      (int)ft_max(ft_path_base(run.previous_report) - run.previous_report, 1) - 1,
                      run.previous_report)
                : "";
        ft_run_free(&run);
    }
    ft_map_clear(&later);
    return well;
}
