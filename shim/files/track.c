#include "shim/files/track.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

#include "common/io.h"
#include "common/kernel.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sys.h"
#include "shim/files/acts.h"
#include "shim/files/budget.h"
#include "shim/files/commit.h"
#include "shim/files/headroom.h"
#include "shim/python/exception.h"
#include "shim/python/frames.h"

void ft_track_describe(struct ft_record *record, const char *path, struct ft_place place)
{
    snprintf(record->path, sizeof record->path, "%.*s", FT_RECORD_PATH_SIZE - 1, path);
    record->name_offset = (uint32_t)place.name_offset;
    record->tree_offset = (uint32_t)ft_states_tree_offset(path, place);
    record->flags =
        (record->flags & ~FT_RECORD_IN_PLACE) | (place.fast < 0 ? FT_RECORD_IN_PLACE : 0);
}

/* A journal can be longer than its file, and must not raise SIGXFSZ. */
static struct ft_journal_options options_for(const struct ft_file *file)
{
    bool in_place = file->record.flags & FT_RECORD_IN_PLACE;

    return (struct ft_journal_options){
        .limit = ft_min(ft_rank.job->settings.journal_limit, ft_headroom_largest_file()),
        .may_grow = ft_budget_allows,
        .stamped = true,
        .mapped = !in_place && ft_rank.job->settings.sync_interval};
}

static bool has_header(struct ft_file *file)
{
    return file->format->recognise && file->format->recognise(ft_bytes_of_file(&file->fd)) > 0;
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
        if (!ft_record_has_structure(stored))
            file->record.kind = stored->kind;
        return true;
    }
    ft_journal_close(&file->journal);
    return false;
}

static bool lift_descriptors(struct ft_file *file)
{
    bool kept = ft_headroom_lift(&file->record_fd);

    kept &= ft_headroom_lift(&file->journal.current->fd);
    return kept;
}

/* Becomes the file's writer, unless it has one. A new record comes after its journal, so that it
 * never lacks one. An old one changes first, while its journal still vouches for the closed file.
 */
static int follow(struct ft_file *file, enum ft_fault fault, struct ft_error *error)
{
    char previous[PATH_MAX];
    struct ft_record stored;
    bool is_resumed;

    file->record_fd = ft_record_open(file->stem, O_RDWR, &stored, error);
    file->guest = file->record_fd >= 0 && !ft_record_claim(file->record_fd);
    if (file->guest) {
        ft_io_close(&file->record_fd);
        return 0;
    }
    if (file->record_fd >= 0 && !fault && ft_record_previous(previous, file->stem, error) == 0)
        ft_sys_unlink(previous); /* the program has gone on with the file as it is */
    file->inherited |= file->record_fd >= 0 && ft_record_marked(file->stem);
    is_resumed = file->record_fd >= 0 && !fault && resume(file, &stored);
    if (!is_resumed && !fault && !has_header(file))
        fault = FT_FAULT_UNCOMMITTED;
    if (!is_resumed && fault != FT_FAULT_SHARDS)
        ft_kernel_random(&file->record.identity, sizeof file->record.identity);
    if (file->record_fd >= 0 && ft_record_write(file->record_fd, &file->record) < 0)
        return ft_error_set(error, errno, "cannot write %s.record", file->stem);
    if (!is_resumed && ft_journal_begin(&file->journal, file->stem, file->fd, options_for(file),
                                        file->record.identity, fault, error) < 0)
        return -1;
    if (file->record_fd < 0 || strcmp(stored.path, file->record.path) != 0)
        ft_events_note(FT_LOGGED_PROTECTED, file->record.path);
    if (file->record_fd < 0 &&
        (file->record_fd = ft_record_create(file->stem, &file->record, error)) < 0)
        return -1;
    ft_record_claim(file->record_fd);
    ft_rank.slot->file_events++;
    if (ft_fault_cure(fault) != FT_CURE_COMMIT && fault != FT_FAULT_SHARDS)
        ft_file_stop_following(file);
    else if (!lift_descriptors(file))
        ft_file_spare_descriptors(file);
    return 0;
}

