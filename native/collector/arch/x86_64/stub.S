#include <sys/syscall.h>

#include "arch/calling.h"

    .section .rodata
    .globl calling_stub, calling_stub_end
calling_stub:
    call *MAILBOX_FUNCTION(%rbx)
    mov %rax, MAILBOX_RESULT(%rbx)
    movb $1, MAILBOX_DONE(%rbx)
    xor %edi, %edi
    xor %esi, %esi
    lea MAILBOX_PATIENCE(%rbx), %rdx
    xor %r10d, %r10d
    mov $SYS_ppoll, %eax
    syscall
    mov MAILBOX_ERRNO(%rbx), %rax
    mov MAILBOX_ERRNO+8(%rbx), %ecx
    mov %ecx, (%rax)
    mov MAILBOX_DLERROR(%rbx), %rax
    mov MAILBOX_DLERROR+8(%rbx), %rcx
    mov %rcx, (%rax)
    mov $SYS_rt_sigreturn, %eax
    syscall
calling_stub_end:

    .section .note.GNU-stack, "", @progbits
