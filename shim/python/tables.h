/* PyTables keeps the rows that a program appends until it has a buffer full of them. Before a last
 * flush, it is asked to hand them to HDF5. */
#pragma once

#include <stdbool.h>

/* For a failing thread of Python's that has the interpreter's lock, or can get it. */
void ft_tables_write_out_here(void);

/* For the sentinel, with every thread stopped outside HDF5. It does nothing if one of them has the
 * interpreter's lock. Returns false if PyTables has begun and not finished, and may be in HDF5. */
bool ft_tables_write_out(void);

/* Whether the program has PyTables, and neither of those has succeeded. */
bool ft_tables_may_hold_rows(void);
