/* NAME.previous: the last closed version of a file that was being written anew. */
#include <errno.h>
#include <fcntl.h>

#include "common/deadlines.h"
#include "common/io.h"
#include "common/path.h"
#include "common/sys.h"
#include "store/publish.h"
#include "tools/rescue/attempt.h"
#include "tools/rescue/plain.h"

static int publish(struct ft_attempt *attempt, int fd, struct ft_error *error)
{
    struct ft_verifier *verifier = &attempt->rescue->verifier; /* no other lane runs meanwhile */
    char own[PATH_MAX];
    char name[PATH_MAX];
    struct ft_publication publication = {.name = name};
    struct ft_answer answer;
    struct ft_plain copy;
    struct ft_view view;
    struct stat status;

    snprintf(own, sizeof own, "%s", attempt->record.path);
    if (!(attempt->record.flags & FT_RECORD_IN_PLACE) && ft_attempt_choose_name(attempt, own) < 0)
        return ft_error_set(error, 0, "%s", attempt->error.text);
    ft_verifier_start(verifier);
    ft_sys_fstat(fd, &status);
    status.st_mode = attempt->record.mode;
    if (ft_path_extend(name, own, ".previous", 0, error) < 0 ||
        ft_view_open_as_found(&view, fd, error) < 0 ||
        ft_plain_stage(&copy, &view, &status, name, error) < 0)
        return -1;
    ft_verifier_ask(verifier, copy.temporary, FT_VERIFY_WALK, attempt->record.hdf5_version);
    answer = ft_verifier_answer(verifier, FT_WAIT_VERIFIER(attempt->rescue->timeout) /
                                              (verifier->hangs ? 20 : 1));
    if (answer.finding == FT_FOUND_DAMAGED) {
        ft_attempt_note(attempt,
                        ft_format("the version before it was not kept: %s", answer.reason));
    } else if (ft_publish(copy.temporary, &publication, error) < 0) {
        ft_sys_unlink(copy.temporary);
        return -1;
    }
    ft_sys_unlink(copy.temporary);
    attempt->entry.previous = ft_text_as_utf8(publication.destination);
    return 0;
}

void ft_attempt_save_previous(struct ft_attempt *attempt)
{
    enum ft_occasion occasion = attempt->rescue->occasion;
    struct ft_entry *entry = &attempt->entry;
    struct ft_error error;
    char path[PATH_MAX];
    int fd;

    if ((occasion != FT_ON_FAILURE && occasion != FT_ON_DEATH) ||
        ft_record_previous(path, attempt->stem, &error) < 0 ||
        (fd = ft_io_open_own(path, O_RDONLY, &error)) < 0)
        return;
    entry->previous_basis = ft_format("%lx", ft_publish_fingerprint(path));
    if (entry->previous_basis == attempt->earlier.previous_basis) {
        entry->previous = attempt->earlier.previous;
    } else if (publish(attempt, fd, &error) < 0) {
        entry->previous_basis = "";
        ft_texts_add(
            &attempt->rescue->problems,
            ft_format("could not save the version before %s: %s", entry->source, error.text));
        attempt->rescue->unfinished = true;
    }
    ft_io_close(&fd);
}

/* With FTSHIM_COMMITS=program, the user has said that each flush is a whole checkpoint. */
void ft_attempt_choose_restart(struct ft_attempt *attempt)
{
    struct ft_entry *entry = &attempt->entry;
    bool is_whole = ft_entry_is_sound(entry) &&
                    (attempt->view.is_previous ||
                     (attempt->rescue->host->whole_commits && entry->state == FT_FILE_ROLLED_BACK));

    entry->restart_from = *entry->previous && is_whole ? entry->destination : entry->previous;
}
