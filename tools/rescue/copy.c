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
    return 0;
}

static int finish_mirror(struct ft_attempt *attempt, struct ft_mirror *mirror, const char *name)
{
    ft_verifier_start(ft_lane_verifier(attempt->lane, attempt->rescue));
    if (ft_mirror_stage(mirror, &attempt->view, attempt->stem, &attempt->error) < 0 ||
        ft_attempt_sync_and_verify(attempt, mirror->data_fd, mirror->data_path) < 0)
        return -1;
    if (attempt->answer.finding == FT_FOUND_DAMAGED)
        return ft_error_set(&attempt->error, 0, "%s", attempt->answer.reason);
    fchmod(mirror->data_fd, attempt->record.mode | S_IRUSR | S_IWUSR);
    if (ft_mirror_commit(mirror, &attempt->error) < 0)
        return -1;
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
        result = ft_attempt_sync_and_verify(attempt, fd, temporary);
    if (ft_sys_close(fd) < 0 && result == 0)
        result = ft_error_set(&attempt->error, errno, "cannot write %s", temporary);
    return result;
}

int ft_attempt_copy(struct ft_attempt *attempt)
{
    const char *run = ft_path_base(attempt->rescue->folder);
    char digest[FT_DIGEST_SIZE];
    char directory[PATH_MAX];
    char temporary[PATH_MAX];
    char name[PATH_MAX];
    int result;

    if (ft_attempt_choose_name(attempt, name) < 0 ||
        ft_io_make_parents(name, true, &attempt->error) < 0)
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
    do
        result = copy_to(attempt, temporary, digest);
    while (result == 0 && ft_attempt_step_back(attempt));
    if (result == 0)
        result = take_name(attempt, temporary, name, false);
    if (result < 0)
        unlink(temporary);
    else
        attempt->entry.xxh128 = ft_text(digest);
    return result;
}
