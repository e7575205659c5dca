/* `.eh_frame`: how to get from one frame's registers to its caller's.
 *
 * No allocation, no lock and no state: safe in a signal handler, after fork and under threads.
 * Tables are read only between their stated bounds, and stacks only through a `word_reader`. */
#pragma once

#include "cursor.h"
#include "registers.h"

struct cfi_tables {
    const uint8_t *header; /* .eh_frame_hdr, or NULL */
    const uint8_t *begin;  /* readable bytes that hold it and .eh_frame */
    const uint8_t *end;
    const uint8_t *entries; /* without a header: .eh_frame, to be searched from end to end */
    uintptr_t narrow_ra;    /* for a 32-bit file in a 64-bit reader, its REGISTER_RA; else 0 */
};

enum cfi_how {
    CFI_SAME,
    CFI_UNDEFINED,
    CFI_AT_OFFSET, /* saved at CFA + value */
    CFI_IS_OFFSET,
    CFI_IN_REGISTER,
    CFI_AT_EXPRESSION, /* value: where the expression is, from cfi_row.base */
    CFI_IS_EXPRESSION,
};

struct cfi_rule {
    int32_t how;
    int32_t value;
};

struct cfi_state {
    struct cfi_rule cfa; /* CFI_IN_REGISTER, plus cfa_offset, or CFI_IS_EXPRESSION */
    int32_t cfa_offset;
    struct cfi_rule registers[REGISTER_COUNT];
};

struct cfi_row {
    struct cfi_state state;
    const uint8_t *base;
    const uint8_t *end;
    uintptr_t function; /* the first address that the entry covers */
    uintptr_t size;     /* and how many, or 0 if the row is from no entry */
    bool signal_frame;
};

enum cfi_result {
    CFI_FOUND,
    CFI_ABSENT,
    CFI_MALFORMED,
    CFI_NO_CALL, /* only from ehabi.h: what was taken for a return address is none */
};

enum cfi_result cfi_find(const struct cfi_tables *tables, uintptr_t pc, struct cfi_row *row);

/* Steps `at` through .eh_frame. Returns the next function's entry, or NULL at the end. */
const uint8_t *cfi_next_entry(const struct cfi_tables *tables, const uint8_t **at,
                              uintptr_t *function);

/* The bytes of a rule's expression. */
struct cursor cfi_expression(const struct cfi_row *row, struct cfi_rule rule);

struct registers {
    uintptr_t value[REGISTER_COUNT];
    uintptr_t pc;
    bool interrupted; /* pc is where a signal struck, not a return address */
};

struct word_reader {
    bool (*read)(struct word_reader *self, uintptr_t address, uintptr_t *word);
};

/* An address inside the instruction that the frame was executing. */
static inline uintptr_t call_address(uintptr_t pc, bool interrupted) {
    return (pc & ~(uintptr_t)CODE_MODE_BIT) - !interrupted;
}

/* Turns a frame's registers into its caller's. Returns false, with them unchanged, if it cannot. */
bool cfi_step(const struct cfi_row *row, struct registers *registers, struct word_reader *memory);
