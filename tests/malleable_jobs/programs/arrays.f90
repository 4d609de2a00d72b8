! As arrays.py, with one array and no faults. Its result is the last world's size.
program arrays
  use, intrinsic :: iso_c_binding
  use mpi
  use swhen
  implicit none

  interface
    integer(c_int) function usleep(microseconds) bind(c)
      import
      integer(c_int), value :: microseconds
    end function
  end interface

  real(c_double), allocatable, target :: grid(:, :)
  integer(c_int64_t) :: first, count, done, column
  integer :: rank, ranks, error, unit
  logical :: must_stop

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call swhen_block(1001_c_int64_t, first, count)
  allocate (grid(3, first + 1:first + count), source=0.0_c_double)
  call swhen_keep(0, c_loc(grid), size(grid) * c_sizeof(0.0_c_double))

  done = swhen_begin(swhen_unknown)
  do
    do column = first + 1, first + count
      if (any(nint(grid(:, column)) /= column * done)) error stop "the state is wrong"
      grid(:, column) = grid(:, column) + column
    end do
    done = done + 1
    inquire (file="stop", exist=must_stop)
    call MPI_Bcast(must_stop, 1, MPI_LOGICAL, 0, MPI_COMM_WORLD, error)
    if (must_stop) exit
    if (rank == ranks - 1) error = usleep(100000)
    call MPI_Barrier(MPI_COMM_WORLD, error)
    if (swhen_sync(swhen_measured) /= 0) exit
  end do

  if (must_stop .and. rank == 0) then
    open (newunit=unit, file="result")
    write (unit, "(i0)") ranks
    close (unit)
  end if
  call MPI_Finalize(error)
end program
