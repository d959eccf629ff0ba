#include "shim/files/track.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>

#include "shim/files/headroom.h"
#include "shim/hdf5/library.h"
#include "shim/threads.h"
#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "store/superblock.h"

struct ft_file *ft_track_files;
struct ft_places ft_track_places;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;

void ft_track_lock(void)
{
    pthread_mutex_lock(&lock);
    if (depth++ == 0 && ft_threads_self())
        ft_thread_current->in_store = true;
}

void ft_track_unlock(void)
{
    if (--depth == 0)
        ft_thread_current->in_store = false;
    pthread_mutex_unlock(&lock);
}

void ft_track_start(void)
{
    struct ft_slot *slot = ft_rank.slot;
    char state[PATH_MAX];
    struct ft_error ignored;

    ft_places_init(&ft_track_places, &ft_rank.job.settings);
    for (int i = 0; i < ft_track_places.count; i++)
        if (ft_place_state(state, ft_track_places.directories[i], ft_rank.job.run, &ignored) == 0 &&
            slot->states_length + strlen(state) < sizeof slot->states) {
            memcpy(slot->states + slot->states_length, state, strlen(state) + 1);
            slot->states_length += strlen(state) + 1;
        }
}

/* A forked child must not keep the claims alive. */
void ft_track_forget(void)
{
    for (struct ft_file *file = ft_track_files; file; file = file->next)
        ft_io_close(&file->record_fd);
    ft_track_files = NULL;
}

/* The lock tells `ftshim recover` that the run is alive. */
static int make_state(int index, const char *state, struct ft_error *error)
{
    static bool held[FT_COUNT(ft_track_places.directories)];
    int fd;

    if (ft_io_make_private(state, error) < 0)
        return -1;
    if (held[index])
        return 0;
    fd = ft_sys_open(state, O_RDONLY | O_DIRECTORY | O_NOFOLLOW, 0);
    held[index] = fd >= 0;
    ft_headroom_lift(&fd);
    ft_sys_flock(fd, LOCK_SH | LOCK_NB);
    return 0;
}

/* The journal lies on the file's own fast-path directory, or else on the first that will take it.
 */
int ft_track_stem(char *stem, struct ft_place place, const struct stat *status, bool create,
                  struct ft_error *error)
{
    const struct ft_places *places = &ft_track_places;

    ft_error_set(error, 0, "there is no directory to keep a journal in");
    for (int step = place.fast < 0 ? 0 : -1; step < places->count; step++) {
        int index = step < 0 ? place.fast : step;
        char state[PATH_MAX];
        char record[PATH_MAX];

        if (ft_place_state(state, places->directories[index], ft_rank.job.run, error) < 0 ||
            ft_record_stem(stem, state, status, error) < 0 ||
            ft_path_format(record, error, "%s.record", stem) < 0)
            continue;
        if (create ? make_state(index, state, error) == 0 : access(record, F_OK) == 0)
            return 0;
    }
    return -1;
}

void ft_track_describe(struct ft_record *record, const char *path, struct ft_place place)
{
    snprintf(record->path, sizeof record->path, "%s", path);
    record->name_offset = (uint32_t)place.name_offset;
    record->flags =
        (record->flags & ~FT_RECORD_IN_PLACE) | (place.fast < 0 ? FT_RECORD_IN_PLACE : 0);
}

static void warn(const struct ft_file *file, const char *reason)
{
    static bool warned;

    if (!warned)
        ft_log_info("warning: %s cannot be rolled back until it is next flushed or closed: %s",
                    file->record.path, reason);
    warned = true;
}

static void stop_following(struct ft_file *file)
{
    if (file->journal.current)
        ft_journal_close(&file->journal);
    ft_io_close(&file->record_fd);
}

static struct ft_journal_options options_for(const struct ft_file *file)
{
    bool in_place = file->record.flags & FT_RECORD_IN_PLACE;

    return (struct ft_journal_options){.limit = ft_rank.job.settings.journal_limit,
                                       .stamped = in_place,
                                       .mapped = !in_place && ft_rank.job.settings.sync_interval};
}

static bool is_hdf5(int fd)
{
    struct ft_superblock superblock;

    return ft_superblock_find_in_file(fd, &superblock) > 0;
}

