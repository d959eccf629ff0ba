/* How a cause is told. A round goes by what happened last, and its report by what came first. */
#pragma once

#include "tools/report/run.h"

void ft_telling_note_exception(const struct ft_exception *exception);

/* CAUSE with the exception behind it, and with the EVIDENCE of its rank, which may be NULL. */
struct ft_cause ft_telling_of(struct ft_cause cause, const struct ft_cause *evidence);

/* Logs its headline, unless that has been done. Returns the headline before, or NULL. */
const char *ft_telling_announce(const struct ft_cause *cause);
