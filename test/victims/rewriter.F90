! rewriter STATUS: like rewriter.c, through a Fortran unit that is opened with that status.
program rewriter
    use mpi
    implicit none
    integer(8) :: values(20000), step
    integer :: field, unit, error
    character(16) :: status
    interface
        subroutine usleep(microseconds) bind(c)
            integer, value :: microseconds
        end subroutine
    end interface

    call MPI_Init(error)
    call get_command_argument(1, status)
    do step = 1, 4
        call usleep(75000)
        values = step
        open (newunit=unit, file='state', form='unformatted', status=trim(status))
        do field = 1, 3
            if (step == 4 .and. field == 3) call MPI_Abort(MPI_COMM_WORLD, 42, error)
            write (unit) values
        end do
        close (unit)
    end do
end program
