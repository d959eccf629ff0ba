/* The files that MPI libraries and runtimes keep for themselves, which are no results. */
#pragma once

#include <stdbool.h>

/* Any folder on the way to PATH may be theirs too. */
bool ft_is_mpi_file(const char *path);
