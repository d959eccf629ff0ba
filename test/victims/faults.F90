! faults-fortran HOW: rank 1 fails in that way, while rank 0 waits for it.
module physics
contains
    subroutine update_density(how, cell)
        character(*) :: how
        integer :: cell
        real :: density(3)
        real, pointer :: nowhere

        if (how == "stop") stop "density below zero" ! the stop
        if (how == "error-stop") error stop "density below zero" ! the error stop
        if (how == "bounds") density(cell) = 0 ! the bounds
        nullify (nowhere)
        nowhere = 1 ! the fault
    end subroutine
end module

program faults
    use mpi
    use physics
    character(20) :: how
    integer :: rank, error

    call get_command_argument(1, how)
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank == 1) call update_density(how, rank + 3)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    call MPI_Finalize(error)
end program
