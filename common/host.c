#include "common/host.h"

#include <string.h>
#include <sys/utsname.h>

#include "common/io.h"
#include "common/sys.h"

void ft_host_boot(char boot[FT_BOOT_SIZE])
{
    int fd = ft_sys_open("/proc/sys/kernel/random/boot_id", O_RDONLY, 0);

    memset(boot, 0, FT_BOOT_SIZE);
    if (fd >= 0)
        ft_io_read(fd, boot, 36, 0);
    ft_io_close(&fd);
}

void ft_host_name(char host[FT_HOST_SIZE])
{
    struct utsname names;

    memset(host, 0, FT_HOST_SIZE);
    if (uname(&names) == 0)
        snprintf(host, FT_HOST_SIZE, "%s", names.nodename);
}
