/* Finding canonical paths with bare system calls. Each PATH holds PATH_MAX bytes. They return false
 * if there is none, and may change errno. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Of NAME in DIRECTORY, without following a symbolic link at its end. CURRENT is the current
 * directory if the caller knows that, and otherwise empty. */
bool ft_naming_resolve(char *path, int directory, const char *name, const char *current);

bool ft_naming_of_descriptor(char *path, int fd);

/* The current directory; empty if it has been deleted. It leaves errno alone. */
void ft_naming_current(char *path);

/* Opens FD's file again, to read it. */
int ft_naming_reopen(int fd);

/* Writes NUMBER and a NUL, and returns where the NUL is. */
char *ft_naming_put_number(char *out, uint64_t number, unsigned base);
