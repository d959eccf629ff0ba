! Two ranks write three rows through HDF5's Fortran binding, and then one aborts.
program parallel
    use mpi
    use hdf5
    implicit none
    character(4096) :: path
    integer :: rank, step, error
    integer(hid_t) :: access, file, space, memory, rows, transfer
    integer(hsize_t) :: one(1) = [1]

    call get_command_argument(1, path)
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call h5open_f(error)
    call h5pcreate_f(H5P_FILE_ACCESS_F, access, error)
    call h5pset_fapl_mpio_f(access, MPI_COMM_WORLD, MPI_INFO_NULL, error)
    call h5fcreate_f(trim(path), H5F_ACC_TRUNC_F, file, error, access_prp=access)
    call h5screate_simple_f(1, 6 * one, space, error)
    call h5screate_simple_f(1, one, memory, error)
    call h5dcreate_f(file, "rows", H5T_NATIVE_INTEGER, space, rows, error)
    call h5pcreate_f(H5P_DATASET_XFER_F, transfer, error)
    call h5pset_dxpl_mpio_f(transfer, H5FD_MPIO_COLLECTIVE_F, error)
    do step = 0, 2
        call h5sselect_hyperslab_f(space, H5S_SELECT_SET_F, (2 * step + rank) * one, one, error)
        call h5dwrite_f(rows, H5T_NATIVE_INTEGER, [100 * step + 101 + rank], one, error, memory, space, transfer)
    end do
    if (rank == 1) call MPI_Abort(MPI_COMM_WORLD, 42, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
end program
