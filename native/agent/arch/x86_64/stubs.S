#include <sys/syscall.h>

#include "arch/macros.S"
#include "arch/stubs.h"
#if defined(__CET__) && __has_include(<cet.h>)
#include <cet.h> /* without its note, loading the agent would turn the program's protection off */
#else
#define _CET_ENDBR
#endif

.macro routed name
function \name
    _CET_ENDBR
    sub $56, %rsp
    .cfi_adjust_cfa_offset 56
    mov %rdi, 0(%rsp)
    mov %rsi, 8(%rsp)
    mov %rdx, 16(%rsp)
    mov %rcx, 24(%rsp)
    mov %r8, 32(%rsp)
    mov %r9, 40(%rsp)
    mov %rsp, %rdi
    call route_\name
    mov %rax, %r11
    mov 0(%rsp), %rdi
    mov 8(%rsp), %rsi
    mov 16(%rsp), %rdx
    mov 24(%rsp), %rcx
    mov 32(%rsp), %r8
    mov 40(%rsp), %r9
    add $56, %rsp
    .cfi_adjust_cfa_offset -56
    xor %eax, %eax
    jmp *%r11
end \name
.endm

#define X(name) routed name;
ROUTED_HOOKS(X)

private arch_capture
    mov %rbx, 3*8(%rdi)
    mov %rbp, 6*8(%rdi)
    lea 8(%rsp), %rax
    mov %rax, 7*8(%rdi)
    mov %r12, 12*8(%rdi)
    mov %r13, 13*8(%rdi)
    mov %r14, 14*8(%rdi)
    mov %r15, 15*8(%rdi)
    mov (%rsp), %rax
    mov %rax, 17*8(%rdi)
    ret
end arch_capture

private arch_touch
label arch_touch_load
    movzbl (%rdi), %eax
    mov $1, %eax
    ret
label arch_touch_fault
    xor %eax, %eax
    ret
end arch_touch

/* Unwinders know a signal's frame by these very bytes, and only where there are no tables. */
    .hidden arch_signal_return
    .globl arch_signal_return
    nop
arch_signal_return:
    movq $SYS_rt_sigreturn, %rax
    syscall

/* The relay has pushed r11, and put the hook there. */
.macro preserver name, keeps_result
private \name
    .cfi_def_cfa_offset 16
    _CET_ENDBR
    push %rbp
    .cfi_def_cfa_offset 24
    .cfi_offset rbp, -24
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10
    push %\register
    .endr
    sub $256, %rsp
    and $-16, %rsp
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps %xmm\n, 16*\n(%rsp)
    .endr
    mov 16(%rbp), %r9
    call *%r11
    .if \keeps_result
    mov %rax, -8(%rbp)
    .endif
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    movaps 16*\n(%rsp), %xmm\n
    .endr
    lea -64(%rbp), %rsp
    .irp register, r10, r9, r8, rdi, rsi, rdx, rcx, rax
    pop %\register
    .endr
    pop %rbp
    .cfi_def_cfa rsp, 16
    .cfi_restore rbp
    pop %r11
    .cfi_def_cfa_offset 8
    ret
end \name
.endm

preserver arch_preserve_all, 0
preserver arch_preserve_but_result, 1

private arch_door_entry
    .cfi_undefined rip
    call door_serve
    mov $SYS_rt_sigreturn, %eax
    syscall
end arch_door_entry

private arch_call_on
    push %rbp
    .cfi_adjust_cfa_offset 8
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    mov %rdi, %rsp
    mov %rdx, %rdi
    call *%rsi
    leave
    .cfi_def_cfa rsp, 8
    .cfi_restore rbp
    ret
end arch_call_on

private arch_clone
    mov %rdx, %r9
    mov %rcx, %r8 /* the kernel reads neither without the flags that ask for them */
    mov $SYS_clone, %eax
    syscall
    test %rax, %rax
    jz 1f
    ret
1:  .cfi_undefined rip
    mov %r8, %rdi
    call *%r9
    xor %edi, %edi
    mov $SYS_exit, %eax
    syscall
end arch_clone
