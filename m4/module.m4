dnl FT_MODULE(PREFIX, NAMES, PACKAGE): sets PREFIX_CFLAGS and PREFIX_LIBS from the first of the
dnl pkg-config NAMES that exists, unless the user has set them.
AC_DEFUN([FT_MODULE], [
AC_ARG_VAR([$1_CFLAGS], [compiler flags for $2])
AC_ARG_VAR([$1_LIBS], [linker flags for $2])
AC_MSG_CHECKING([for $2])
for module in $2; do
    if test -z "$$1_LIBS" && pkg-config --exists $module; then
        $1_CFLAGS=`pkg-config --cflags $module`
        $1_LIBS=`pkg-config --libs $module`
    fi
done
AS_IF([test -z "$$1_LIBS"],
      [AC_MSG_ERROR([pkg-config finds no $2; run `make deps', or install the equivalent of Debian's $3])])
AC_MSG_RESULT([$$1_LIBS])
])
