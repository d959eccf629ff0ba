/* A preload that makes each write and sync of a regular file take 5 ms longer, as over a network.
 */
#include <dlfcn.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NEXT(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static void delay(int fd)
{
    struct stat status;

    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        usleep(5000);
}

long syscall(long number, ...)
{
    va_list list;
    long words[6];

    va_start(list, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(list, long);
    va_end(list);
    if (number == SYS_pwrite64 || number == SYS_fsync)
        delay((int)words[0]);
    return NEXT(syscall)(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}

ssize_t write(int fd, const void *buffer, size_t length)
{
    delay(fd);
    return NEXT(write)(fd, buffer, length);
}

int fsync(int fd)
{
    delay(fd);
    return NEXT(fsync)(fd);
}
