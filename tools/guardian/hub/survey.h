/* Asking every host where its ranks are, and what they wait for. */
#pragma once

#include "tools/guardian/net/message.h"

enum ft_survey_purpose {
    FT_SURVEY_FOR_ROUND = 1,
    FT_SURVEY_FOR_WARNING = 2, /* it is logged, and goes in the report */
    FT_SURVEY_FOR_USER = 4,    /* it goes in the run's folder, as the answer */
};

/* Starts one, unless one is running. */
void ft_survey_start(enum ft_survey_purpose purpose);
void ft_survey_answer(const struct ft_message *message);
void ft_survey_tick(void);
bool ft_survey_is_running(void);

/* What the one for the round has found. It is kept. */
struct ft_texts ft_survey_waiting(void);
