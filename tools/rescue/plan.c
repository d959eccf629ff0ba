#include "tools/rescue/plan.h"

#include "tools/rescue/judge.h"

enum ft_step ft_plan_step(const struct ft_evidence *evidence, const struct ft_permissions *may)
{
    bool has_commit = ft_judge(evidence).version == FT_VERSION_COMMIT;

    if (evidence->is_saved_already || evidence->is_of_other_format)
        return FT_STEP_NONE;
    if (!has_commit && evidence->is_mirror) /* its first update was cut off */
        return FT_STEP_NONE;
    if (!has_commit && may->takes_only_commits)
        return FT_STEP_REFUSE;
    if (evidence->is_empty)
        return FT_STEP_LIST_AS_EMPTY;
    return evidence->is_in_place && may->changes_sources ? FT_STEP_MEND_IN_PLACE : FT_STEP_COPY;
}

/* A mirror is not verified until it is used, so it takes no last flush. It has the version before
 * already. */
bool ft_plan_mirrors(const struct ft_evidence *evidence)
{
    bool is_programs_state = evidence->moment == FT_AT_FLUSH || evidence->moment == FT_AT_CLOSE;

    return ft_judge(evidence).is_exact && is_programs_state && !evidence->is_version_before;
}

struct ft_endings ft_plan_endings(const struct ft_evidence *evidence,
                                  const struct ft_permissions *may)
{
    struct ft_verdict verdict = ft_judge(evidence);
    struct ft_endings endings = {.always = ""};

    if (verdict.state == FT_FILE_DAMAGED)
        endings.always = ".damaged";
    else if (verdict.doubt && evidence->has_better_copy)
        endings.always = ".unverified";
    else if (verdict.doubt)
        endings.if_taken = ".unverified";
    if (may->is_provisional)
        endings.if_taken = ".saved";
    return endings;
}

/* Something unseen may have written the file, and left it whole. */
bool ft_plan_tries_as_found(const struct ft_evidence *evidence, const struct ft_permissions *may)
{
    bool is_copy_of_whole_file =
        !evidence->is_in_place && !evidence->is_mirror && !evidence->may_be_part;

    return evidence->finding == FT_FOUND_DAMAGED && is_copy_of_whole_file &&
           !may->takes_only_commits;
}
