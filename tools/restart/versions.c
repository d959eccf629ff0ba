#include "tools/restart/versions.h"

#include "common/io.h"
#include "common/sys.h"
#include "tools/support/whole.h"

struct search {
    const char *folder;
    const struct ft_timeline *timeline;
    FT_LIST(, const struct ft_act *)
    undone; /* those whose ranges are to be put back, oldest first */
};

const char *ft_versions_folder(const char *folder, const char *host)
{
    return ft_format("%s/" FT_KEPT "/%s", folder, strchr(host, '/') ? "_" : host);
}

const char *ft_versions_path(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_act *act, enum ft_kept_form form)
{
    char name[FT_KEPT_NAME_SIZE];

    return ft_format("%s/%s",
                     ft_versions_folder(folder, timeline->log->hosts.items[act->logged->host]),
                     ft_kept_name(name, ft_act_id(act), form));
}

const char *ft_versions_kept(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_act *act, enum ft_kept_form form)
{
    const char *path = act ? ft_versions_path(folder, timeline, act, form) : "";
    struct stat status;

    return lstat(path, &status) == 0 ? path : NULL;
}

static const char *kept(const struct search *search, const struct ft_act *act,
                        enum ft_kept_form form)
{
    return ft_versions_kept(search->folder, search->timeline, act, form);
}

bool ft_versions_is_as_left(const struct ft_job_file *file)
{
    return file->last_path && !ft_file_first_undone(file);
}

/* Ranks that open a file together each have an act, and one of those has kept it for all. */
static const char *kept_before(const struct search *search, const struct ft_act *act)
{
    const char *path = kept(search, act, FT_KEPT_BEFORE);

    for (const struct ft_act *other = act->next_write;
         !path && ft_act_has(act, FT_EVENT_SHARED) && other &&
         (act->is_open || other->begin <= act->end);
         other = other->next_write)
        path = kept(search, other, FT_KEPT_BEFORE);
    return path;
}

/* Goes forward from the version to a whole file, and notes the acts on the way. */
static const char *find_whole(struct search *search, const struct ft_job_file *file,
                              const char *latest)
{
    const char *whole = kept(search, ft_file_version(file), FT_KEPT_AFTER);

    for (const struct ft_act *act = ft_file_first_undone(file); !whole && act;
         act = act->next_write) {
        bool has_ranges = kept(search, act, FT_KEPT_UNDO) || kept(search, act, FT_KEPT_SEGMENT);
        bool is_uncommitted = act->is_open && ft_act_has(act, FT_EVENT_JOURNALLED);

        if ((whole = kept_before(search, act)))
            break;
        /* The job failed while the file was being kept, before it was emptied. */
        if (act->is_open && ft_act_has(act, FT_EVENT_FRESH) && !act->overwrites &&
            act->logged->event.bytes && !act->next_write)
            break;
        if (ft_act_has(act, FT_EVENT_FRESH) ? act->logged->event.bytes
                                            : act->overwrites && !has_ranges)
            return NULL;
        if (is_uncommitted && !has_ranges)
            return latest;
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): its items are pointers */
        FT_APPEND(search->undone, act);
        whole = kept(search, act, FT_KEPT_AFTER);
    }
    if (whole)
        return whole;
    return file->deletion ? kept(search, file->deletion, FT_KEPT_BEFORE) : latest;
}

/* Of two ranges that overlap, the earlier has the older bytes. */
static int put_back_ranges(int undo, int fd)
{
    FT_LIST(, uint64_t) places = {0};
    struct ft_kept_range range;
    char *buffer = ft_list_grow(NULL, 0, FT_MEBIBYTE);
    int result = 0;

    for (uint64_t at = 0; ft_io_read(undo, &range, sizeof range, at) == sizeof range &&
                          range.length && range.length < INT64_MAX / 2;
         at += FT_BLOCK + (range.length + FT_BLOCK - 1) / FT_BLOCK * FT_BLOCK)
        FT_APPEND(places, at);
    for (size_t i = places.count; result == 0 && i-- > 0;) {
        ft_io_read(undo, &range, sizeof range, places.items[i]);
        for (uint64_t done = 0; result == 0 && done < range.length; done += FT_MEBIBYTE) {
            size_t length = ft_min(FT_MEBIBYTE, range.length - done);

            result = ft_io_read(undo, buffer, length, places.items[i] + FT_BLOCK + done) ==
                             (ssize_t)length
                         ? ft_io_write(fd, buffer, length, range.offset + done)
                         : -1;
            ft_progress += length;
        }
    }
    FT_CLEAR(places);
    free(buffer);
    return result;
}

