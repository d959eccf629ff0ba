/* Beginning and ending the protection of a file that is open through MPI-IO. */
#pragma once

#include "shim/parallel/parallel.h"

/* Every member calls this, after LIBRARY has opened NAME for writing. If they cannot all keep a
 * shard, the file still gets a record. With no LIBRARY that is all, and FLAGS say why. */
void ft_opening_begin(ft_word comm, const char *name, ft_word handle, struct ft_library *library,
                      uint32_t flags);

/* MPI_File_close, which NEXT makes. */
int ft_opening_close(int (*next)(ft_word), ft_word address);
