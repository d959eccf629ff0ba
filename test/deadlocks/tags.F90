! Each rank waits for a tag that the other does not send.
program tags
    use mpi
    implicit none
    integer :: rank, value, error

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Send(rank, 1, MPI_INTEGER, 1 - rank, 1, MPI_COMM_WORLD, error)
    call MPI_Recv(value, 1, MPI_INTEGER, 1 - rank, 2, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error) ! receive
    call MPI_Finalize(error)
end program
