/* Names that the headers of glibc 2.17, or of Linux before 4.14, lack. */
#pragma once

#include <elf.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/ptrace.h>

#ifndef NT_PRFPREG
#define NT_PRFPREG NT_FPREGSET
#endif
#ifndef MFD_CLOEXEC
#define MFD_CLOEXEC 1u
#endif
#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif
#ifndef MADV_GUARD_INSTALL
#define MADV_GUARD_INSTALL 102
#endif
#ifndef PTRACE_EVENT_STOP
#define PTRACE_EVENT_STOP 128
#endif
#ifndef SECCOMP_RET_LOG
#define SECCOMP_RET_LOG 0x7ffc0000u
#endif
#ifndef SECCOMP_RET_ACTION_FULL
#define SECCOMP_RET_ACTION_FULL 0xffff0000u
#endif
