#include <asm/unistd.h>

#include "arch/macros.S"
#include "arch/stubs.h"

.macro save register
    push %\register
    .cfi_adjust_cfa_offset 4
    .cfi_rel_offset \register, 0
.endm

.macro restore register
    pop %\register
    .cfi_adjust_cfa_offset -4
    .cfi_restore \register
.endm

/* The arguments are an array already. */
.macro routed name
    .hidden route_\name
function \name
    lea 4(%esp), %eax
    sub $12, %esp
    .cfi_adjust_cfa_offset 12
    mov %eax, (%esp)
    call route_\name
    add $12, %esp
    .cfi_adjust_cfa_offset -12
    jmp *%eax
end \name
.endm

#define X(name) routed name;
ROUTED_HOOKS(X)

private arch_syscall
    .irp register, ebp, edi, esi, ebx
    save \register
    .endr
    mov 20(%esp), %eax
    mov 24(%esp), %ebx
    mov 28(%esp), %ecx
    mov 32(%esp), %edx
    mov 36(%esp), %esi
    mov 40(%esp), %edi
    mov 44(%esp), %ebp
    int $0x80
    .irp register, ebx, esi, edi, ebp
    restore \register
    .endr
    ret
end arch_syscall

private arch_capture
    mov 4(%esp), %ecx
    mov %ebx, 3*4(%ecx)
    lea 4(%esp), %eax
    mov %eax, 4*4(%ecx)
    mov %ebp, 5*4(%ecx)
    mov %esi, 6*4(%ecx)
    mov %edi, 7*4(%ecx)
    mov (%esp), %eax
    mov %eax, 9*4(%ecx)
    ret
end arch_capture

private arch_touch
    mov 4(%esp), %eax
label arch_touch_load
    movzbl (%eax), %eax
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
    mov $__NR_rt_sigreturn, %eax
    int $0x80

private arch_door_entry
    .cfi_undefined eip
    call door_serve
    jmp arch_signal_return
end arch_door_entry

private arch_call_on
    save ebp
    mov %esp, %ebp
    .cfi_def_cfa_register ebp
    mov 8(%ebp), %esp
    sub $12, %esp
    push 16(%ebp)
    call *12(%ebp)
    leave
    .cfi_def_cfa esp, 4
    .cfi_restore ebp
    ret
end arch_call_on

private arch_clone
    save ebx
    mov 8(%esp), %ebx
    mov 12(%esp), %ecx
    sub $16, %ecx
    mov 20(%esp), %eax
    mov %eax, (%ecx)
    mov 16(%esp), %edx /* the kernel does not read it without the flag that asks for it */
    mov $__NR_clone, %eax
    int $0x80
    test %eax, %eax
    jz 1f
    restore ebx
    ret
1:  .cfi_undefined eip
    call *%edx
    xor %ebx, %ebx
    mov $__NR_exit, %eax
    int $0x80
end arch_clone