static int put_back_segment(const char *path, int fd)
{
    struct ft_undo *entry = ft_list_grow(NULL, 0, sizeof *entry + FT_UNDO_LONGEST);
    struct ft_segment_header header = {0};
    struct ft_error ignored;
    int segment = ft_segment_open(path, O_RDONLY, &header, &ignored);
    int result = segment < 0 ? -1 : ft_sys_ftruncate(fd, (off_t)header.commit.length);

    for (uint64_t at = sizeof header; result == 0 && at < header.end;
         at += sizeof *entry + ft_undo_stored(entry)) {
        result = ft_undo_read(segment, path, &header, at, entry, true, &ignored);
        if (result == 0 && entry->is_zeros)
            memset(entry + 1, 0, entry->length);
        if (result == 0)
            result = ft_io_write(fd, entry + 1, entry->length, entry->offset);
        ft_progress++;
    }
    ft_io_close(&segment);
    free(entry);
    return result;
}

/* A journal's old bytes are those of a file that was open. */
static int make_like_closed(int fd)
{
    const struct ft_format *format = ft_format_of_file(fd);
    struct ft_corrections corrections = {0};
    const struct ft_patch *patches[] = {&corrections.unmark, &corrections.repair};
    int result =
        format && format->correct ? format->correct(ft_bytes_of_file(&fd), true, &corrections) : 0;

    for (size_t i = 0; result >= 0 && i < FT_COUNT(patches); i++)
        result = ft_io_write(fd, patches[i]->bytes, patches[i]->length, patches[i]->offset);
    return result < 0 ? -1 : 0;
}

static int undo_act(const struct search *search, const struct ft_act *act, int fd)
{
    const char *segment = kept(search, act, FT_KEPT_SEGMENT);
    const char *ranges = kept(search, act, FT_KEPT_UNDO);
    int undo = ranges ? ft_sys_open(ranges, O_RDONLY | O_NOFOLLOW, 0) : -1;
    int result = ranges && (undo < 0 || put_back_ranges(undo, fd) < 0) ? -1 : 0;

    ft_io_close(&undo);
    if (segment)
        return put_back_segment(segment, fd) < 0 ? -1 : make_like_closed(fd);
    return result < 0 ? -1 : ft_sys_ftruncate(fd, (off_t)act->logged->event.bytes);
}

static const char *rebuild(const struct search *search, const char *whole)
{
    const struct ft_act *first = search->undone.items[0];
    const char *path = ft_versions_path(search->folder, search->timeline, first, FT_KEPT_BEFORE);
    const char *draft = ft_format("%s.%d.partial", path, getpid());
    int from = ft_sys_open(whole, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, 0);
    char digest[FT_DIGEST_SIZE];
    struct ft_error ignored;
    struct stat status;
    int result = ft_sys_fstat(from, &status);
    int fd =
        result < 0 ? -1 : ft_sys_open(draft, O_RDWR | O_CREAT | O_TRUNC, status.st_mode & 0777);

    result =
        fd < 0 ? -1
               : ft_copy_whole(
                     &(struct ft_view){.data_fd = from, .segment_fd = -1, .length = status.st_size},
                     fd, draft, digest, &ignored);
    for (size_t i = search->undone.count; result == 0 && i-- > 0;)
        result = undo_act(search, search->undone.items[i], fd);
    if (first->logged->event.kind == FT_LOGGED_BEGIN)
        futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT},
                                         ft_timespec(first->logged->event.modified)});
    if (result < 0 || ft_sys_fsync(fd) < 0 || ft_sys_rename(draft, path) < 0) {
        ft_sys_unlink(draft);
        path = NULL;
    }
    ft_io_close(&from);
    ft_io_close(&fd);
    return path;
}

const char *ft_versions_find(const char *folder, const struct ft_timeline *timeline,
                             const struct ft_job_file *file, const char *latest)
{
    struct search search = {.folder = folder, .timeline = timeline};
    const char *whole = find_whole(&search, file, latest);

    if (whole && search.undone.count)
        whole = rebuild(&search, whole);
    FT_CLEAR(search.undone);
    return whole;
}
