/* 64-bit Arm; processor.h says what each name is for. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define FT_SYS_PWRITEV2 287 /* older kernel headers lack it */

#define FT_ARCH_RELATIVE R_AARCH64_RELATIVE
#define FT_ARCH_ADDRESS R_AARCH64_GLOB_DAT
#define FT_ARCH_UNWIND "_ULaarch64_"
enum { FT_ARCH_UNWIND_SP = 31, FT_ARCH_UNWIND_IP = 30, FT_ARCH_UNWIND_CURSOR_WORDS = 512 };

/* The return address may not be on the stack yet. */
struct ft_registers {
    uintptr_t place, sp, frame, link;
};

static inline __attribute__((always_inline)) void ft_registers_capture(struct ft_registers *into)
{
    __asm__ volatile("adr x16, .\n\tmov x17, sp\n\t"
                     "stp x16, x17, [%1]\n\tstp x29, x30, [%1, #16]"
                     : "=m"(*into)
                     : "r"(into)
                     : "x16", "x17");
}

static inline ucontext_t ft_registers_context(const struct ft_registers *registers)
{
    return (ucontext_t){.uc_mcontext = {.regs = {[29] = registers->frame, [30] = registers->link},
                                        .sp = registers->sp,
                                        .pc = registers->place}};
}

enum { FT_ARCH_SIGNAL_CONTEXT = 128, FT_ARCH_SIGNAL_INFO = 0 };

static inline uintptr_t ft_arch_place(const ucontext_t *context)
{
    return context->uc_mcontext.pc;
}

static inline const uintptr_t *ft_arch_stack(const ucontext_t *context)
{
    return (const uintptr_t *)context->uc_mcontext.sp;
}

static inline bool ft_arch_is_wide(void)
{
    return false;
}
