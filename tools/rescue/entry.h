/* Writing what the report says of a file. Private to this folder. */
#pragma once

#include "tools/rescue/attempt.h"

/* Makes the entry, in which the file is lost so far, and finds that of any earlier rescue. */
void ft_entry_begin(struct ft_attempt *attempt);

/* Fills the entry in, for a view that has been saved at DESTINATION. */
void ft_entry_describe(struct ft_attempt *attempt, const char *destination);
void ft_entry_note(struct ft_attempt *attempt, const char *text);

/* Records that the source is now as the rescue leaves it. */
void ft_entry_remember_source(struct ft_attempt *attempt);

/* A text that names what the view would publish, by which a later rescue knows that it is done. */
const char *ft_entry_basis(const struct ft_attempt *attempt);

/* Whether an entry's copy is still at its destination, untouched. */
bool ft_entry_copy_stands(const struct ft_entry *entry);

/* The latest entry of a file: this rescue's, or else an earlier one's. NULL if it has none. */
const struct ft_entry *ft_entry_latest(const struct ft_rescue *rescue, const char *host,
                                       const char *source);
