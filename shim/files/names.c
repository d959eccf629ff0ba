#include "shim/files/names.h"

#include <ftw.h>
#include <string.h>

#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/files/track.h"
#include "shim/signal/moves.h"

static struct ft_file *open_file(const char *stem)
{
    struct ft_file *file = ft_files_first();

    while (file && !(file->stem && strcmp(file->stem, stem) == 0))
        file = file->next;
    return file;
}

/* PATH is NULL for a file that is gone. */
static void relocate(const char *stem, const char *path)
{
    struct ft_file *file = open_file(stem);
    struct ft_place place = path ? ft_states_place(path) : (struct ft_place){0};
    struct ft_record stored;
    struct ft_error ignored;
    int fd = ft_record_open(stem, O_RDWR, &stored, &ignored);
    bool left = fd >= 0 && place.fast < 0 && !(stored.flags & FT_RECORD_IN_PLACE);

    if (fd < 0)
        return;
    ft_events_note(FT_LOGGED_DROPPED, stored.path);
    /* A closed file that the program has moved off the fast path needs nothing more. */
    if (!path || place.excluded || strlen(path) >= sizeof stored.path || (left && !file)) {
        if (file)
            ft_track_drop(file);
        else
            ft_states_remove(stem);
    } else {
        ft_track_describe(&stored, path, place);
        ft_events_note(FT_LOGGED_PROTECTED, path);
        if (file)
            ft_track_describe(&file->record, path, place);
        /* With the old path, it would say that the file is gone. The log still leads to the file.
         */
        if (ft_record_write(fd, &stored) < 0)
            ft_states_remove(stem);
    }
    ft_rank.slot->file_events++;
    ft_io_close(&fd);
}

struct folder_move {
    const char *from, *to;
};

static void relocate_if_inside(const char *stem, void *context)
{
    const struct folder_move *moves = context;
    struct ft_record record;
    struct ft_error ignored;
    char path[PATH_MAX];

    if (ft_record_load(stem, &record, &ignored) < 0)
        return;
    for (int i = 0; i < 2; i++) {
        const char *below = moves[i].from ? ft_path_below(record.path, moves[i].from) : NULL;

        if (below && ft_path_format(path, &ignored, "%s/%s", moves[i].to, below) == 0)
            relocate(stem, path);
    }
}

static void relocate_name(const struct ft_name *name, const char *path)
{
    struct ft_record record;
    struct ft_error ignored;
    char stem[PATH_MAX];

    if (S_ISREG(name->status.st_mode) && ft_states_find(stem, &name->status) &&
        ft_record_load(stem, &record, &ignored) == 0 && strcmp(record.path, name->path) == 0)
        relocate(stem, path);
}

/* Of a folder that has been renamed, and is being walked through. */
static struct {
    struct folder_move move;
    uint64_t patience; /* files to look at, before it is quicker to look at every record */
} walk;

static int relocate_found(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    struct ft_name before = {.status = *status};
    struct ft_error ignored;

    (void)place;
    if (kind == FTW_F && ft_path_format(before.path, &ignored, "%s%s", walk.move.from,
                                        path + strlen(walk.move.to)) == 0)
        relocate_name(&before, path);
    return !walk.patience--;
}

/* Returns whether it has dealt with all the files in it. A later rename may have moved them again.
 */
static bool relocate_by_walking(const struct ft_move *move)
{
    struct stat status;

    walk.move = (struct folder_move){move->from.path, move->to.path};
    walk.patience = 64 + ft_rank.slot->file_events;
    return !move->swapped && move->holders == 2 && ft_sys_lstat(move->to.path, &status) == 0 &&
           status.st_ino == move->from.status.st_ino &&
           nftw(move->to.path, relocate_found, 4, FTW_PHYS | FTW_MOUNT) == 0;
}

static void apply(const struct ft_move *move)
{
    const struct ft_name *from = &move->from;
    const struct ft_name *to = &move->to;
    const struct ft_slot *slot = ft_rank.slot;
    struct folder_move folders[] = {
        {S_ISDIR(from->status.st_mode) && from->path[0] ? from->path : NULL, to->path},
        {S_ISDIR(to->status.st_mode) && move->swapped ? to->path : NULL, from->path}};

    /* Renaming one name of a file to another changes nothing. */
    if (!to->path[0] ||
        (to->status.st_ino == from->status.st_ino && to->status.st_dev == from->status.st_dev))
        return;
    relocate_name(to, move->swapped ? from->path : NULL);
    relocate_name(from, to->path);
    if ((folders[0].from && !relocate_by_walking(move)) || folders[1].from)
        for (size_t at = 0; at < slot->states_length; at += strlen(slot->states + at) + 1)
            ft_record_each(slot->states + at, relocate_if_inside, folders);
}

void ft_names_catch_up(void)
{
    ft_moves_take(apply);
}

void ft_names_refresh(void)
{
    char path[PATH_MAX];
    struct stat status;

    ft_names_catch_up();
    FT_EACH_FILE (file)
        if (file->stem && ft_sys_fstat(file->fd, &status) == 0 && status.st_nlink &&
            status.st_ino == file->record.inode && ft_path_behind_descriptor(path, file->fd) &&
            strcmp(path, file->record.path) != 0)
            relocate(file->stem, path);
}
