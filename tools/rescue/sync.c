/* Bringing the mirror of a live job's file up to date. */
#include <errno.h>

#include "common/io.h"
#include "common/log.h"
#include "store/mirror.h"
#include "tools/rescue/look.h"
#include "tools/rescue/plan.h"
#include "tools/rescue/records.h"
#include "tools/rescue/writers.h"

static int update_mirror(struct ft_attempt *attempt)
{
    const struct ft_rescue *rescue = attempt->rescue;
    struct ft_error *error = &attempt->error;
    struct ft_mirror mirror;
    char stem[PATH_MAX];
    int result;

    if (access(rescue->target, W_OK) < 0)
        return ft_error_set(error, errno, "cannot use %s", rescue->target);
    if (ft_records_mirror_stem(stem, rescue->folder, &attempt->record, error) < 0 ||
        ft_io_make_parents(stem, true, error) < 0)
        return -1;
    if (ft_mirror_open(&mirror, stem, &attempt->record, error) < 0) {
        if (!error->code) /* it is no good as a mirror, so the next try starts again */
            ft_record_remove(stem);
        return -1;
    }
    result = ft_mirror_stage(&mirror, &attempt->view, attempt->stem, error);
    if (result == 0)
        result = ft_mirror_commit(&mirror, error);
    if (result == 0 && mirror.changed)
        ft_log_debug("mirrored commit %lu of %s", attempt->view.header.commit.number,
                     attempt->record.path);
    ft_mirror_close(&mirror);
    return result;
}

int ft_rescue_sync(struct ft_rescue *rescue, const char *stem, const struct ft_record *record,
                   struct ft_error *error)
{
    struct ft_attempt attempt = ft_attempt_new(rescue, stem, record);
    int result = 0;

    if (ft_look_open(&attempt) == 0) {
        ft_writers_await(&attempt);
        ft_look_at_commit(&attempt, FT_VIEW_LATEST);
        attempt.view.is_cancelled = rescue->is_cancelled;
    }
    if (ft_plan_mirrors(&attempt.evidence)) {
        if (update_mirror(&attempt) == 0) {
            result = 1;
        } else if (attempt.error.code != ESTALE) { /* that is only a newer commit */
            *error = attempt.error;
            result = -1;
        }
    }
    if (access(ft_format("%s.record", stem), F_OK) < 0) /* the file has gone meanwhile */
        unlink(ft_format("%s.changes", stem));
    ft_look_close(&attempt);
    return result;
}
