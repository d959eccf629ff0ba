/* The definitions that the shim's own libc wrappers stand in front of. */
#pragma once

#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

int __open_2(const char *path, int flags);
int __openat_2(int directory, const char *path, int flags);
int __vfprintf_chk(FILE *stream, int level, const char *format, va_list arguments);
ssize_t pwritev2(int fd, const struct iovec *parts, int count, off_t offset, int flags);
int renameat2(int from_directory, const char *from, int to_directory, const char *to,
              unsigned flags);
void __longjmp_chk(jmp_buf target, int value) __attribute__((noreturn));

/* On a 64-bit system each name ending in 64 is the same function as the name without. */
/* clang-format off */
#define FT_LIBC_FUNCTIONS(X) \
    X(open) X(__open_2) X(close) X(write) X(pwrite) X(ftruncate) X(fopen) X(fclose) \
    X(rename) X(renameat) X(unlink) X(unlinkat) X(remove) X(sigaction) X(signal) \
    X(pthread_create) X(_exit) X(quick_exit) X(longjmp) X(_longjmp) X(siglongjmp) \
    X(__longjmp_chk) X(read) X(pread) X(writev) X(pwritev) X(fsync) X(fdatasync) \
    X(fwrite) X(fputs) X(fputc) X(vfprintf) X(__vfprintf_chk) X(perror) \
    X(openat) X(__openat_2) X(freopen) X(dup) X(dup2) X(lseek) X(fseeko) X(rewind) X(mkstemp) \
    X(mkostemp) X(mkstemps) X(mkdir) X(mkdirat) X(symlink) X(symlinkat) X(link) X(linkat) \
    X(truncate)
/* clang-format on */

struct ft_libc {
#define FT_LIBC_FIELD(name) void *name;
    FT_LIBC_FUNCTIONS(FT_LIBC_FIELD)
};

extern struct ft_libc ft_libc;

void ft_libc_resolve(void);

/* Another library's constructor may call a wrapper before the shim's has run. After it, this is
 * safe in a signal handler. */
#define FT_LIBC(name)                                                                              \
    (__builtin_expect(!ft_libc.name, 0) ? ft_libc_resolve() : (void)0,                             \
     (__typeof__(&(name)))ft_libc.name)
