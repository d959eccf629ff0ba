/* Preloaded, it refuses the locks that a process waits for, as Lustre does when it is mounted
 * without any. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>

int fcntl(int fd, int command, ...)
{
    int (*next)(int, int, ...) = dlsym(RTLD_NEXT, "fcntl");
    va_list arguments;
    void *argument;

    va_start(arguments, command);
    argument = va_arg(arguments, void *);
    va_end(arguments);
    errno = command == F_SETLKW ? ENOSYS : errno;
    return command == F_SETLKW ? -1 : next(fd, command, argument);
}

extern __typeof__(fcntl) fcntl64 __attribute__((alias("fcntl")));
