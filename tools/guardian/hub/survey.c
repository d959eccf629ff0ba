#include "tools/guardian/hub/survey.h"

#include "common/deadlines.h"
#include "common/log.h"
#include "tools/guardian/core/guardian.h"
#include "tools/guardian/hub/peers.h"
#include "tools/guardian/hub/waiting.h"
#include "tools/report/report.h"

static struct {
    unsigned purposes;
    int64_t deadline, unanswered;
    struct ft_message found;
    struct ft_texts for_round;
} survey;

bool ft_survey_is_running(void)
{
    return survey.purposes;
}

struct ft_texts ft_survey_waiting(void)
{
    return survey.for_round;
}

void ft_survey_start(enum ft_survey_purpose purpose)
{
    if (!survey.purposes) {
        survey.deadline = ft_now() + 3 * FT_WAIT_SURVEY;
        survey.unanswered = 0;
        FT_EACH_PEER (peer) {
            survey.unanswered += !peer->silent;
        }
        ft_peers_broadcast(
            (struct ft_message){.type = FT_SAYS_SURVEY, .number = ++survey.found.number});
    }
    survey.purposes |= purpose;
}

void ft_survey_answer(const struct ft_message *message)
{
    if (!survey.purposes || message->number != survey.found.number)
        return;
    survey.unanswered--;
    FT_EXTEND(survey.found.results.whereabouts, message->results.whereabouts);
    FT_EXTEND(survey.found.waits, message->waits);
    FT_EXTEND(survey.found.counts, message->counts);
}

static struct ft_texts explain(int64_t least)
{
    struct ft_texts lines = ft_waiting_explain(&survey.found, ft_guardian.job.ranks, least);

    FT_KEEP_LIST(lines);
    return lines;
}

void ft_survey_tick(void)
{
    struct ft_run news = {0};
    struct ft_error ignored;

    if (!survey.purposes || (survey.unanswered > 0 && ft_now() < survey.deadline))
        return;
    if (survey.purposes & FT_SURVEY_FOR_ROUND)
        survey.for_round = explain(0);
    if (survey.purposes != FT_SURVEY_FOR_ROUND)
        news.waiting = explain(FT_SECOND);
    if ((survey.purposes & FT_SURVEY_FOR_WARNING) && news.waiting.count) {
        FT_EACH (line, news.waiting)
            ft_log_info("  %s", *line);
        ft_guardian_report(&news, NULL);
    }
    news.whereabouts = survey.found.results.whereabouts;
    if (survey.purposes & FT_SURVEY_FOR_USER)
        ft_json_save(&ft_run_schema, &news, ft_format("%s/" FT_ANSWER, ft_guardian.folder),
                     &ignored);
    ft_message_free(&survey.found);
    survey.purposes = 0;
}
