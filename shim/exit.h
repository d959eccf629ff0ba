/* Noticing how the process exits. */
#pragma once

/* Called as the library loads, so that its handler runs after all of the program's: one of those
 * may yet call MPI_Finalize. */
void ft_exit_install(void);

/* Called when HDF5 first opens a file, so that its handler runs before HDF5's clean-up. */
void ft_exit_precede_hdf5(void);
