/* Saving a file by copy: a temporary name, the verifier and fsync together, and then its own name.
 */
#include <errno.h>
#include <string.h>

#include "common/io.h"
#include "common/log.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/mirror.h"
#include "store/publish.h"
#include "tools/rescue/attempt.h"
#include "tools/rescue/records.h"
#include "tools/support/whole.h"

/* A mirror is removed as soon as it has its name. */
static int take_name(struct ft_attempt *attempt, const char *temporary, const char *name,
                     bool is_mirror)
{
    const struct ft_entry *earlier = &attempt->earlier;
    bool provisional = attempt->rescue->occasion == FT_ON_SUSPICION;
    bool damaged = attempt->answer.finding == FT_FOUND_DAMAGED &&
                   !(attempt->record.flags & FT_RECORD_MAYBE_PART);
    bool sound = !attempt->doubt && !damaged;
    /* An earlier copy of ours gives way to a newer one that is no worse. */
    bool supersede = ft_attempt_copy_stands(earlier) && (sound || !ft_entry_is_sound(earlier));
    const char *suffix = damaged ? ".damaged" : !sound && attempt->has_better ? ".unverified" : "";
    char full_name[PATH_MAX];
    struct ft_publication publication = {
        .name = full_name,
        .syncs_later = attempt->lane && !is_mirror,
        .yields_to_newer = attempt->rescue->occasion != FT_ON_REQUEST,
        .source = &attempt->fd,
        .if_taken = provisional          ? ".saved"
                    : !sound && !*suffix ? ".unverified"
                                         : NULL,
        .supersedes = supersede ? strtoull(earlier->fingerprint, NULL, 16) : 0,
    };

    int result;

    ft_lane_leave(attempt->lane);
    result = ft_path_extend(full_name, name, suffix, 0, &attempt->error) < 0
                 ? -1
                 : ft_publish(temporary, &publication, &attempt->error);
    ft_lane_return(attempt->lane);
    if (result < 0)
        return -1;
    ft_lane_sync_later(attempt->lane, name);
    if (supersede && strcmp(earlier->destination, publication.destination) != 0 &&
        ft_attempt_copy_stands(earlier))
        unlink(earlier->destination);
    ft_attempt_describe(attempt, publication.destination);
    attempt->entry.displaced = supersede && !publication.displaced[0]
                                   ? earlier->displaced
                                   : ft_text(publication.displaced);
    attempt->entry.provisional = provisional;
    if (strcmp(publication.destination, full_name) != 0 && sound && !provisional)
        ft_attempt_note(
            attempt, ft_format("%s is a newer result, or not this user's file, and keeps its name",
                               full_name));
    return 0;
}

/* A copy has the time of the job's last write, by which a newer result is told from it. */
static void give_time(const struct ft_attempt *attempt, int fd)
{
    struct stat status;

    if (ft_sys_fstat(attempt->fd, &status) < 0)
        return;
    if (attempt->record.flags & FT_RECORD_MIRROR)
        status.st_mtim = ft_timespec(attempt->view.header.commit.time);
    futimens(fd, (struct timespec[]){{.tv_nsec = UTIME_OMIT}, status.st_mtim});
}

/* The attempt is then made again, of the file as it is found. */
static int check_source(struct ft_attempt *attempt)
{
    if (attempt->stem && !attempt->doubt && ft_attempt_was_changed_by_others(attempt))
        return ft_error_set(&attempt->error, ESTALE,
                            "something else changed it while it was copied");
    return 0;
}

static int finish_mirror(struct ft_attempt *attempt, struct ft_mirror *mirror, const char *name)
{
    ft_verifier_start(ft_lane_verifier(attempt->lane, attempt->rescue));
    if (ft_mirror_stage(mirror, &attempt->view, attempt->stem, &attempt->error) < 0 ||
        ft_attempt_sync_and_verify(attempt, mirror->data_fd, mirror->data_path) < 0 ||
        check_source(attempt) < 0)
        return -1;
    if (attempt->answer.finding == FT_FOUND_DAMAGED || ft_attempt_flush_is_unproved(attempt))
        return ft_error_set(&attempt->error, 0, "%s", attempt->answer.reason);
    fchmod(mirror->data_fd, attempt->record.mode | S_IRUSR | S_IWUSR);
    if (ft_mirror_commit(mirror, &attempt->error) < 0)
        return -1;
    give_time(attempt, mirror->data_fd);
    return take_name(attempt, mirror->data_path, name, true);
}