/* A file that was closed, and has not been touched since, goes on with its series of commits. */
static bool resume(struct ft_file *file, const struct ft_record *stored)
{
    const struct ft_segment_header *header;
    struct ft_error ignored;

    if (ft_journal_resume(&file->journal, file->stem, file->fd, options_for(file), &ignored) < 0)
        return false;
    header = &file->journal.current->header;
    if (!header->fault && (header->commit.flags & FT_COMMIT_CLOSED) &&
        !ft_segment_file_changed(header, file->fd) &&
        ft_journal_flag(&file->journal, 0, &ignored) == 0) {
        file->record.identity = stored->identity;
        return true;
    }
    ft_journal_close(&file->journal);
    return false;
}

/* Becomes the file's writer, unless it has one. The journal comes first, so that a record never
 * lacks one. */
static int follow(struct ft_file *file, enum ft_fault fault, struct ft_error *error)
{
    struct ft_record stored;

    file->record_fd = ft_record_open(file->stem, O_RDWR, &stored, error);
    file->guest = file->record_fd >= 0 && !ft_record_claim(file->record_fd);
    if (file->guest) {
        ft_io_close(&file->record_fd);
        return 0;
    }
    if (file->record_fd < 0 || fault || !resume(file, &stored)) {
        if (!fault && !is_hdf5(file->fd))
            fault = FT_FAULT_UNCOMMITTED;
        getrandom(&file->record.identity, sizeof file->record.identity, 0);
        if (ft_journal_begin(&file->journal, file->stem, file->fd, options_for(file),
                             file->record.identity, fault, error) < 0)
            return -1;
    }
    if (file->record_fd >= 0 && ft_record_write(file->record_fd, &file->record) < 0)
        return ft_error_set(error, errno, "cannot write %s.record", file->stem);
    if (file->record_fd < 0 &&
        (file->record_fd = ft_record_create(file->stem, &file->record, error)) < 0)
        return -1;
    ft_record_claim(file->record_fd);
    ft_rank.slot->file_events++;
    if (fault >= FT_FAULT_UNSEEN_DRIVER)
        stop_following(file);
    else if (!ft_headroom_keep(file))
        ft_track_give_way(FT_FAULT_DESCRIPTORS);
    return 0;
}

static void release(struct ft_file *file)
{
    struct ft_file **link = &ft_track_files;

    while (*link && *link != file)
        link = &(*link)->next;
    if (*link)
        *link = file->next;
    stop_following(file);
    free(file->opened_as);
    free(file->stem);
    free(file);
}

static struct ft_file *create(int fd, const struct stat *status, struct ft_hdf5 *library)
{
    struct ft_file *file = malloc(sizeof *file);

    if (!file)
        return NULL;
    *file = (struct ft_file){
        .next = ft_track_files,
        .fd = fd,
        .openings = 1,
        .record_fd = -1,
        .device = status->st_dev,
        .library = library,
        .checked = ft_now(),
        .record = {.inode = status->st_ino,
                   .flags = ft_hdf5_spreads_files ? FT_RECORD_MAYBE_PART : 0,
                   .rank = ft_rank.number,
                   .hdf5_version = library ? library->version : 0,
                   .mode = status->st_mode & 0777},
    };
    ft_record_this_boot(file->record.boot);
    memcpy(file->record.host, ft_rank.host, sizeof ft_rank.host);
    return ft_track_files = file;
}

static int protect(struct ft_file *file, const char *path, struct ft_place place,
                   const struct stat *status, enum ft_fault fault, struct ft_error *error)
{
    char stem[PATH_MAX];

    if (strlen(path) >= sizeof file->record.path)
        return ft_error_set(error, 0, "its path is over %zu bytes", sizeof file->record.path - 1);
    ft_track_describe(&file->record, path, place);
    if (fault == FT_FAULT_MPI_IO)
        file->record.flags |= FT_RECORD_MAYBE_OTHER;
    if (ft_track_stem(stem, place, status, false, error) < 0 &&
        ft_track_stem(stem, place, status, true, error) < 0)
        return -1;
    file->stem = strdup(stem);
    if (file->stem && follow(file, fault, error) == 0)
        return 0;
    ft_record_remove(stem); /* an older record would now describe the file wrongly */
    return -1;
}

struct ft_file *ft_track_open(int fd, struct ft_hdf5 *library, enum ft_fault fault)
{
    static int warnings;
    char path[PATH_MAX];
    struct ft_error error;
    struct ft_place place;
    struct ft_file *file;
    struct stat status;

