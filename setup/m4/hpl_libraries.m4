# HPL_BLAS: sets BLAS_LIBS to the first candidate that has every CBLAS routine that is used.
AC_DEFUN([HPL_BLAS], [
AC_ARG_WITH([blas],
  [AS_HELP_STRING([--with-blas=LIBS], [link flags of a CBLAS @<:@default: look for OpenBLAS@:>@])],
  [], [with_blas=yes])
AS_IF([test "$with_blas" = no], [AC_MSG_ERROR([xhpl cannot be built without a CBLAS])])
AC_CHECK_HEADER([cblas.h], [],
  [AC_MSG_ERROR([cblas.h not found: install libopenblas-dev, or add its folder to CPPFLAGS])])
hpl_libs=$LIBS
AS_IF([test "$with_blas" = yes],
  [set -- -lopenblas -lflexiblas -lblis "-lcblas -lblas" -lblas ""], [set -- "$with_blas"])
for BLAS_LIBS; do
  AC_MSG_CHECKING([for CBLAS in ${BLAS_LIBS:-the default libraries}])
  LIBS="$BLAS_LIBS $hpl_libs"
  hpl_missing=
  for routine in cblas_dgemm cblas_dtrsm cblas_dcopy cblas_dgemv cblas_dger; do
    AC_LINK_IFELSE([AC_LANG_SOURCE([[char $routine(void); int main(void) { return $routine(); }]])],
      [], [hpl_missing=$routine; break])
  done
  AC_MSG_RESULT([${hpl_missing:+no }${hpl_missing:-yes}])
  AS_IF([test -z "$hpl_missing"], [break])
done
AS_IF([test -n "$hpl_missing"],
  [AC_MSG_ERROR([no CBLAS with $hpl_missing found: install libopenblas-dev, or use --with-blas=LIBS])])
dnl LAPACK is only the tests' reference for pivots.
AC_CHECK_FUNCS([openblas_set_num_threads dgetrf_])
LIBS=$hpl_libs
AC_SUBST([BLAS_LIBS])
])

# HPL_OPTIONAL(name, help, test): sets have_NAME to yes or no, by running `test` unless the user has
# said --without-NAME. What is asked for and missing is an error.
AC_DEFUN([HPL_OPTIONAL], [
AC_ARG_WITH([$1], [AS_HELP_STRING([--without-$1], [$2])], [], [with_$1=auto])
have_$1=no
AS_IF([test "$with_$1" != no], [$3])
AS_IF([test "$have_$1" = no && test "$with_$1" != no && test "$with_$1" != auto],
  [AC_MSG_ERROR([--with-$1 was given, but $1 was not found])])
AS_IF([test "$have_$1" = yes], [AC_DEFINE(AS_TR_CPP([HAVE_$1]), [1], [Define to use $1.])])
AM_CONDITIONAL(AS_TR_CPP([$1]), [test "$have_$1" = yes])
])

AC_DEFUN([HPL_HWLOC], [
HPL_OPTIONAL([hwloc], [do not use hwloc to count cores and find each rank's nearest GPU], [
  AC_CHECK_HEADER([hwloc.h],
    [AC_CHECK_LIB([hwloc], [hwloc_topology_set_type_filter], [have_hwloc=yes HWLOC_LIBS=-lhwloc])])])
AC_SUBST([HWLOC_LIBS])
])
