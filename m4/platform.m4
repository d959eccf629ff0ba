dnl The wrappers pass arguments as x86-64 words, and rely on glibc's loader.
AC_DEFUN([FT_PLATFORM], [
AC_MSG_CHECKING([for x86-64 Linux with glibc 2.34 or later])
AC_COMPILE_IFELSE([AC_LANG_SOURCE([[#include <features.h>
#if !defined __x86_64__ || !defined __linux__ || !__GLIBC_PREREQ(2, 34)
#error
#endif]])], [AC_MSG_RESULT([yes])], [AC_MSG_ERROR([ftshim needs x86-64 Linux with glibc 2.34 or later])])
])
