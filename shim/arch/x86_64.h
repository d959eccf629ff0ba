/* x86-64; processor.h says what each name is for. */
#pragma once

#include <cpuid.h>
#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

#define FT_SYS_PWRITEV2 328 /* older kernel headers lack it */

#define FT_ARCH_RELATIVE R_X86_64_RELATIVE
#define FT_ARCH_ADDRESS R_X86_64_GLOB_DAT
#define FT_ARCH_UNWIND "_ULx86_64_"
enum { FT_ARCH_UNWIND_SP = 7, FT_ARCH_UNWIND_IP = 16, FT_ARCH_UNWIND_CURSOR_WORDS = 127 };

struct ft_registers {
    uintptr_t place, rsp, rbp, rbx;
};

static inline __attribute__((always_inline)) void ft_registers_capture(struct ft_registers *into)
{
    __asm__ volatile("leaq 0(%%rip), %%rax\n\t"
                     "movq %%rax, %0\n\tmovq %%rsp, %1\n\tmovq %%rbp, %2\n\tmovq %%rbx, %3"
                     : "=m"(into->place), "=m"(into->rsp), "=m"(into->rbp), "=m"(into->rbx)
                     :
                     : "rax");
}

static inline ucontext_t ft_registers_context(const struct ft_registers *registers)
{
    return (ucontext_t){.uc_mcontext.gregs = {[REG_RIP] = (greg_t)registers->place,
                                              [REG_RSP] = (greg_t)registers->rsp,
                                              [REG_RBP] = (greg_t)registers->rbp,
                                              [REG_RBX] = (greg_t)registers->rbx}};
}

enum { FT_ARCH_SIGNAL_CONTEXT = 0, FT_ARCH_SIGNAL_INFO = 304 };

static inline uintptr_t ft_arch_place(const ucontext_t *context)
{
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
}

static inline const uintptr_t *ft_arch_stack(const ucontext_t *context)
{
    return (const uintptr_t *)context->uc_mcontext.gregs[REG_RSP];
}

static inline bool ft_arch_is_wide(void)
{
    enum { SAVES_SSE_AND_AVX = 6 };
    unsigned eax, ebx, ecx, edx;

    if (!__get_cpuid(1, &eax, &ebx, &ecx, &edx) || !(ecx & bit_OSXSAVE))
        return false;
    __asm__ volatile("xgetbv" : "=a"(eax), "=d"(edx) : "c"(0));
    return (eax & SAVES_SSE_AND_AVX) == SAVES_SSE_AND_AVX &&
           __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_AVX2);
}
