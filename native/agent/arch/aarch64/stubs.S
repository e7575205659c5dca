#include <sys/syscall.h>

#include "arch/macros.S"
#include "arch/stubs.h"

.macro routed name
function \name
    stp x29, x30, [sp, -80]!
    .cfi_def_cfa_offset 80
    .cfi_offset x29, -80
    .cfi_offset x30, -72
    mov x29, sp
    stp x0, x1, [sp, 16]
    stp x2, x3, [sp, 32]
    stp x4, x5, [sp, 48]
    stp x6, x7, [sp, 64]
    add x0, sp, 16
    bl route_\name
    mov x16, x0 /* a jump through x16 may land on a call's branch target marker */
    ldp x0, x1, [sp, 16]
    ldp x2, x3, [sp, 32]
    ldp x4, x5, [sp, 48]
    ldp x6, x7, [sp, 64]
    ldp x29, x30, [sp], 80
    .cfi_def_cfa_offset 0
    .cfi_restore x29
    .cfi_restore x30
    br x16
end \name
.endm

#define X(name) routed name;
ROUTED_HOOKS(X)

private arch_capture
    stp x19, x20, [x0, 19*8]
    stp x21, x22, [x0, 21*8]
    stp x23, x24, [x0, 23*8]
    stp x25, x26, [x0, 25*8]
    stp x27, x28, [x0, 27*8]
    stp x29, x30, [x0, 29*8]
    mov x1, sp
    stp x1, x30, [x0, 31*8]
    ret
end arch_capture

private arch_touch
label arch_touch_load
    ldrb w0, [x0]
    mov w0, 1
    ret
label arch_touch_fault
    mov w0, 0
    ret
end arch_touch

private arch_signal_return
    mov x8, SYS_rt_sigreturn
    svc 0
end arch_signal_return

/* The hook is in x17. No caller counts on that or on x16, which a linker's veneer may use. */
.macro preserver name, keeps_result
private \name
    stp x29, x30, [sp, -160]!
    .cfi_def_cfa_offset 160
    .cfi_offset x29, -160
    .cfi_offset x30, -152
    mov x29, sp
    .cfi_def_cfa_register x29
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    str x\n, [x29, 16 + 8*\n]
    .endr
    str x18, [x29, 144]
    sub sp, sp, 512
    mov x16, sp
    st1 {v0.2d-v3.2d}, [x16], 64
    st1 {v4.2d-v7.2d}, [x16], 64
    st1 {v8.2d-v11.2d}, [x16], 64
    st1 {v12.2d-v15.2d}, [x16], 64
    st1 {v16.2d-v19.2d}, [x16], 64
    st1 {v20.2d-v23.2d}, [x16], 64
    st1 {v24.2d-v27.2d}, [x16], 64
    st1 {v28.2d-v31.2d}, [x16], 64
    mov x5, x30
    blr x17
    .if \keeps_result
    str x0, [x29, 16]
    .endif
    mov x16, sp
    ld1 {v0.2d-v3.2d}, [x16], 64
    ld1 {v4.2d-v7.2d}, [x16], 64
    ld1 {v8.2d-v11.2d}, [x16], 64
    ld1 {v12.2d-v15.2d}, [x16], 64
    ld1 {v16.2d-v19.2d}, [x16], 64
    ld1 {v20.2d-v23.2d}, [x16], 64
    ld1 {v24.2d-v27.2d}, [x16], 64
    ld1 {v28.2d-v31.2d}, [x16], 64
    .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
    ldr x\n, [x29, 16 + 8*\n]
    .endr
    ldr x18, [x29, 144]
    mov sp, x29
    ldp x29, x30, [sp], 160
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
end \name
.endm

preserver arch_preserve_all, 0
preserver arch_preserve_but_result, 1

private arch_door_entry
    .cfi_undefined x30
    bl door_serve
    mov x8, SYS_rt_sigreturn
    svc 0
end arch_door_entry

private arch_call_on
    stp x29, x30, [sp, -16]!
    mov x29, sp
    .cfi_def_cfa x29, 16
    .cfi_offset x29, -16
    .cfi_offset x30, -8
    mov sp, x0
    mov x0, x2
    blr x1
    mov sp, x29
    ldp x29, x30, [sp], 16
    .cfi_def_cfa sp, 0
    .cfi_restore x29
    .cfi_restore x30
    ret
end arch_call_on

private arch_clone
    mov x9, x2
    mov x10, x3
    mov x8, SYS_clone
    svc 0
    cbz x0, 1f
    ret
1:  .cfi_undefined x30
    mov x0, x10
    blr x9
    mov x0, 0
    mov x8, SYS_exit
    svc 0
end arch_clone
