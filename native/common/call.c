#include "call.h"

#include "tracee.h"

#define NONE (-1)

/* Written out, since a collector meets two architectures and may be built with old headers. */
static const struct {
    uint8_t name;
    int16_t numbers[ABIS];
    uint8_t timeout; /* the argument that limits a wait which fails with EINTR */
} calls[] = {
    {CALL_READ, {0, 3, 63, 3, NONE}, 0},
    {CALL_PREAD, {17, 180, 67, 180, NONE}, 0},
    {CALL_READV, {19, 145, 65, 145, NONE}, 0},
    {CALL_PREADV, {295, 333, 69, 361, NONE}, 0},
    {CALL_PREADV2, {327, 378, 286, 392, NONE}, 0},
    {CALL_WRITE, {1, 4, 64, 4, NONE}, 0},
    {CALL_PWRITE, {18, 181, 68, 181, NONE}, 0},
    {CALL_WRITEV, {20, 146, 66, 146, NONE}, 0},
    {CALL_PWRITEV, {296, 334, 70, 362, NONE}, 0},
    {CALL_PWRITEV2, {328, 379, 287, 393, NONE}, 0},
    {CALL_RECV, {NONE, NONE, NONE, 291, 10}, 0},
    {CALL_RECVFROM, {45, 371, 207, 292, 12}, 0},
    {CALL_RECVMSG, {47, 372, 212, 297, 17}, 0},
    {CALL_RECVMMSG, {299, 337, 243, 365, 19}, 0},
    {CALL_RECVMMSG, {NONE, 417, NONE, 417, NONE}, 0}, /* with 64-bit time, as others below */
    {CALL_SEND, {NONE, NONE, NONE, 289, 9}, 0},
    {CALL_SENDTO, {44, 369, 206, 290, 11}, 0},
    {CALL_SENDMSG, {46, 370, 211, 296, 16}, 0},
    {CALL_SENDMMSG, {307, 345, 269, 374, 20}, 0},
    {CALL_GETRANDOM, {318, 355, 278, 384, NONE}, 0},
    {CALL_SENDFILE, {40, 187, 71, 187, NONE}, 0},
    {CALL_SENDFILE, {NONE, 239, NONE, 239, NONE}, 0},
    {CALL_SPLICE, {275, 313, 76, 340, NONE}, 0},
    {CALL_COPY_FILE_RANGE, {326, 377, 285, 391, NONE}, 0},
    {CALL_IO_GETEVENTS, {208, 247, 4, 245, NONE}, 4},
    {CALL_IO_GETEVENTS, {333, 385, 292, 399, NONE}, 4},
    {CALL_IO_GETEVENTS, {NONE, 416, NONE, 416, NONE}, 4},
    {CALL_IO_URING_ENTER, {426, 426, 426, 426, NONE}, 0},
    {CALL_SOCKETCALL, {NONE, 102, NONE, NONE, NONE}, 0},
    {CALL_CONNECTION, {42, 362, 203, 283, 3}, 0},
    {CALL_CONNECTION, {43, NONE, 202, 285, 5}, 0},
    {CALL_CONNECTION, {288, 364, 242, 366, 18}, 0},
    {CALL_EPOLL_WAIT, {232, 256, NONE, 252, NONE}, 3},
    {CALL_EPOLL_WAIT, {281, 319, 22, 346, NONE}, 3},
    {CALL_EPOLL_WAIT, {441, 441, 441, 441, NONE}, 3},
    {CALL_WAIT, {128, 177, 137, 177, NONE}, 2},
    {CALL_WAIT, {NONE, 421, NONE, 421, NONE}, 2},
    {CALL_WAIT, {65, NONE, 193, 298, NONE}, 0},
    {CALL_WAIT, {220, NONE, 192, 312, NONE}, 3},
    {CALL_WAIT, {NONE, 420, NONE, 420, NONE}, 3},
    {CALL_CLOSE, {3, 6, 57, 6, NONE}, 0},
};

enum call_name call_name(enum abi abi, long number) {
    for (size_t i = 0; number >= 0 && i < COUNT_OF(calls); i++)
        if (calls[i].numbers[abi] == number)
            return calls[i].name;
    return CALL_OTHER;
}

int call_timeout_argument(enum abi abi, long number) {
    for (size_t i = 0; number >= 0 && i < COUNT_OF(calls); i++)
        if (calls[i].numbers[abi] == number)
            return calls[i].timeout;
    return 0;
}

long call_number(enum abi abi, enum call_name name) {
    for (size_t i = 0; i < COUNT_OF(calls); i++)
        if (calls[i].name == name)
            return calls[i].numbers[abi];
    return NONE;
}

bool call_read_words(const struct call *call, uintptr_t address, uintptr_t *words, size_t count) {
    if (!tracee_read(call->tid, address, words, count * call_word_bytes(call)))
        return false;
    for (size_t i = count; call_word_bytes(call) < sizeof *words && i--;)
        words[i] = (uint32_t)((uint64_t)words[i / 2] >> i % 2 * 32);
    return true;
}

bool call_write_words(const struct call *call, uintptr_t address, const uintptr_t *words,
                      size_t count) {
    bool in_pairs = call_word_bytes(call) < sizeof *words;
    for (size_t i = 0; i < count; i += 1 + in_pairs, address += sizeof *words) {
        uintptr_t word = in_pairs ? (uint32_t)words[i] | (uint64_t)words[i + 1] << 32 : words[i];
        if (tracee_request(PTRACE_POKEDATA, call->tid, address, word))
            return false;
    }
    return true;
}
