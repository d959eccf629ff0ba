/* Asking every host where its ranks are and what they wait for, and acting on what that proves. The
 * hub asks whenever other ranks have come to stand still, and when somebody wants to know. */
#pragma once

#include "tools/deadlock/waiting.h"
#include "tools/guardian/net/message.h"

enum ft_inquiry_purpose {
    FT_INQUIRY_FOR_PROOF = 1,
    FT_INQUIRY_FOR_REPORT = 2,  /* of a failure, now or later */
    FT_INQUIRY_FOR_WARNING = 4, /* it is logged, and goes in the report */
    FT_INQUIRY_FOR_USER = 8,    /* it goes in the run's folder, as the answer */
};

/* What one has found that the hub must act on. Zeroed, it is nothing. */
struct ft_conclusion {
    const struct ft_cause *deadlock; /* the job is to be ended */
    const char *suspicion;           /* the files are to be saved */
};

/* Starts one, unless one is running. */
void ft_inquiry_start(enum ft_inquiry_purpose purpose);
void ft_inquiry_answer(const char *host, const struct ft_message *message);

/* STANDSTILL is a digest of the ranks that stand still, or 0 if none waits. */
struct ft_conclusion ft_inquiry_tick(uint64_t standstill);

bool ft_inquiry_is_running(void);

/* The job has been rescued, and may go on. The rank that is DEAD may be FT_NONE. */
void ft_inquiry_note_failure(int64_t dead);

/* What the last one has found, of those that had something to tell. */
struct ft_explanation ft_inquiry_explanation(void);
