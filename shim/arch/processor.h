/* All that the shim knows of the processor. Everything here is safe in a signal handler. Each
 * processor's header has:
 *
 * - FT_ARCH_RELATIVE, _ADDRESS: the relocation that names no symbol, and the one by which a program
 *   takes a function's address.
 * - FT_ARCH_UNWIND and its kin: the ABI of libunwind.so.8, whose header's package conflicts with
 *   that of LLVM's C++ library.
 * - struct ft_registers: enough of them to unwind from while the function that captured them has
 *   not returned. Compilers find a frame from no others.
 * - FT_ARCH_SIGNAL_CONTEXT, _INFO: where those lie in the kernel's frame for a signal.
 * - ft_arch_stack, ft_arch_place: a context's stack pointer, and its instruction.
 * - ft_arch_is_wide: whether it can run wide_hash.c.
 */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include "shim/arch/x86_64.h"
#elif defined(__aarch64__)
#include "shim/arch/aarch64.h"
#endif

/* Any argument of an MPI or HDF5 call takes one register or stack slot, and a function ignores
 * those that it does not have. The upper half of one that is an int holds nothing. */
typedef uintptr_t ft_word;

/* Has an exception that passes through the calling function call ROUTINE. A cleanup attribute would
 * do the same, but needs libgcc_s. */
#define FT_ARCH_ON_UNWIND(routine) __asm__(".cfi_personality 0x1b, " #routine)
