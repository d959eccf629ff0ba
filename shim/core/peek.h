/* Reading memory that the program may have freed, or crashed over. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The word at that OFFSET from ADDRESS; or 0 if it cannot be read. */
uintptr_t ft_peek(uintptr_t address, int offset);

/* Copies the text at ADDRESS to OUT, at most LONGEST bytes and a NUL. Returns the end of that. */
char *ft_peek_text(char *out, uintptr_t address, size_t longest);
