/* The commits of a parallel file. Its members meet within a flush, and agree when it has returned.
 * So once any has marked a commit, all have reached it, and none need keep the one before. */
#pragma once

#include "shim/parallel/parallel.h"

/* MPI_File_sync, which NEXT makes. It shows which files a flush covers. */
int ft_commits_sync(int (*next)(ft_word), ft_word file);

/* Call around an HDF5 call that may flush whole files. The first returns whether to call the
 * second. */
bool ft_commits_begin(void);
void ft_commits_end(enum ft_author author, bool failed);
