/* Preloaded after the shim. As SABOTAGE says, it spoils the third write of the sentinel's flush, or
 * makes one of the program's fail. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    static int writes;
    const char *how = getenv("SABOTAGE");
    char name[16] = "";

    pthread_getname_np(pthread_self(), name, sizeof name);
    if (strcmp(how, "fail") == 0 && unlink("fail-now") == 0) {
        errno = EIO;
        return -1;
    }
    if (strcmp(name, "ftshim") == 0 && ++writes >= 3) {
        if (strcmp(how, "nonsense") == 0 && offset > 0)
            bytes = memset(alloca(length), 0x5a, length);
        while (strcmp(how, "hang") == 0)
            pause();
        if (strcmp(how, "crash") == 0)
            raise(SIGSEGV);
        if (strcmp(how, "kill") == 0)
            raise(SIGKILL);
    }
    return syscall(SYS_pwrite64, fd, bytes, length, offset);
}
