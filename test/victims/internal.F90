! Has a line waiting in a numbered unit and in a NEWUNIT, after internal writes, when rank 1 aborts.
program internal
    use mpi
    implicit none
    integer :: rank, unit, error
    character(32) :: name

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    write (name, '(a,i0)') 'new', rank
    open (newunit=unit, file=name)
    write (name, '(a,i0)') 'numbered', rank
    open (12345, file=name)
    write (unit, '(a)') 'first'
    write (12345, '(a)') 'second'
    call MPI_Barrier(MPI_COMM_WORLD, error)
    if (rank == 1) call MPI_Abort(MPI_COMM_WORLD, 42, error)
    call MPI_Barrier(MPI_COMM_WORLD, error)
end program
