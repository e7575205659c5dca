#include "bpf.h"

static bool compute(uint16_t operation, uint32_t *left, uint32_t right) {
    /* clang-format off */
    switch (operation) {
    case BPF_ADD: *left += right; return true;
    case BPF_SUB: *left -= right; return true;
    case BPF_MUL: *left *= right; return true;
    case BPF_DIV: *left /= right ? right : 1; return right;
    case BPF_AND: *left &= right; return true;
    case BPF_OR: *left |= right; return true;
    case BPF_XOR: *left ^= right; return true;
    case BPF_LSH: *left <<= right % 32; return true;
    case BPF_RSH: *left >>= right % 32; return true;
    case BPF_NEG: *left = -*left; return true;
    default: return false;
    }
    /* clang-format on */
}

static uint32_t jump(const struct sock_filter *step, uint32_t left, uint32_t right) {
    uint16_t test = BPF_OP(step->code);
    bool taken = test == BPF_JEQ   ? left == right
                 : test == BPF_JGT ? left > right
                 : test == BPF_JGE ? left >= right
                                   : (left & right) != 0;
    return test == BPF_JA ? step->k : taken ? step->jt : step->jf;
}

/* Jumps only go forward, so it ends. */
uint32_t bpf_action(const struct sock_filter *code, size_t length,
                    const struct seccomp_data *call) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t pc = 0; pc < length; pc++) {
        const struct sock_filter *step = &code[pc];
        uint32_t k = step->k, operand = BPF_SRC(step->code) == BPF_X ? x : k;
        uint32_t *target = BPF_CLASS(step->code) == BPF_LDX ? &x : &a;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
        case BPF_LDX:
            if (BPF_MODE(step->code) == BPF_ABS && k <= sizeof *call - 4)
                __builtin_memcpy(target, (const char *)call + k, 4);
            else if (BPF_MODE(step->code) == BPF_MEM)
                *target = memory[k % BPF_MEMWORDS];
            else
                *target = BPF_MODE(step->code) == BPF_LEN ? sizeof *call : k;
            break;
        case BPF_ST:
        case BPF_STX:
            memory[k % BPF_MEMWORDS] = BPF_CLASS(step->code) == BPF_ST ? a : x;
            break;
        case BPF_ALU:
            if (!compute(BPF_OP(step->code), &a, operand))
                return SECCOMP_RET_KILL;
            break;
        case BPF_JMP:
            pc += jump(step, a, operand);
            break;
        case BPF_MISC:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
            break;
        default:
            return (BPF_RVAL(step->code) == BPF_A ? a : k) & SECCOMP_RET_ACTION_FULL;
        }
    }
    return SECCOMP_RET_KILL;
}
