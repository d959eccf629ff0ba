/* MPI_Init, MPI_Finalize and MPI_Abort. NAME is that of the call to pass on to. */
#pragma once

#include <stddef.h>

#include "shim/arch/processor.h"

/* CALL_NAMES, of SIZE bytes, are those of the wrapped calls, for the guardian. */
int ft_lifecycle_init(const char *name, const ft_word arguments[4], const char *call_names,
                      size_t size);
int ft_lifecycle_finalize(const char *name);
int ft_lifecycle_abort(const char *name, ft_word comm, int code);
void ft_lifecycle_note_session(void);
