/* What tells this machine, and this boot of it, from others. */
#pragma once

#define FT_HOST_SIZE 72
#define FT_BOOT_SIZE 40

void ft_host_name(char host[FT_HOST_SIZE]);
void ft_host_boot(char boot[FT_BOOT_SIZE]);
