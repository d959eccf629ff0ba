/* Reading the Python frames of a thread that is standing still, without the interpreter's lock. */
#pragma once

#include "common/protocol.h"

/* STATE is the thread's, or NULL. FRAMES stays empty for a Python whose layout is unknown. */
void ft_frames_read(const void *state, struct ft_fields *frames);

/* Fills in EXCEPTION, as ft_words has it, with the one that the thread is handling, if any. */
void ft_frames_read_exception(const void *state, struct ft_fields *exception);

/* The address of the exception that the calling thread is handling, or NULL. */
const void *ft_frames_exception_in_hand(void);
