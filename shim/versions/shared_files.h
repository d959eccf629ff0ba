/* Following the files that the program writes through MPI-IO, if they have no journal. Every rank
 * logs its own act. MPI may write anywhere on any of them, so the first keeps the whole file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Call before MPI_File_open, on every rank. NAME is without any prefix for a file system. The
 * file's old bytes are at risk unless the mode SPARES them. */
void ft_shared_files_opening(const char *name, bool is_first, bool spares);

/* Call after it, with the new HANDLE, or 0 if it failed. */
void ft_shared_files_opened(uintptr_t handle);

/* Takes the RESULT of a write, and returns it. */
int ft_shared_files_wrote(uintptr_t handle, int result);

void ft_shared_files_closed(uintptr_t handle, bool has_failed);
