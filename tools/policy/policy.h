/* Recovery policies. Detection produces an event, and the policies that FTSHIM_POLICY lists respond
 * in order. docs/policies.md shows how to add one. */
#pragma once

#include "tools/rescue/rescue.h"

struct ft_event {
    enum ft_occasion occasion;
    const struct ft_settings *settings;
    const char *folder;       /* the run's */
    struct ft_rescue *rescue; /* for on_host */
    struct ft_run *news;      /* for on_job: what to add to the report */
};

/* Either may be NULL. Work that takes long must raise ft_progress, or the failing rank gives up. */
struct ft_policy {
    /* On every host, for every event, before the report is written. */
    void (*on_host)(struct ft_event *event);
    /* Once for a failed job, after the report is written and before the failing rank is let go. */
    void (*on_job)(struct ft_event *event);
};

#define POLICY(symbol, name) extern const struct ft_policy ft_policy_##symbol;
#include "common/policies.def"
#undef POLICY

void ft_policies_on_host(struct ft_event *event);
void ft_policies_on_job(struct ft_event *event);

/* Saves every file of the rescue's host. */
void ft_policy_save_files(struct ft_rescue *rescue);
