#include "tools/guardian/core/guardian.h"

#include <errno.h>
#include <sys/eventfd.h>

#include "common/log.h"
#include "tools/report/report.h"
#include "tools/rescue/references.h"

struct ft_guardian ft_guardian = {.wakeup = -1};

void ft_guardian_wake(void)
{
    eventfd_write(ft_guardian.wakeup, 1);
}

void ft_guardian_thread(void *(*routine)(void *), void *argument)
{
    pthread_attr_t attributes;
    pthread_t thread;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setstacksize(&attributes, FT_MEBIBYTE);
    if (pthread_create(&thread, &attributes, routine, argument) != 0) {
        ft_log_info("warning: the guardian on %s cannot start a thread", ft_guardian.host);
        _exit(1);
    }
    pthread_attr_destroy(&attributes);
}

/* If all its hosts lose the hub, one of them tells the cause. */
static bool must_post(const struct ft_run *news)
{
    return ft_guardian_is_large() && ft_guardian.job.founder != 0 &&
           !(news->cause && ft_report_claim(ft_guardian.folder, "cause", ft_guardian.host));
}

bool ft_guardian_report(const struct ft_run *news, const struct ft_cause **stored)
{
    struct ft_error error;
    struct ft_run run;

    if (must_post(news) &&
        ft_report_post(ft_guardian.folder, ft_guardian.host, news, &error) == 0) {
        if (stored)
            *stored = ft_cause_presumed();
        return true;
    }
    /* Room was set aside for this. */
    while (ft_report_merge(&run, ft_guardian.folder, &ft_guardian.base, news, &error) < 0)
        if ((error.code != ENOSPC && error.code != EDQUOT) ||
            unlink(ft_format("%s/" FT_RESERVE, ft_guardian.folder)) < 0) {
            ft_log_info("warning: the report is out of date: %s", error.text);
            return false;
        }
    if (news->files.count || news->companions.count)
        ft_references_settle(&run, ft_guardian.folder);
    if (stored)
        *stored = run.cause;
    ft_run_free(&run);
    return true;
}

void ft_guardian_warn_in_report(const char *warning)
{
    ft_guardian_report(&(struct ft_run){.warnings = {&warning, 1}}, NULL);
}
