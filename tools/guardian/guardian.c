#include "tools/guardian/guardian.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/eventfd.h>

#include "store/log.h"
#include "tools/run/hosts.h"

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

json_t *ft_guardian_report(json_t *news)
{
    char reserve[PATH_MAX];
    struct ft_error error;
    json_t *report = ft_report_merge(ft_guardian.folder, ft_guardian.base, news, &error);

    /* Room was set aside for this. */
    if (!report && (error.code == ENOSPC || error.code == EDQUOT) &&
        snprintf(reserve, sizeof reserve, "%s/" FT_RESERVE, ft_guardian.folder) < PATH_MAX &&
        unlink(reserve) == 0)
        report = ft_report_merge(ft_guardian.folder, ft_guardian.base, news, &error);
    if (!report)
        ft_log_info("warning: the report is out of date: %s", error.text);
    json_decref(news);
    return report;
}
