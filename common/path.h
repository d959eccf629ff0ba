/* Paths. Every buffer named PATH or OUT holds PATH_MAX bytes. */
#pragma once

#include <limits.h>

#include <stdbool.h>

#include "common/error.h"

#define FT_DESCRIPTOR_PATH 40

int ft_path_format(char *out, struct ft_error *error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void ft_path_parent(char *out, const char *path);
const char *ft_path_base(const char *path);

/* PATH with INSERT put before its last TAIL bytes. A name that would be too long is shortened, and
 * gets a hash of itself so that it stays apart from its likes. */
int ft_path_extend(char *out, const char *path, const char *insert, size_t tail,
                   struct ft_error *error);

/* The part of PATH below DIRECTORY, or NULL if it is not there. Both are canonical. */
const char *ft_path_below(const char *path, const char *directory);

/* Like realpath, but the end of PATH need not exist yet. */
int ft_path_resolve(char *out, const char *path, struct ft_error *error);

/* The name under /proc by which this thread can open FD again, even after the main one has ended.
 * Returns NAME. */
char *ft_path_of_descriptor(char name[FT_DESCRIPTOR_PATH], int fd);

/* The canonical path that FD's file has now. */
bool ft_path_behind_descriptor(char *out, int fd);

/* Takes the next non-empty item off *LIST, without the spaces around it. False at the end. */
bool ft_list_next(const char **list, const char *separators, char *out);
