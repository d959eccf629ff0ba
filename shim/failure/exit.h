/* Noticing how the process exits. */
#pragma once

/* Called as the library loads, so that its handler runs after all of the program's: one of those
 * may yet call MPI_Finalize. */
void ft_exit_install(void);

/* That handler. It has the form that on_exit takes. */
void ft_exit_leave(int status, void *unused);

/* Called when HDF5 first opens a file, so that its handler runs before HDF5's clean-up. */
void ft_exit_precede_hdf5(void);
