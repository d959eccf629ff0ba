#include "shim/files/track.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>

#include "shim/files/children.h"
#include "shim/files/headroom.h"
#include "shim/hdf5/library.h"
#include "shim/threads.h"
#include "store/io.h"
#include "store/log.h"
#include "store/path.h"
#include "store/superblock.h"

struct ft_file *ft_track_files;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int depth;

void ft_track_lock(void)
{
    pthread_mutex_lock(&lock);
    if (depth++ == 0 && ft_threads_self())
        ft_thread_current->in_store = true;
}

bool ft_track_try_lock(void)
{
    struct timespec deadline = ft_timespec(ft_wall_time() + 10 * FT_MILLISECOND);

    if (pthread_mutex_timedlock(&lock, &deadline) != 0)
        return false;
    ft_track_lock();
    pthread_mutex_unlock(&lock);
    return true;
}

void ft_track_unlock(void)
{
    if (--depth == 0)
        ft_thread_current->in_store = false;
    pthread_mutex_unlock(&lock);
}

uint64_t ft_track_writes(void)
{
    return ft_rank.active ? ft_rank.slot->writes + ft_rank.slot->own_writes : 0;
}

/* A forked child must not keep the claims alive. */
void ft_track_forget(void)
{
    for (struct ft_file *file = ft_track_files; file; file = file->next)
        ft_io_close(&file->record_fd);
    ft_track_files = NULL;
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

/* Call after anything that may have changed the journal's size. */
static void settle(struct ft_file *file)
{
    uint64_t bytes = ft_journal_bytes(&file->journal);

    if (bytes != file->charged)
        file->state->disk->entries += (int64_t)(bytes - file->charged);
    file->charged = bytes;
}

static bool may_grow(struct ft_journal *journal, uint64_t more)
{
    struct ft_file *file = (struct ft_file *)((char *)journal - offsetof(struct ft_file, journal));

    settle(file);
    return ft_state_has_room(file->state, more);
}

static void stop_following(struct ft_file *file)
{
    if (file->journal.current)
        ft_journal_close(&file->journal);
    settle(file);
    ft_io_close(&file->record_fd);
}

static struct ft_journal_options options_for(const struct ft_file *file)
{
    bool in_place = file->record.flags & FT_RECORD_IN_PLACE;
    struct rlimit size = {RLIM_INFINITY, RLIM_INFINITY};

    /* A journal can be longer than its file, and must not raise SIGXFSZ. */
    getrlimit(RLIMIT_FSIZE, &size);
    return (struct ft_journal_options){
        .limit = ft_min(ft_rank.job.settings.journal_limit, size.rlim_cur),
        .may_grow = may_grow,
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

static bool lift_descriptors(struct ft_file *file)
{
    bool kept = ft_headroom_lift(&file->record_fd);

    kept &= ft_headroom_lift(&file->journal.changes_fd);
    kept &= ft_headroom_lift(&file->journal.current->fd);
    return kept;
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
    file->inherited |= file->record_fd >= 0 && ft_record_marked(file->stem);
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
    if (ft_fault_cure(fault) != FT_CURE_COMMIT)
        stop_following(file);
    else if (!lift_descriptors(file))
        ft_track_give_way(NULL, FT_FAULT_DESCRIPTORS);
    return 0;
}

static void release(struct ft_file *file)
{
    struct ft_file **link = &ft_track_files;

    while (*link && *link != file)
        link = &(*link)->next;
    if (*link)
        *link = file->next;
    ft_rank.slot->open_files--;
    while (file->backlog.first)
        ft_backlog_remove_first(&file->backlog);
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
    ft_rank.slot->open_files++;
    return ft_track_files = file;
}

static int protect(struct ft_file *file, const char *path, struct ft_place place,
                   const struct stat *status, enum ft_fault fault, struct ft_error *error)
{
    char stem[PATH_MAX];

    if (strlen(path) >= sizeof file->record.path)
        return ft_error_set(error, 0, "its path is over %zu bytes", sizeof file->record.path - 1);
    ft_track_describe(&file->record, path, place);
    file->state = ft_states_admit(stem, place, status, error);
    if (!file->state)
        return -1;
    file->stem = strdup(stem);
    if (file->stem && follow(file, fault, error) == 0)
        return 0;
    ft_states_remove(stem); /* an older record would now describe the file wrongly */
    return -1;
}

/* With no record, only the slot can tell the report of the file. */
static void own_up(const char *path, const char *reason)
{
    static int warnings;
    struct ft_slot *slot = ft_rank.slot;
    size_t used = slot->unprotected_length;
    size_t length = strlen(path) + strlen(reason) + 2;

    if (memmem(slot->unprotected, used, path, strlen(path) + 1))
        return;
    if (warnings++ < 3)
        ft_log_info("warning: %s is not protected: %s", path, reason);
    if (used + length > sizeof slot->unprotected)
        return;
    snprintf(slot->unprotected + used, length, "%s%c%s", path, '\0', reason);
    slot->unprotected_length += length;
    slot->file_events++;
}

struct ft_file *ft_track_open(int fd, struct ft_hdf5 *library, enum ft_fault fault, uint32_t flags)
{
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
    place = ft_states_place(path);
    file = place.excluded ? NULL : create(fd, &status, library);
    if (file)
        file->record.flags |= flags;
    if (!file || protect(file, path, place, &status, fault, &error) == 0)
        return file;
    if (flags != FT_RECORD_MAYBE_OTHER)
        own_up(path, error.text);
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
    else
        ft_track_commit(file, FT_AUTHOR_PROGRAM, FT_COMMIT_CLOSED);
}

void ft_track_closing(struct ft_file *file)
{
    if (file->openings == 1 && file->stem && !file->guest && !file->sealed)
        commit_closed(file);
}

void ft_track_closed(struct ft_file *file, bool failed)
{
    if (failed)
        ft_track_fault(file, FT_FAULT_WRITE_FAILED);
    if (--file->openings == 0)
        release(file);
}

void ft_track_drop(struct ft_file *file)
{
    stop_following(file);
    if (file->stem)
        ft_states_remove(file->stem);
    free(file->stem);
    file->stem = NULL;
    file->guest = false;
    ft_rank.slot->file_events++;
}

void ft_track_save(struct ft_file *file, struct ft_range range)
{
    struct ft_error error;

    /* Mostly HDF5's own lock keeps a guest from writing until the other writer has gone. */
    if (file->guest && !file->last_write &&
        (follow(file, FT_FAULT_NONE, &error) < 0 || file->guest))
        ft_record_mark(file->stem, FT_FAULT_SHARED);
    *(ft_thread_is_flushing ? &ft_rank.slot->own_writes : &ft_rank.slot->writes) += 1;
    file->last_write = ft_track_writes();
    file->last_writer = pthread_self();
    if (file->journal.current && ft_journal_save(&file->journal, range, &error) < 0)
        warn(file, error.text);
    settle(file);
}

void ft_track_fault(struct ft_file *file, enum ft_fault fault)
{
    if (file->journal.current)
        ft_journal_drop(&file->journal, fault);
    else if (file->stem && !file->guest && !file->sealed)
        ft_journal_remove(file->stem);
    settle(file);
}

/* Once the other writer has gone, a commit of the program's makes the file its own again. */
static void reclaim(struct ft_file *file)
{
    struct stat status;

    if (ft_children_remain() || ft_sys_fstat(file->fd, &status) < 0)
        return;
    file->inherited = false;
    if (ft_record_marked(file->stem) != FT_FAULT_FOREIGN)
        return;
    ft_journal_drop(&file->journal, FT_FAULT_FOREIGN);
    ft_journal_changed(&file->journal, status.st_size);
    file->journal.unmapped = true;
    ft_record_unmark(file->stem, FT_FAULT_FOREIGN);
}

void ft_track_commit(struct ft_file *file, enum ft_author author, uint32_t flags)
{
    struct ft_journal *journal = &file->journal;
    struct ft_error error;
    int result = 0;

    file->checked = ft_now();
    if (!journal->current || file->backlog.first)
        return;
    if (author == FT_AUTHOR_PROGRAM && file->inherited)
        reclaim(file);
    if (journal->written || journal->current->header.fault)
        result = ft_journal_commit(journal, (struct ft_commit){.author = author, .flags = flags},
                                   &error);
    else if (flags)
        result = ft_journal_flag(journal, flags, &error);
    if (result < 0)
        ft_log_debug("%s keeps its older commit: %s", file->record.path, error.text);
    settle(file);
}

void ft_track_flag(struct ft_file *file, uint32_t set, uint32_t cleared)
{
    uint32_t before = file->record.flags;

    file->record.flags = (before & ~cleared) | set;
    if (file->record.flags != before && file->record_fd >= 0)
        ft_record_write(file->record_fd, &file->record);
}

bool ft_track_is_ours_alone(struct ft_file *file, bool healthy)
{
    /* Asked first, since a child that has gone has left its mark by then. */
    bool shared = file->inherited && ft_children_remain();
    struct stat status;

    if (ft_sys_fstat(file->fd, &status) == 0 && (uint64_t)status.st_size != file->journal.size) {
        ft_record_mark(file->stem, FT_FAULT_FOREIGN);
        file->inherited = true;
    }
    if (ft_record_marked(file->stem))
        return false;
    file->inherited = shared;
    ft_track_flag(file, shared && healthy ? FT_RECORD_UNFLUSHED_CHILD : 0,
                  FT_RECORD_UNFLUSHED_CHILD);
    return !(shared && healthy);
}

static void give_up(struct ft_file *file, enum ft_fault fault)
{
    warn(file, ft_fault_explain(fault));
    ft_track_fault(file, fault);
}

/* A journal that holds nothing since its commit has only spare room to give. */
static bool shrink(struct ft_file *file)
{
    uint64_t before = file->charged;

    if (before) {
        ft_journal_trim(&file->journal);
        settle(file);
    }
    return file->charged < before;
}

bool ft_track_give_way(const struct ft_disk *disk, enum ft_fault fault)
{
    bool any = false;

    for (struct ft_file *file = ft_track_files; file; file = file->next)
        if (fault == FT_FAULT_DESCRIPTORS && file->journal.current) {
            give_up(file, fault);
            stop_following(file);
            any = true;
        } else if (file->charged && file->state->disk == disk) {
            shrink(file);
            if (file->charged)
                give_up(file, fault);
            any = true;
        }
    return any;
}

bool ft_track_keep_budget(void)
{
    bool any = false;

    for (struct ft_file *file = ft_track_files; file; file = file->next) {
        struct ft_state *state = file->state;

        if (state->shortages != state->disk->shortages) {
            state->shortages = state->disk->shortages;
            ft_track_give_way(state->disk, FT_FAULT_JOURNAL_IO);
        }
        while (file->charged && !ft_state_has_room(state, 0))
            if (!shrink(file))
                give_up(file, FT_FAULT_BUDGET);
        any |= file->charged > 0;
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
