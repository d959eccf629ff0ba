/* The end of what the program writes to standard error, kept in the slot. The descriptor itself is
 * left alone. It is all safe in a signal handler, and leaves errno as it is. */
#pragma once

#include <stddef.h>

/* Does nothing unless the rank is active. */
void ft_words_note(const void *bytes, size_t length);

/* glibc prints a failed assertion and the allocator's complaints from within, but keeps them. PLACE
 * is its __abort_msg, or NULL. */
void ft_words_locate_abort_message(void *place);
void ft_words_note_abort_message(void);
