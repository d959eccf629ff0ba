/* Reading what other hosts have written to a file system that they share.
 *
 * Lustre and GPFS keep their clients' caches coherent, and need nothing of this. NFS promises only
 * that an opening sees what was synced or closed before it, and Linux does not keep even that on a
 * host that has the file open for writing. BeeGFS and FUSE file systems are treated as NFS is,
 * but for O_DIRECT, which has rules of alignment there. */
#pragma once

#include <stdbool.h>

/* Whether FD's file is on a disk of this host's own, whose kernel sees every opening and write. */
bool ft_shared_disk_is_local(int fd);

/* On NFS, has all reads through FD go to the server. Cached reads would be stale, and could also
 * make the kernel write stale bytes back, around a write of the program's to part of a page. */
void ft_shared_disk_read_through(int fd);

/* Forgets what this host has cached of FD's file, for those who open it by name. */
void ft_shared_disk_forget(int fd);
/* The same, and of its length. It opens the file again for a moment. */
void ft_shared_disk_revalidate(int fd);
/* Forgets which names the folder at PATH was found to lack. */
void ft_shared_disk_revalidate_folder(const char *path);
