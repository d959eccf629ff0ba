/* Which generations belong to one checkpoint. Nothing in a program's calls says so, but these do:
 *
 *   - ranks write them between the same two collectives;
 *   - ranks write like names, each for the same time;
 *   - the pause between them is short beside the pause until either is written again, this time or
 *     as a rule.
 *
 * A set never has two generations of one series, so a checkpoint ends at its longest pause. */
#pragma once

#include "tools/restart/series.h"

/* Gives each of ALL, which are in order, the `leader` of its set. From that, `next_member` leads
 * through the set. */
void ft_sets_find(struct ft_generations all);

#define FT_EACH_MEMBER(member, generation)                                                         \
    for (struct ft_generation *member = (generation)->leader; member; member = member->next_member)
