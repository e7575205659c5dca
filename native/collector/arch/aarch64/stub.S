#include <sys/syscall.h>

#include "arch/calling.h"

    .section .rodata
    .p2align 2
    .globl calling_stub, calling_stub_end
calling_stub:
    ldr x16, [x19, MAILBOX_FUNCTION]
    blr x16
    str x0, [x19, MAILBOX_RESULT]
    mov x0, 1
    add x1, x19, MAILBOX_DONE
    stlr x0, [x1]
    mov x0, 0
    mov x1, 0
    add x2, x19, MAILBOX_PATIENCE
    mov x3, 0
    mov x8, SYS_ppoll
    svc 0
    ldp x0, x1, [x19, MAILBOX_ERRNO]
    str w1, [x0]
    ldp x0, x1, [x19, MAILBOX_DLERROR]
    str x1, [x0]
    mov x8, SYS_rt_sigreturn
    svc 0
calling_stub_end:

    .section .note.GNU-stack, "", %progbits
