/* The header of a classic netCDF file. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* 1, 2 or 5, or 0 if FD's file is not one. */
int ft_classic_version(int fd);

/* Walks the header. False if it is broken. Otherwise *END is the length that its variables need. */
bool ft_classic_measure(int fd, uint64_t *end);
