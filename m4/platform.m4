dnl shim/arch has the processors, and the wrappers rely on glibc's loader.
AC_DEFUN([FT_PLATFORM], [
AC_MSG_CHECKING([for x86-64 or aarch64 Linux with glibc 2.17 or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <features.h>
#if !(defined __x86_64__ || defined __aarch64__) || !defined __linux__ || !__GLIBC_PREREQ(2, 17)
#error
#endif]])], [AC_MSG_RESULT([yes])],
[AC_MSG_ERROR([ftshim needs x86-64 or aarch64 Linux with glibc 2.17 or later])])
])
