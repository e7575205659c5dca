#include "sandbox.h"

#include <linux/filter.h>
#include <linux/seccomp.h>

#include "arch.h"
#include "arena.h"
#include "sys.h"
#include "text.h"

struct sandbox_filter {
    struct sandbox_filter *next;
    uint32_t withdrawn;
    uint32_t length; /* 0 forbids everything */
    struct sock_filter code[];
};

struct sandbox_filter *sandbox_filters;

/* Stands in for a filter that could not be copied. It counts its uses, as it may have several. */
static struct sandbox_filter opaque;
static uint32_t opaque_uses;
static long installed_count;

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

/* Classic BPF, as far as seccomp accepts it. Jumps only go forward, so it ends. */
static bool run(const struct sandbox_filter *filter, const struct seccomp_data *call) {
    uint32_t a = 0, x = 0, memory[BPF_MEMWORDS] = {0};
    for (uint64_t pc = 0; pc < filter->length; pc++) {
        const struct sock_filter *step = &filter->code[pc];
        uint32_t k = step->k, operand = BPF_SRC(step->code) == BPF_X ? x : k;
        uint32_t *target = BPF_CLASS(step->code) == BPF_LDX ? &x : &a;
        switch (BPF_CLASS(step->code)) {
        case BPF_LD:
        case BPF_LDX:
            if (BPF_MODE(step->code) == BPF_ABS && k <= sizeof *call - 4)
                memcpy(target, (const char *)call + k, 4);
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
                return false;
            break;
        case BPF_JMP:
            pc += jump(step, a, operand);
            break;
        case BPF_MISC:
            a = x = BPF_MISCOP(step->code) == BPF_TAX ? a : x;
            break;
        default:
            k = (BPF_RVAL(step->code) == BPF_A ? a : k) & SECCOMP_RET_ACTION_FULL;
            return k == SECCOMP_RET_ALLOW || k == SECCOMP_RET_LOG;
        }
    }
    return false;
}

bool sandbox_allows(long number, const long arguments[6]) {
    struct seccomp_data call = {number, ARCH_AUDIT, (uintptr_t)sys_call, {0}};
    for (int i = 0; i < 6; i++)
        call.args[i] = (unsigned long)arguments[i];
    if (LOAD(opaque_uses))
        return false;
    for (struct sandbox_filter *filter = LOAD(sandbox_filters); filter; filter = filter->next)
        if (filter != &opaque && !LOAD(filter->withdrawn) && !run(filter, &call))
            return false;
    return true;
}

struct sandbox_filter *sandbox_add_strict(void) {
    FETCH_ADD(opaque_uses, 1);
    SWAP_IF(sandbox_filters, NULL, &opaque);
    return &opaque;
}

struct sandbox_filter *sandbox_add(const void *program) {
    const struct sock_fprog *given = program;
    /* Libraries pass bad pointers on purpose, to learn which flags the kernel knows. */
    if (!sys_readable((uintptr_t)given) || !sys_readable((uintptr_t)given->filter) || !given->len ||
        !sys_readable((uintptr_t)(given->filter + given->len - 1)))
        return sandbox_add_strict();
    size_t size = given->len * sizeof(struct sock_filter);
    struct sandbox_filter *filter = arena_take(sizeof *filter + size);
    if (!filter)
        return sandbox_add_strict();
    filter->length = given->len;
    memcpy(filter->code, given->filter, size);
    do
        filter->next = LOAD(sandbox_filters);
    while (!SWAP_IF(sandbox_filters, filter->next, filter));
    return filter;
}

void sandbox_settle(struct sandbox_filter *filter, bool installed) {
    if (installed)
        FETCH_ADD(installed_count, 1);
    else if (filter != &opaque)
        STORE(filter->withdrawn, 1);
    else if (FETCH_ADD(opaque_uses, -1) == 1)
        SWAP_IF(sandbox_filters, &opaque, NULL);
}

bool sandbox_reconcile(long count) {
    if (count <= LOAD(installed_count))
        return true;
    sandbox_add_strict();
    return false;
}
