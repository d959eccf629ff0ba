#include "tools/rescue/unclosed.h"

#include "common/io.h"
#include "common/sys.h"
#include "tools/rescue/history.h"

bool ft_unclosed_examine(const struct ft_attempt *attempt, struct ft_version_before *version)
{
    struct ft_error ignored;

    *version = (struct ft_version_before){.fd = -1};
    ft_json_blank(&ft_entry_schema, &version->of_then);
    if (ft_record_previous(version->path, attempt->stem, &ignored) < 0 ||
        (version->fd = ft_io_open_own(version->path, O_RDONLY, &ignored)) < 0)
        return false;
    /* Store format 2 exchanged the file for an empty one, which may have been cut off half way. */
    if (ft_sys_fstat(version->fd, &version->status) < 0 || !version->status.st_size ||
        ft_view_open_as_found(&version->view, version->fd, &ignored) < 0) {
        ft_io_close(&version->fd);
        return false;
    }
    if (ft_nanoseconds(version->status.st_mtim) < attempt->rescue->host->joined)
        version->was_left_open = ft_history_left_open(
            attempt->rescue, &attempt->record, &version->view, &version->status, &version->of_then);
    version->was_left_open |= version->view.corrections.unmark.length > 0;
    return true;
}

bool ft_unclosed_may_be_torn(const struct ft_attempt *attempt)
{
    struct ft_version_before version;
    bool is_kept = ft_unclosed_examine(attempt, &version);

    ft_io_close(&version.fd);
    return is_kept && version.was_left_open && !ft_entry_is_sound(&version.of_then);
}