static void release(struct ft_file *file)
{
    if (!file->stem)
        ft_stretch_cancel(&file->act);
    ft_files_remove(file);
    while (file->backlog.first)
        ft_backlog_remove_first(&file->backlog);
    ft_file_stop_following(file);
    free(file->opened_as);
    free(file->stem);
    free(file);
}

static struct ft_file *create(int fd, const struct stat *status, struct ft_opener opener)
{
    static char boot[FT_BOOT_SIZE];
    struct ft_file *file = malloc(sizeof *file);

    if (!file)
        return NULL;
    *file = (struct ft_file){
        .fd = fd,
        .openings = 1,
        .record_fd = -1,
        .device = status->st_dev,
        .library = opener.library,
        .library_keeps_failed_writes = opener.library_keeps_failed_writes,
        .format = ft_format_of_kind(opener.kind),
        .checked = ft_now(),
        .exception = ft_frames_exception_in_hand(),
        .state = opener.state,
        .record = {.identity = opener.identity,
                   .inode = status->st_ino,
                   .flags = opener.flags,
                   .kind = opener.kind,
                   .rank = ft_rank.number,
                   .library_version = opener.library_version,
                   .mode = status->st_mode & 0777},
    };
    if (!*boot)
        ft_host_boot(boot);
    memcpy(file->record.boot, boot, sizeof boot);
    memcpy(file->record.host, ft_rank.host, sizeof ft_rank.host);
    ft_files_add(file);
    return file;
}

