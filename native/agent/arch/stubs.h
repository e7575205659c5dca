/* Routines that each architecture writes in assembly. All are safe anywhere. */
#pragma once

/* These functions cannot be wrapped in an ordinary call: the loader's look at their return
 * address, and the others may return twice or on another stack. The stub for NAME calls route_NAME
 * with the arguments in an array, and jumps to the function that it returns. */
#define ROUTED_HOOKS(X) X(dlopen) X(dlmopen) X(vfork) X(clone) X(syscall)

#ifndef __ASSEMBLER__
#include "arch.h"

#define X(name) void *route_##name(const uintptr_t *arguments);
ROUTED_HOOKS(X)
#undef X

/* Stores the caller's preserved registers, sp and pc, as they will be when this returns. */
void arch_capture(struct registers *registers);

/* Reads a byte. A fault handler that finds pc at arch_touch_load may send it to arch_touch_fault,
 * and the result is then false. */
bool arch_touch(uintptr_t address);
extern const char arch_touch_load[], arch_touch_fault[];

void arch_signal_return(void);

/* A compiler that sees a whole function may count on the registers that it leaves alone. These call
 * a detour's hook, with the function's return address as its sixth argument, and keep every
 * register, or all but the result. */
extern const char arch_preserve_all[], arch_preserve_but_result[];

/* Calls door_serve, and returns through the signal frame at which its stack ends. */
extern const char arch_door_entry[];
void door_serve(void);

/* Calls function(argument) on the given stack. */
void arch_call_on(void *stack_top, void (*function)(void *), void *argument);

/* Runs function(argument) in a new process on the given stack, and returns its pid or -errno. */
long arch_clone(unsigned long flags, void *stack_top, void (*function)(void *), void *argument);
#endif
