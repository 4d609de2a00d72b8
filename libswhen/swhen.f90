! The calls of swhen.h, which documents them, for Fortran 2003 and later.
module swhen
  use, intrinsic :: iso_c_binding, only: c_double, c_funptr, c_int, c_int64_t, c_ptr, c_size_t
  implicit none
  private
  public :: swhen_block, swhen_keep, swhen_on_handover, swhen_begin, swhen_sync
  public :: swhen_enter_mpi, swhen_exit_mpi

  integer(c_int64_t), parameter, public :: swhen_unknown = -1
  real(c_double), parameter, public :: swhen_measured = -1

  interface
    ! `first` counts from 0.
    subroutine swhen_block(rows, first, count) bind(c)
      import
      integer(c_int64_t), value :: rows
      integer(c_int64_t), intent(out) :: first, count
    end subroutine

    ! `block` is c_loc of a contiguous array with the TARGET attribute.
    subroutine swhen_keep(slot, block, bytes) bind(c)
      import
      integer(c_int), value :: slot
      type(c_ptr), value :: block
      integer(c_size_t), value :: bytes
    end subroutine

    subroutine swhen_on_handover(move, context) bind(c)
      import
      type(c_funptr), value :: move
      type(c_ptr), value :: context
    end subroutine

    integer(c_int64_t) function swhen_begin(iterations) bind(c)
      import
      integer(c_int64_t), value :: iterations
    end function

    integer(c_int) function swhen_sync(efficiency) bind(c)
      import
      real(c_double), value :: efficiency
    end function

    subroutine swhen_enter_mpi() bind(c)
    end subroutine

    subroutine swhen_exit_mpi() bind(c)
    end subroutine
  end interface
end module
