#include "finishing.h"

#include <string.h>

#include "finisher.h"
#include "machine.h"
#include "narrow.h"
#include "resume.h"

struct snapshot finishing_left_out(const struct snapshot *given) {
    static const uint8_t argument_registers[CALL_ARGUMENTS] = MACHINE_SYSCALL_ARGUMENTS;
    struct snapshot snapshot = *given;
    struct registers *registers = &snapshot.registers;
    struct call call = {given->tid, WALKS_NARROW && given->is_other_abi ? ABI_I386 : MACHINE_ABI,
                        .pc = registers->pc, .sp = registers->value[REGISTER_SP]};
    size_t width = call_word_bytes(&call);
    uintptr_t mark = 0;
    if (given->size >= (JOB_MARK + 1) * width)
        memcpy(&mark, (const uint8_t *)given->stack + JOB_MARK * width, width);
    else if (given->is_still)
        read_memory(call.tid, call.sp + JOB_MARK * width, &mark, width);
    if (likely(!finisher_has(call.pc, mark)) || !resume_unwrap(&call))
        return snapshot;

    size_t skipped = MIN(call.sp - registers->value[REGISTER_SP], snapshot.size);
    snapshot.stack = skipped ? (const uint8_t *)snapshot.stack + skipped : snapshot.stack;
    snapshot.size -= skipped;
    registers->pc = call.pc & ~(uintptr_t)CODE_MODE_BIT;
    registers->value[REGISTER_SP] = call.sp;
    for (int i = 0; i < CALL_ARGUMENTS; i++)
        registers->value[argument_registers[i]] = call.arguments[i];
    if (snapshot.is_other_abi) /* so that the arguments are taken from where they now are */
        snapshot.known &= ~(1u << REGISTER_RA);
    return snapshot;
}