static bool publish_mirror(struct ft_attempt *attempt, const char *name)
{
    enum ft_occasion occasion = attempt->rescue->occasion;
    struct ft_record record;
    struct ft_mirror mirror;
    char stem[PATH_MAX];
    int result;

    if (attempt->doubt || attempt->view.weave || attempt->view.is_previous ||
        (attempt->record.flags & FT_RECORD_MIRROR) || occasion == FT_ON_SUSPICION ||
        occasion == FT_ON_REQUEST ||
        ft_records_mirror_stem(stem, attempt->rescue->folder, &attempt->record, &attempt->error) <
            0 ||
        ft_record_load(stem, &record, &attempt->error) < 0 ||
        ft_mirror_open(&mirror, stem, &attempt->record, &attempt->error) < 0)
        return false;
    result = finish_mirror(attempt, &mirror, name);
    ft_mirror_close(&mirror);
    if (result == 0)
        ft_record_remove(stem);
    else
        ft_log_debug("copying all of %s: %s", attempt->record.path, attempt->error.text);
    return result == 0;
}

static int copy_to(struct ft_attempt *attempt, const char *temporary, char digest[FT_DIGEST_SIZE])
{
    mode_t mode = attempt->record.mode | S_IRUSR | S_IWUSR;
    int result;
    int fd;

    if (attempt->stem)
        ft_verifier_start(ft_lane_verifier(attempt->lane, attempt->rescue));
    ft_lane_leave(attempt->lane);
    fd = ft_sys_open(temporary, O_RDWR | O_CREAT | O_EXCL, mode);
    if (fd < 0 && errno == EEXIST &&
        unlink(temporary) == 0) /* left by an attempt that was cut off */
        fd = ft_sys_open(temporary, O_RDWR | O_CREAT | O_EXCL, mode);
    result = fd < 0 ? ft_error_set(&attempt->error, errno, "cannot create %s", temporary)
                    : ft_copy_whole(&attempt->view, fd, temporary, digest, &attempt->error);
    ft_lane_return(attempt->lane);
    if (fd < 0)
        return -1;
    if (result == 0)
        result = check_source(attempt);
    give_time(attempt, fd);
    if (result == 0)
        result = ft_attempt_sync_and_verify(attempt, fd, temporary);
    if (ft_sys_close(fd) < 0 && result == 0)
        result = ft_error_set(&attempt->error, errno, "cannot write %s", temporary);
    return result;
}

/* Publishes TEMPORARY, the last flush of FLUSH, beside the commit that ATTEMPT has gone back to. */
static int set_flush_aside(struct ft_attempt *attempt, struct ft_attempt *flush,
                           const char *temporary, const char *name)
{
    flush->view.weave = NULL; /* it has been closed */
    flush->doubt = ft_format("its last flush could not be verified: %s", flush->answer.reason);
    flush->has_better = true;
    if (attempt->earlier.as_found)
        flush->earlier = *attempt->earlier.as_found;
    else
        ft_json_blank(&ft_entry_schema, &flush->earlier);
    if (take_name(flush, temporary, name, false) < 0) {
        attempt->error = flush->error;
        return -1;
    }
    attempt->entry.as_found = ft_keep(&flush->entry, sizeof flush->entry);
    return 0;
}

/* Leaves the newest version that can be trusted in TEMPORARY. */
static int stage(struct ft_attempt *attempt, const char *temporary, const char *name)
{
    for (;;) {
        char digest[FT_DIGEST_SIZE];
        struct ft_attempt rejected;

        if (copy_to(attempt, temporary, digest) < 0)
            return -1;
        attempt->entry.xxh128 = ft_text(digest);
        rejected = *attempt;
        if (!ft_attempt_step_back(attempt))
            return 0;
        if (ft_attempt_flush_is_unproved(&rejected) &&
            set_flush_aside(attempt, &rejected, temporary, name) < 0)
            return -1;
    }
}

int ft_attempt_copy(struct ft_attempt *attempt)
{
    const char *run = ft_path_base(attempt->rescue->folder);
    char directory[PATH_MAX];
    char temporary[PATH_MAX];
    char name[PATH_MAX];
    int result;

    if (ft_attempt_choose_name(attempt, name) < 0 ||
        ft_io_make_parents(name, true, &attempt->error) < 0)
        return -1;
    if (attempt->writers.only_locks_remain && (attempt->record.flags & FT_RECORD_IN_PLACE) &&
        ft_path_extend(name, attempt->record.path, ".rescued", 0, &attempt->error) < 0)
        return -1;
    if (strcmp(name, attempt->record.path) == 0)
        return ft_error_set(&attempt->error, 0, "the copy would take the place of the file itself");
    if (publish_mirror(attempt, name))
        return 0;
    ft_path_parent(directory, name);
    if (ft_path_format(temporary, &attempt->error, "%s/.ftshim-%s-%lx-%d.partial", directory, run,
                       attempt->record.identity,
                       attempt->rescue->occasion == FT_ON_REQUEST ? getpid() : 0) < 0)
        return -1;
    result = stage(attempt, temporary, name);
    if (result == 0)
        result = take_name(attempt, temporary, name, false);
    if (result < 0) {
        unlink(temporary);
        attempt->entry.xxh128 = ft_text("");
    }
    return result;
}
