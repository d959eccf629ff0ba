/* All that the shim knows of the processor. Everything here is safe in a signal handler. */
#pragma once

#include <elf.h>
#include <stdint.h>
#include <ucontext.h>

/* Any argument of an MPI or HDF5 call takes one register or stack slot, and a function ignores
 * those that it does not have. The upper half of one that is an int holds nothing. */
typedef uintptr_t ft_word;

#define FT_ARCH_RELATIVE R_X86_64_RELATIVE /* the relocation that names no symbol */
#define FT_ARCH_ADDRESS                                                                            \
    R_X86_64_GLOB_DAT /* the one by which a program takes a function's address */
#define FT_ARCH_PAGE 4096UL

/* The ABI of libunwind.so.8. Its header's package conflicts with that of LLVM's C++ library. */
#define FT_ARCH_UNWIND "_ULx86_64_"
enum { FT_ARCH_UNWIND_SP = 7, FT_ARCH_UNWIND_IP = 16, FT_ARCH_UNWIND_CURSOR_WORDS = 127 };

/* Has an exception that passes through the calling function call ROUTINE. A cleanup attribute would
 * do the same, but needs libgcc_s. */
#define FT_ARCH_ON_UNWIND(routine) __asm__(".cfi_personality 0x1b, " #routine)

/* Enough of the registers to unwind from while the function that captured them has not returned.
 * Compilers find a frame from no others. */
struct ft_registers {
    uintptr_t place, rsp, rbp, rbx;
};

static inline __attribute__((always_inline)) void ft_registers_capture(struct ft_registers *into)
{
    __asm__ volatile("leaq 0(%%rip), %%rax\n\t"
                     "movq %%rax, 0(%1)\n\tmovq %%rsp, 8(%1)\n\t"
                     "movq %%rbp, 16(%1)\n\tmovq %%rbx, 24(%1)"
                     : "=m"(*into)
                     : "r"(into)
                     : "rax");
}

static inline ucontext_t ft_registers_context(const struct ft_registers *registers)
{
    return (ucontext_t){.uc_mcontext.gregs = {[REG_RIP] = (greg_t)registers->place,
                                              [REG_RSP] = (greg_t)registers->rsp,
                                              [REG_RBP] = (greg_t)registers->rbp,
                                              [REG_RBX] = (greg_t)registers->rbx}};
}

static inline const uintptr_t *ft_arch_stack(const ucontext_t *context)
{
    return (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}
