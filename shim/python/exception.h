/* The Python exception that a rank fails with. It is looked for as the interpreter shuts down, and
 * in MPI_Abort. An audit hook would hear of it sooner, but costs a healthy job on every event. */
#pragma once

#include <stdbool.h>

/* Call once the rank is active. */
void ft_exception_watch(void);

/* Notes the one that this thread is handling. It runs Python, and waits for the interpreter's lock.
 */
void ft_exception_note_handled(void);

/* Whether an exception is unwinding the program, other than the one that
 * ft_frames_exception_in_hand gave BEFORE. */
bool ft_exception_unwinds(const void *before);
