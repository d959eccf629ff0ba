/* Preloaded after the shim. SABOTAGE says what it does:
 *
 *     nonsense, hang, crash, kill   to the third write of the sentinel's flush, and those after it
 *     refuse                        fails all of the sentinel's writes, and leaves a file `refused`
 *     fail, fail-close, fail-fsync  fails one call of the program's, once there is a `fail-now`
 *     countdown                     kills when the program has counted `writes_to_live` down
 *     semaphore                     kills a process that is about to give a semaphore up
 */
#include <alloca.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

int writes_to_live;

static bool is(const char *how)
{
    return strcmp(getenv("SABOTAGE"), how) == 0;
}

static bool fails(const char *how, int fd)
{
    char start[4];

    if (!is(how) || syscall(SYS_pread64, fd, start, 4, 0) != 4 ||
        memcmp(start, "\211HDF", 4) != 0 || syscall(SYS_unlinkat, AT_FDCWD, "fail-now", 0) != 0)
        return false;
    errno = EIO;
    return true;
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset)
{
    static int writes;
    char name[16] = "";
    bool is_sentinel;

    pthread_getname_np(pthread_self(), name, sizeof name);
    is_sentinel = strcmp(name, "ftshim") == 0;
    if (is_sentinel && is("refuse"))
        mknod("refused", S_IFREG | 0600, 0);
    errno = EIO;
    if (fails("fail", fd) || (is_sentinel && is("refuse")))
        return -1;
    if (writes_to_live && --writes_to_live == 0)
        raise(SIGKILL);
    if (is_sentinel && ++writes >= 3) {
        if (is("nonsense") && offset > 0)
            bytes = memset(alloca(length), 0x5a, length);
        while (is("hang"))
            pause();
        if (is("crash"))
            raise(SIGSEGV);
        if (is("kill"))
            raise(SIGKILL);
    }
    return syscall(SYS_pwrite64, fd, bytes, length, offset);
}

int close(int fd)
{
    bool failed = fails("fail-close", fd);

    return syscall(SYS_close, fd) < 0 || failed ? -1 : 0;
}

int sem_post(sem_t *semaphore)
{
    if (is("semaphore"))
        raise(SIGKILL);
    return ((int (*)(sem_t *))dlsym(RTLD_NEXT, "sem_post"))(semaphore);
}

int fsync(int fd)
{
    return fails("fail-fsync", fd) ? -1 : (int)syscall(SYS_fsync, fd);
}
