! logs FOLDER: rank 0 leaves a line in two units' buffers, and crashes in a write to a third.
program logs
    use mpi
    implicit none
    character(len=4096) :: folder
    integer :: rank, error, unit

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call get_command_argument(1, folder)
    if (rank == 0) then
        open (newunit=unit, file=trim(folder)//'/new.log')
        open (10, file=trim(folder)//'/locked.log')
        open (20, file=trim(folder)//'/twenty.log')
        write (unit, '(a)') 'residual 1e-3'
        write (20, '(a)') 'step 100'
        write (10, *) crash()
    end if
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Finalize(error)
contains
    integer function crash()
        integer, pointer :: nowhere => null()
        crash = nowhere
    end function
end program
