/* Having the verifier check what is saved, and what follows if it objects. */
#include <errno.h>
#include <string.h>

#include "common/deadlines.h"
#include "common/shared_disk.h"
#include "common/sys.h"
#include "tools/rescue/attempt.h"

/* One hang costs the whole deadline. Later ones cost a small part of it, and only a few are borne.
 */
enum { MOST_HANGS = 4, LATER_SHARE = 20 };

int ft_attempt_sync_and_verify(struct ft_attempt *attempt, int fd, const char *path)
{
    struct ft_verifier *verifier = ft_lane_verifier(attempt->lane, attempt->rescue);
    int hangs = attempt->rescue->verifier.hangs;
    int64_t patience = FT_WAIT_VERIFIER(attempt->rescue->timeout) / (hangs ? LATER_SHARE : 1);
    bool asks = attempt->stem && !attempt->entry.raw && hangs < MOST_HANGS;
    int failure;

    ft_lane_leave(attempt->lane);

    if (fd == attempt->fd && (attempt->record.flags & FT_RECORD_SPANS))
        ft_shared_disk_forget(fd);
    if (asks)
        ft_verifier_ask(verifier, path, FT_VERIFY_WALK, attempt->record.hdf5_version);
    failure = ft_sys_fsync(fd) < 0 ? errno : 0;
    if (asks) {
        attempt->answer = ft_verifier_answer(verifier, patience);
        attempt->entry.references = verifier->references;
        attempt->entry.storage = verifier->storage;
    } else if (attempt->stem) {
        attempt->answer = (struct ft_answer){.finding = FT_FOUND_UNKNOWN};
        snprintf(attempt->answer.reason, sizeof attempt->answer.reason, "%s",
                 attempt->entry.raw ? "it is raw external storage" : "HDF5 hung on other files");
    }
    ft_lane_return(attempt->lane);
    return failure ? ft_error_set(&attempt->error, failure, "cannot write %s", path) : 0;
}

static bool open_older(struct ft_attempt *attempt, struct ft_view *older)
{
    struct ft_error ignored;

    if (ft_view_open(older, attempt->stem, attempt->fd, attempt->view.header.commit.number,
                     &ignored) < 0)
        return false;
    if (!older->header.fault && older->header.epoch == attempt->view.header.epoch)
        return true;
    ft_view_close(older);
    return false;
}

/* A last flush is made by a process that has just failed, so it counts only once it is verified. */
bool ft_attempt_flush_is_unproved(const struct ft_attempt *attempt)
{
    uint32_t flags = attempt->view.header.commit.flags;
    bool is_new_flush = (flags & FT_COMMIT_FINAL) && !(flags & FT_COMMIT_UNCHANGED);

    return is_new_flush && !attempt->doubt && !attempt->entry.raw &&
           attempt->answer.finding == FT_FOUND_UNKNOWN && !attempt->answer.gap;
}

static bool may_be_better_as_found(struct ft_attempt *attempt)
{
    bool is_copied =
        !(attempt->record.flags & (FT_RECORD_IN_PLACE | FT_RECORD_MIRROR | FT_RECORD_MAYBE_PART));

    return is_copied && attempt->rescue->occasion != FT_ON_REQUEST &&
           ft_view_differs(&attempt->view);
}

bool ft_attempt_step_back(struct ft_attempt *attempt)
{
    bool is_unproved = ft_attempt_flush_is_unproved(attempt);
    const char *reason = attempt->answer.reason;
    struct ft_error ignored;
    struct ft_view next;

    if (!is_unproved && (attempt->answer.finding != FT_FOUND_DAMAGED || attempt->doubt))
        return false;
    if (open_older(attempt, &next)) {
        ft_attempt_note(attempt, ft_format(is_unproved ? "its last flush could not be verified: %s"
                                                       : "a later commit failed verification: %s",
                                           reason));
    } else if (is_unproved) {
        attempt->doubt = ft_format("its last flush could not be verified: %s", reason);
        return false;
    } else if (may_be_better_as_found(attempt) &&
               ft_view_open_as_found(&next, attempt->fd, &ignored) == 0) {
        attempt->doubt = "its last commit failed verification, so it was copied as it was found";
    } else {
        return false;
    }
    ft_view_close(&attempt->view);
    attempt->view = next;
    return true;
}