    if (ft_sys_fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_nlink)
        return NULL;
    for (file = ft_track_files; file; file = file->next)
        if (file->device == status.st_dev && file->record.inode == status.st_ino) {
            file->openings++;
            return file;
        }
    if (!ft_path_behind_descriptor(path, fd))
        return NULL;
    place = ft_place_of(&ft_track_places, path);
    file = place.excluded ? NULL : create(fd, &status, library);
    if (!file || protect(file, path, place, &status, fault, &error) == 0)
        return file;
    if (warnings++ < 3)
        ft_log_info("warning: %s is not protected: %s", path, error.text);
    release(file);
    return NULL;
}

static void commit_closed(struct ft_file *file)
{
    struct ft_journal *journal = &file->journal;
    struct ft_error error;

    if (!journal->current &&
        ft_journal_resume(journal, file->stem, file->fd, options_for(file), &error) < 0)
        return;
    if (journal->current->header.fault && !(file->record.flags & FT_RECORD_MAYBE_PART) &&
        (!journal->written || (file->record.flags & FT_RECORD_MAYBE_OTHER)) && !is_hdf5(file->fd))
        ft_track_drop(file);
    else if (journal->written || journal->current->header.fault)
        ft_track_commit(file, FT_AUTHOR_PROGRAM, FT_COMMIT_CLOSED);
    else
        ft_journal_flag(journal, FT_COMMIT_CLOSED, &error);
}

void ft_track_close(struct ft_file *file)
{
    if (--file->openings > 0)
        return;
    if (file->stem && !file->guest && !file->sealed)
        commit_closed(file);
    release(file);
}

void ft_track_drop(struct ft_file *file)
{
    stop_following(file);
    if (file->stem)
        ft_record_remove(file->stem);
    free(file->stem);
    file->stem = NULL;
    file->guest = false;
    ft_rank.slot->file_events++;
}

void ft_track_save(struct ft_file *file, struct ft_range range)
{
    struct ft_error error;

    /* Mostly HDF5's own lock keeps a guest from writing until the other writer has gone. */
    if (file->guest && file->writes == 0 &&
        (follow(file, FT_FAULT_NONE, &error) < 0 || file->guest))
        ft_record_mark_shared(file->stem);
    file->writes++;
    file->last_writer = pthread_self();
    *(ft_thread_is_sentinel ? &ft_rank.slot->own_writes : &ft_rank.slot->writes) += 1;
    if (file->journal.current && ft_journal_save(&file->journal, range, &error) < 0)
        warn(file, error.text);
}

void ft_track_changed(struct ft_file *file, uint64_t size, bool failed)
{
    if (!file->journal.current)
        return;
    ft_journal_changed(&file->journal, size);
    /* HDF5 can report the next flush as a success, with this write still missing. */
    if (failed && !ft_thread_is_sentinel)
        ft_journal_drop(&file->journal, FT_FAULT_WRITE_FAILED);
}

void ft_track_commit(struct ft_file *file, enum ft_author author, uint32_t flags)
{
    struct ft_journal *journal = &file->journal;
    struct ft_error error;
    int result = 0;

    file->checked = ft_now();
    if (!journal->current)
        return;
    if (journal->written || journal->current->header.fault)
        result = ft_journal_commit(journal, (struct ft_commit){.author = author, .flags = flags},
                                   &error);
    else if (flags)
        result = ft_journal_flag(journal, flags, &error);
    if (result < 0)
        ft_log_debug("%s keeps its older commit: %s", file->record.path, error.text);
}

void ft_track_flag(struct ft_file *file, enum ft_record_flag flag)
{
    if (file->record.flags & flag)
        return;
    file->record.flags |= flag;
    if (file->record_fd >= 0)
        ft_record_write(file->record_fd, &file->record);
}

bool ft_track_give_way(enum ft_fault fault)
{
    bool any = false;

    for (struct ft_file *file = ft_track_files; file; file = file->next) {
        const struct ft_journal_segment *segment = file->journal.current;

        if (!segment || (fault != FT_FAULT_DESCRIPTORS && segment->allocated <= FT_BLOCK))
            continue;
        warn(file, ft_fault_explain(fault));
        ft_journal_drop(&file->journal, fault);
        if (fault == FT_FAULT_DESCRIPTORS)
            stop_following(file);
        any = true;
    }
    return any;
}

void ft_track_seal(void)
{
    for (struct ft_file *file = ft_track_files; file; file = file->next)
        if (file->journal.current) {
            file->sealed = true;
            stop_following(file);
            ft_sys_flock(file->fd, LOCK_UN);
        }
}
