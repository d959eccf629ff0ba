! legacy FILE HOW: rank 0 writes 5 steps and waits; rank 1 ends as HOW says.
program legacy
  use, intrinsic :: iso_c_binding
#if defined(BINDING_f08)
  use mpi_f08
#elif defined(BINDING_module)
  use mpi
#endif
  implicit none
#if defined(BINDING_header)
  include 'mpif.h'
#endif
  interface
    subroutine bridge_work(path, steps) bind(c)
      import
      character(kind=c_char) :: path(*)
      integer(c_int), value :: steps
    end subroutine
  end interface
  character(4096) :: path, how
  integer :: rank, status, total
  integer, pointer, volatile :: nowhere => null()

  call get_command_argument(1, path)
  call get_command_argument(2, how)
  call MPI_Init(status)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, status)
  if (rank == 0) call bridge_work(trim(path) // c_null_char, 5)
  call MPI_Barrier(MPI_COMM_WORLD, status)
  if (rank == 1) then
    if (how == 'abort') call MPI_Abort(MPI_COMM_WORLD, 42, status)
    if (how == 'stop') stop 3
    if (how == 'error-stop') error stop 4
    if (how == 'segv') nowhere = 1
  end if
  if (rank == 0 .or. how /= 'leave') then
    call MPI_Allreduce(rank, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, status)
    if (rank == 0) print '(a,i0)', 'total ', total
  end if
  call MPI_Finalize(status)
end program
