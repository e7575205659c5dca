#include "moves.h"

#define PARTS_OF_LEVEL 64
/* Much of a huge heap may be untouched, and must not hide a move of the rest. */
#define ALWAYS_LARGE_BYTES (64u << 20)
#define ALLOWED_BYTES_PER_SECOND 128
#define ALLOWED_BYTES_AT_ONCE (64u << 10)
#define NS_PER_BYTE (SECOND_NS / ALLOWED_BYTES_PER_SECOND)
#define CREDIT_NS (ALLOWED_BYTES_AT_ONCE * NS_PER_BYTE)

uint64_t moves_threshold(uint64_t level) {
    return MIN(MAX(level / PARTS_OF_LEVEL, LEAST_MOVE_BYTES), ALWAYS_LARGE_BYTES);
}

struct move moves_measure(struct moves *moves, const uint64_t figures[FIGURES]) {
    struct move move = {0};
    uint64_t largest = 0;
    for (int i = 0; i < FIGURES; i++) {
        uint64_t high = MAX(figures[i], moves->written[i]);
        uint64_t bytes = high - MIN(figures[i], moves->written[i]);
        moves->highest[i] = MAX(moves->highest[i], moves->written[i]);
        largest = MAX(largest, bytes);
        if (bytes < moves_threshold(high))
            continue;
        move.bytes = MAX(move.bytes, bytes);
        move.is_new_high |= figures[i] > moves->highest[i] + moves->highest[i] / PARTS_OF_LEVEL;
    }
    if (!move.bytes && moves->is_settling && largest >= LEAST_MOVE_BYTES)
        move = (struct move){largest, .is_tail = true};
    moves->is_settling = false;
    move.bytes = move.bytes ? move.bytes : moves->withheld;
    return move;
}

/* Each size is four times the one before. */
static uint64_t *allowance_of(struct moves *moves, struct move move) {
    int doublings = 63 - __builtin_clzll(move.bytes / LEAST_MOVE_BYTES | 1);
    return &moves->paid_until[MIN(doublings / 2, MOVE_SIZES - 1)];
}

static bool is_free(struct move move) {
    return move.is_new_high || move.bytes >= ALWAYS_LARGE_BYTES;
}

bool moves_admit(struct moves *moves, struct move move, uint64_t now) {
    bool is_admitted = is_free(move) || *allowance_of(moves, move) < now + CREDIT_NS;
    moves->withheld = is_admitted || move.is_tail ? 0 : move.bytes;
    return is_admitted;
}

void moves_pay(struct moves *moves, struct move move, size_t bytes_written, uint64_t now) {
    uint64_t *paid_until = allowance_of(moves, move);
    moves->is_settling = !move.is_tail;
    /* The debt has a limit, or one move of very many sites would silence its size for days. */
    if (!is_free(move))
        *paid_until = MIN(MAX(*paid_until, now) + bytes_written * NS_PER_BYTE, now + 2 * CREDIT_NS);
}
