/* What journal_segments.c, journal_save.c and journal_commit.c share. */
#pragma once

#include "common/base.h"
#include "store/journal.h"

#define HEADER_SIZE sizeof(struct ft_segment_header)
#define SPACE_STEP (4 * FT_MEBIBYTE)
#define EACH_SEGMENT(segment, journal)                                                             \
    for (struct ft_journal_segment *segment = (journal)->segments;                                 \
         segment < (journal)->segments + FT_SEGMENTS; segment++)

/* Undoes ft_journal_rest. Where it cannot, writes fail as to a broken disk. */
void ft_journal_wake(struct ft_journal *journal);

/* Has HEADER say that the owner is WRITING now, or has just done so. */
void ft_journal_stamp(const struct ft_journal *journal, struct ft_segment_header *header,
                      bool writing);

int ft_journal_write_header(struct ft_journal_segment *segment);
int ft_journal_write_failure(const struct ft_journal *journal, struct ft_error *error);

/* Gives back the space after LENGTH. Returns whether it could. */
bool ft_journal_cut(struct ft_journal_segment *segment, uint64_t length);

/* Makes SEGMENT, which is not in use, the current one. */
int ft_journal_create_segment(struct ft_journal *journal, struct ft_journal_segment *segment,
                              struct ft_segment_header header, struct ft_error *error);

/* Give up one commit, or all but the last. The second returns whether there was any. */
void ft_journal_retire(struct ft_journal *journal, struct ft_journal_segment *segment);
bool ft_journal_retire_older(struct ft_journal *journal);
