/* What to do with a file, given the evidence and the occasion. Nothing here touches a disk. */
#pragma once

#include "tools/rescue/evidence.h"
#include "tools/rescue/occasion.h"

enum ft_step {
    FT_STEP_NONE,          /* there is nothing to do or to say */
    FT_STEP_REFUSE,        /* the verdict's doubt says why it cannot be saved now */
    FT_STEP_LIST_AS_EMPTY, /* there are no bytes to save */
    FT_STEP_COPY,
    FT_STEP_MEND_IN_PLACE,
};

enum ft_step ft_plan_step(const struct ft_evidence *evidence, const struct ft_permissions *may);

/* Whether a live job's commit may go into its file's mirror. */
bool ft_plan_mirrors(const struct ft_evidence *evidence);

/* Endings for the name of a copy that has been verified. */
struct ft_endings {
    const char *always;   /* or empty */
    const char *if_taken; /* to use rather than displace a file; or NULL */
};

struct ft_endings ft_plan_endings(const struct ft_evidence *evidence,
                                  const struct ft_permissions *may);

/* Whether the bytes as found are worth a try once the verifier has rejected every commit. */
bool ft_plan_tries_as_found(const struct ft_evidence *evidence, const struct ft_permissions *may);