static int protect(struct ft_file *file, const char *path, struct ft_place place,
                   const struct stat *status, enum ft_fault fault, struct ft_error *error)
{
    char stem[PATH_MAX];

    if (strlen(path) >= sizeof file->record.path)
        return ft_error_set(error, 0, "its path is over %zu bytes", sizeof file->record.path - 1);
    ft_track_describe(&file->record, path, place);
    file->state = ft_states_admit(stem, file->state, place, status, error);
    if (!file->state)
        return -1;
    file->stem = strdup(stem);
    ft_acts_note_opening(file, status);
    if (file->stem && follow(file, fault, error) == 0)
        return 0;
    ft_stretch_cancel(&file->act);
    ft_states_remove(stem); /* an older record would now describe the file wrongly */
    ft_events_note(FT_LOGGED_DROPPED, path);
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

struct ft_file *ft_track_open(int fd, struct ft_opener opener)
{
    char path[PATH_MAX];
    struct ft_error error;
    struct ft_place place;
    struct ft_file *file;
    struct stat status;

    if (ft_sys_fstat(fd, &status) < 0 || !S_ISREG(status.st_mode) || !status.st_nlink)
        return NULL;
    FT_EACH_FILE (known)
        if (known->device == status.st_dev && known->record.inode == status.st_ino) {
            known->openings++;
            return known;
        }
    if (!ft_path_behind_descriptor(path, fd))
        return NULL;
    place = ft_states_place(path);
    file = place.excluded ? NULL : create(fd, &status, opener);
    if (!file)
        return NULL;
    if (protect(file, path, place, &status, opener.fault, &error) == 0)
        return file;
    own_up(path, error.text);
    release(file);
    return NULL;
}

static bool has_lost_its_journal(const struct ft_file *file)
{
    return file->journal.current && !file->mpi_handle && !ft_journal_is_stored(&file->journal);
}

static void renew(struct ft_file *file)
{
    enum ft_fault fault = file->journal.current->header.fault;
    bool is_at_commit = !fault && !file->journal.written && !file->inherited;
    struct ft_error error;
    struct stat status;

    if (ft_sys_fstat(file->fd, &status) < 0 || !status.st_nlink) {
        ft_track_drop(file);
        return;
    }
    if (!is_at_commit && ft_fault_cure(fault) == FT_CURE_COMMIT)
        fault = FT_FAULT_DELETED;
    if (file->previous_bytes)
        ft_file_drop_previous(file, true);
    ft_file_stop_following(file);
    if (ft_io_make_private(file->state->path, &error) < 0 || follow(file, fault, &error) < 0)
        ft_file_warn(file, error.text);
    else if (!file->guest) /* its new record has been logged, and the old one is gone */
        ft_events_note(FT_LOGGED_DROPPED, file->record.path);
    file->journal.written = !is_at_commit;
    file->checked = 0; /* a periodic flush is due */
}

void ft_track_renew(void)
{
    FT_EACH_FILE (file)
        if (has_lost_its_journal(file))
            renew(file);
}

static void commit_closed(struct ft_file *file)
{
    struct ft_journal *journal = &file->journal;
    struct ft_error error;

    if (has_lost_its_journal(file))
        renew(file);
    if (!file->stem)
        return;
    if (!journal->current &&
        ft_journal_resume(journal, file->stem, file->fd, options_for(file), &error) < 0)
        return;
    if (journal->current->header.fault && !(file->record.flags & FT_RECORD_MAYBE_PART) &&
        (!journal->written || (file->record.flags & FT_RECORD_UNCONFIRMED)) && !has_header(file)) {
        ft_track_drop(file);
        return;
    }
    /* What a library closes without a header is raw data, such as a dataset's external storage. */
    if (journal->written && file->library && !(file->record.flags & FT_RECORD_MAYBE_PART))
        ft_file_set_kind(file, has_header(file) ? file->format->kind : FT_KIND_BYTES);
    ft_commit_file(file, FT_AUTHOR_PROGRAM, FT_COMMIT_CLOSED);
    /* An exit or an exception closes what is open, however much of it has been written. */
    if (!ft_rank.is_exiting && !journal->current->header.fault &&
        !(file->previous_bytes && ft_exception_unwinds(file->exception)))
        ft_file_drop_previous(file, false);
}

void ft_track_closing(struct ft_file *file)
{
    if (file->openings == 1 && file->stem && !file->guest && !file->sealed)
        commit_closed(file);
}

void ft_track_closed(struct ft_file *file, bool failed)
{
    if (failed)
        ft_file_fault(file, FT_FAULT_WRITE_FAILED);
    if (--file->openings == 0)
        release(file);
}

void ft_track_drop(struct ft_file *file)
{
    ft_file_stop_following(file);
    if (file->stem) {
        ft_states_remove(file->stem);
        ft_events_note(FT_LOGGED_DROPPED, file->record.path);
    }
    free(file->stem);
    file->stem = NULL;
    file->guest = false;
    file->previous_bytes = 0;
    ft_rank.slot->file_events++;
}

void ft_track_save(struct ft_file *file, struct ft_range range)
{
    struct ft_error error;

    FT_INVARIANT("protocol 4", !file->sealed);
    /* Mostly HDF5's own lock keeps a guest from writing until the other writer has gone. */
    if (file->guest && !file->last_write &&
        (follow(file, FT_FAULT_NONE, &error) < 0 || file->guest))
        ft_record_mark(file->stem, FT_FAULT_SHARED);
    ft_acts_note_change(file, false);
    *(ft_thread_duty.is_flushing ? &ft_rank.slot->own_writes : &ft_rank.slot->writes) += 1;
    file->last_write = ft_files_writes();
    file->last_writer = pthread_self();
    if (file->journal.current && ft_journal_save(&file->journal, range, &error) < 0)
        ft_file_warn(file, error.text);
    ft_file_settle(file);
}

void ft_track_seal(void)
{
    FT_EACH_FILE (file)
        if (file->journal.current) {
            file->sealed = true;
            ft_file_stop_following(file);
            ft_sys_flock(file->fd, LOCK_UN);
        }
}
