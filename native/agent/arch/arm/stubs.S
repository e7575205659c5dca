#include <asm/unistd.h>

#include "arch/macros.S"
#include "arch/stubs.h"

    .syntax unified
    .arm

/* The first four arguments are put right below the others. */
.macro routed name
    .hidden route_\name
function \name
    push {r0-r3}
    .pad #16
    mov r0, sp
    push {r4, lr}
    .save {r4, lr}
    bl route_\name
    mov ip, r0
    pop {r4, lr}
    pop {r0-r3}
    bx ip
end \name
.endm

#define X(name) routed name;
ROUTED_HOOKS(X)

private arch_syscall
    mov ip, sp
    push {r4, r5, r7, lr}
    .save {r4, r5, r7, lr}
    mov r7, r0
    mov r0, r1
    mov r1, r2
    mov r2, r3
    ldm ip, {r3-r5}
    /* The door's wait has an instruction of its own. If a thread were put back at the one where it
     * is stopped, the kernel would restart the door's call in place of the thread's. */
    cmp r7, #__NR_ppoll
    subne ip, r7, #400
    cmpne ip, #14 /* ppoll_time64 */
    beq 1f
    svc 0
    pop {r4, r5, r7, pc}
1:  svc 0
    pop {r4, r5, r7, pc}
end arch_syscall

private arch_capture
    add r1, r0, #4*4
    stm r1, {r4-r11}
    str sp, [r0, #13*4]
    str lr, [r0, #14*4]
    str lr, [r0, #15*4]
    bx lr
end arch_capture

private arch_touch
label arch_touch_load
    ldrb r0, [r0]
    mov r0, #1
    bx lr
label arch_touch_fault
    mov r0, #0
    bx lr
end arch_touch

private arch_signal_return
    .cantunwind
    mov r7, #__NR_rt_sigreturn
    svc 0
end arch_signal_return

private arch_door_entry
    .cantunwind
    bl door_serve
    b arch_signal_return
end arch_door_entry

private arch_call_on
    push {r4, lr}
    .save {r4, lr}
    mov r4, sp
    .movsp r4
    mov sp, r0
    mov r0, r2
    blx r1
    mov sp, r4
    pop {r4, pc}
end arch_call_on

private arch_clone
    .cantunwind
    push {r4, r5, r7, lr}
    mov r4, r2 /* the kernel does not read these without the flags that ask for them */
    mov r5, r3
    mov r7, #__NR_clone
    svc 0
    cmp r0, #0
    popne {r4, r5, r7, pc}
    mov r0, r5
    blx r4
    mov r7, #__NR_exit
    svc 0
end arch_clone

/* The compiler's way to the thread pointer, which may change r0 alone. Before ARMv6K it is known
 * only to the kernel's helper. */
private __aeabi_read_tp
#if __ARM_ARCH >= 7
    mrc p15, 0, r0, c13, c0, 3
    bx lr
#else
    mvn r0, #0xf000
    sub pc, r0, #31
#endif
end __aeabi_read_tp

/* Every table names one of these, only so that an unwinder is linked in. An exception that passes
 * through a hook uses those of the program's own unwinder, so they are never called. */
.irp number, 0, 1, 2
    .globl __aeabi_unwind_cpp_pr\number
    .hidden __aeabi_unwind_cpp_pr\number
    .set __aeabi_unwind_cpp_pr\number, arch_touch_fault
.endr
