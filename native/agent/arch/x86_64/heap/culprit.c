#include "culprit.h"

#include "instruction.h"
#include "unwind/rules.h"

enum { NARROW = 0x66, DOUBLE = 0xf2, SINGLE = 0xf3, ESCAPE = 0x0f, WIDE = 0x48 };

static bool is_among(uint8_t opcode, const char *list) {
    while (*list && (uint8_t)*list != opcode)
        list++;
    return *list;
}

/* Of an opcode that follows 0F. `prefix` tells SSE's scalars from its vectors. */
static unsigned escaped_width(uint8_t opcode, uint8_t prefix, unsigned full) {
    if (is_among(opcode, "\xb6\xb7\xbe\xbf")) /* movzx, movsx */
        return 1 + opcode % 2;
    if (opcode == 0xaf || opcode >> 4 == 4) /* imul, cmov */
        return full;
    if (opcode == 0x2e || opcode == 0x2f) /* comparisons */
        return prefix == NARROW ? 8 : 4;
    if (prefix != DOUBLE && prefix != SINGLE)
        return 0;
    if (opcode == 0x2a) /* from an integer */
        return full;
    if (opcode == 0x7e) /* movq */
        return 8;
    return !is_among(opcode, "\x10\x2c\x2d\x51\x58\x59\x5a\x5c\x5d\x5e\x5f") ? 0
           : prefix == DOUBLE                                                ? 8
                                                                             : 4;
}

static unsigned load_width(const uint8_t *code, const struct instruction *instruction) {
    if (!instruction->operand_at || code[instruction->operand_at] >> 6 == 3)
        return 0;
    const uint8_t *at = code, *opcode = code + instruction->opcode_at;
    uint8_t prefix = 0;
    for (; is_among(*at, "\x26\x2e\x36\x3e\x64\x65\x66\x67\xf0\xf2\xf3"); at++)
        prefix = *at == NARROW || *at >= DOUBLE ? *at : prefix;
    unsigned full = (*at & 0xf8) == WIDE ? 8 : prefix == NARROW ? 2 : 4;
    at += *at >> 4 == 4;
    if (instruction->is_escaped)
        return *at == ESCAPE && at + 1 == opcode ? escaped_width(*opcode, prefix, full) : 0;
    if (*opcode == 0x63) /* movsxd */
        return 4;
    if (*opcode < 0x40 || is_among(*opcode, "\x69\x6b\x80\x81\x83\x84\x85\x8a\x8b\xf6\xf7"))
        return *opcode % 2 ? full : 1;
    return 0;
}

/* Most instructions with a longer opcode only read, so those that may store are listed. The maps
 * are not told apart, which errs towards a store. */
static bool only_reads(const uint8_t *code, const struct instruction *instruction) {
    uint8_t opcode = code[instruction->opcode_at];
    if (instruction->is_escaped)
        return opcode >> 4 != 9 && opcode >> 4 != 0xa && /* setcc, shld, bts, scatters */
               !is_among(opcode, "\x11\x13\x14\x15\x16\x17\x19\x1b\x1d\x29\x2b\x2e\x2f\x39\x3b\x63"
                                 "\x7e\x7f\x8a\x8b\x8e\xb0\xb1\xb3\xba\xbb\xc0\xc1\xc3\xc7\xd6\xe7"
                                 "\xf1\xf7");
    unsigned operation = code[instruction->operand_at] >> 3 & 7;
    return opcode < 0x40                      ? opcode & 2 || opcode >= 0x38 /* cmp */
           : is_among(opcode, "\x80\x81\x83") ? operation == 7
           : is_among(opcode, "\xf6\xf7")     ? operation >> 1 != 1 /* not, neg */
                                              : is_among(opcode, "\x63\x69\x6b\x84\x85\x8a\x8b");
}

/* Such a one may trap before it is done, and the instruction before it is then innocent. */
static bool repeats(const uint8_t *code) {
    return (*code == DOUBLE || *code == SINGLE) && code[1 + (code[1] >> 4 == 4)] >> 4 == 0xa;
}

/* x86 cannot be read backwards, so this goes forwards from the function's start. */
struct culprit culprit_before(uintptr_t pc) {
    struct rule rule;
    struct cfi_row row;
    struct instruction instruction;
    uintptr_t at = rule_compile(pc, true, &rule, &row) == CFI_FOUND && row.size ? row.function : pc;
    if (at < pc && repeats((const uint8_t *)pc))
        at = pc;
    for (; at < pc && instruction_decode((const uint8_t *)at, pc - at, at, &instruction);
         at += instruction.size) {
        const uint8_t *code = (const uint8_t *)at;
        bool may_push =
            !instruction.is_escaped && is_among(code[instruction.opcode_at], "\x8f\xff");
        if (at + instruction.size == pc && instruction.flow == FLOW_ON)
            return (struct culprit){may_push ? 0 : at, load_width(code, &instruction),
                                    only_reads(code, &instruction)};
    }
    return (struct culprit){0};
}
