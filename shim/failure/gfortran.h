/* Writing out what gfortran's runtime has buffered. A call waits for a unit that is locked. */
#pragma once

/* Looks for the runtimes. Call it before the others. */
void ft_gfortran_find(void);

/* Flushes the unit whose file is open as FD, if there is one. */
void ft_gfortran_flush_descriptor(int fd);
/* Flushes the units that have a number of the program's choosing, such as standard output. */
void ft_gfortran_flush_numbered(void);
