/* What the 64-bit architectures have in common. word32.h defines the same names. */
#pragma once

#include <asm/unistd.h>
#include <elf.h>
#include <sys/stat.h>

#define ARCH_NR_MMAP __NR_mmap
#define ARCH_NR_FSTATAT __NR_newfstatat
#define ARCH_NR_GETEUID __NR_geteuid

typedef struct stat arch_stat;

/* The arguments that make up the offset of pread64 and pwrite64. */
#define ARCH_FILE_OFFSET(offset) offset, 0, 0

/* Whether one call, socketcall, stands for all of the sockets' in older kernels. */
#define ARCH_SOCKETCALL 0

/* Whether libc has second names for the functions that a 64-bit time_t changes. */
#define ARCH_HAS_TIME64_NAMES 0

/* Whether a word that is over `used` may be taken for the size of a stack, and not for a pointer.
 */
#define ARCH_IS_LIKELY_SIZE(word, used) true

typedef Elf64_Rela arch_relocation;
#define ARCH_RELOCATION_TAG(suffix) DT_RELA##suffix
#define ARCH_RELOCATION_TYPE ELF64_R_TYPE
#define ARCH_RELOCATION_SYMBOL ELF64_R_SYM

/* An allocator's hook sees six arguments, `a` to `f`, however many its caller gave. Its body starts
 * with ARCH_HOOK_REST, and ARCH_HOOK_PASS_ON is a call that can be made as a jump. */
#define ARCH_HOOK_PARAMETERS \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f
#define ARCH_HOOK_REST(has_six)
#define ARCH_HOOK_PASS_ON(function) function(a, b, c, d, e, f)
