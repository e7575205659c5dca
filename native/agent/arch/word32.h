/* What the 32-bit architectures have in common; word64.h explains the names. Each adds its own
 * ARCH_FILE_OFFSET, ARCH_SOCKETCALL and ARCH_HOOK_*.
 *
 * A function owns the stack slots of the parameters that it declares, and may write to them. So a
 * hook declares only those that every caller passes, and reads the rest with ARCH_STACK_ARGUMENT.
 * A coroutine that ends in a jump to free leaves room for just four below the top of its stack. */
#pragma once

#include <asm/unistd.h>
#include <elf.h>
#include <stdint.h>

#define ARCH_NR_MMAP __NR_mmap2
#define ARCH_NR_FSTATAT __NR_fstatat64
#define ARCH_NR_GETEUID __NR_geteuid32

/* The kernel's stat64. Each ABI's own alignment gives its layout. */
typedef struct {
    uint32_t before[4];
    uint32_t st_mode;
    uint32_t st_nlink, st_uid, st_gid;
    uint64_t st_rdev;
    uint32_t padding;
    int64_t st_size;
    uint32_t st_blksize;
    uint64_t st_blocks;
    struct {
        uint32_t tv_sec, tv_nsec;
    } st_atim, st_mtim, st_ctim;
    uint64_t st_ino;
} arch_stat;

#define ARCH_HAS_TIME64_NAMES 1

/* A pointer may pass for a size here, but a true one leaves little over. */
#define ARCH_IS_LIKELY_SIZE(word, used) ((used) > (word) / 2)

typedef Elf32_Rel arch_relocation;
#define ARCH_RELOCATION_TAG(suffix) DT_REL##suffix
#define ARCH_RELOCATION_TYPE ELF32_R_TYPE
#define ARCH_RELOCATION_SYMBOL ELF32_R_SYM

#define ARCH_STACK_ARGUMENT(index) (((const uintptr_t *)ARCH_CALLER_SP())[index])

/* C++ spells size_t as `j` here, not `m`. The hooks keep their names; see SYMBOL_OF. */
#define _Znwm _Znwj
#define _ZnwmRKSt9nothrow_t _ZnwjRKSt9nothrow_t
#define _ZnwmSt11align_val_t _ZnwjSt11align_val_t
#define _ZnwmSt11align_val_tRKSt9nothrow_t _ZnwjSt11align_val_tRKSt9nothrow_t
#define _Znam _Znaj
#define _ZnamRKSt9nothrow_t _ZnajRKSt9nothrow_t
#define _ZnamSt11align_val_t _ZnajSt11align_val_t
#define _ZnamSt11align_val_tRKSt9nothrow_t _ZnajSt11align_val_tRKSt9nothrow_t
#define _ZdlPvm _ZdlPvj
#define _ZdlPvmSt11align_val_t _ZdlPvjSt11align_val_t
#define _ZdaPvm _ZdaPvj
#define _ZdaPvmSt11align_val_t _ZdaPvjSt11align_val_t
