/* x86-64 functions that call malloc and have no unwind tables, or wrong ones. */
#include "common.h"

#define FUNCTION(name, before, after)                                                           \
    void *name(size_t);                                                                         \
    __asm__(".text; .type " #name ", @function; " #name ": " before "; call malloc@PLT; " after \
            "; .size " #name ", . - " #name)
#define LYING(name, lie) \
    FUNCTION(name, ".cfi_startproc; sub $8, %rsp; " lie, "add $8, %rsp; ret; .cfi_endproc")

FUNCTION(frameless, "sub $8, %rsp", "add $8, %rsp; ret");
FUNCTION(wild_pointer, "push %rbp; mov $0x10000, %rbp", "pop %rbp; ret");
LYING(far_frame, ".cfi_def_cfa_offset 0x7000000");
LYING(no_progress, ".cfi_def_cfa_offset 0");
LYING(unknown_opcode, ".cfi_escape 0x3f");
LYING(null_expression, ".cfi_escape 0x0f, 2, 0x30, 0x06");
LYING(wrong_slot, "movq $0x12345, (%rsp)");
LYING(null_slot, "movq $0, (%rsp)");
FUNCTION(framed, "push %rbp; mov %rsp, %rbp", "pop %rbp; ret");

APART void caller(void *(*function)(size_t), size_t size) {
    use(function(size));
}

int main(void) {
    void *(*const functions[])(size_t) = {frameless,   wild_pointer,   far_frame,
                                          no_progress, unknown_opcode, null_expression,
                                          wrong_slot,  null_slot,      framed};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        caller(functions[i], 1001 + i);
}
