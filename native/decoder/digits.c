#include "digits.h"

#define ONES(s) s "0", s "1", s "2", s "3", s "4", s "5", s "6", s "7", s "8", s "9"
#define TENS(s)                                                                                \
    ONES(s "0"), ONES(s "1"), ONES(s "2"), ONES(s "3"), ONES(s "4"), ONES(s "5"), ONES(s "6"), \
        ONES(s "7"), ONES(s "8"), ONES(s "9")

const char three_digits[1000][4] = {TENS("0"), TENS("1"), TENS("2"), TENS("3"), TENS("4"),
                                    TENS("5"), TENS("6"), TENS("7"), TENS("8"), TENS("9")};

char *spell_padded(char *at, uint64_t value, unsigned width) {
    if (value >= TEN_TO_THE_8 || width > 8) {
        at = spell_padded(at, value / TEN_TO_THE_8, width > 8 ? width - 8 : 1);
        return spell_last(at, eight_digits(value % TEN_TO_THE_8), 8);
    }
    uint64_t digits = eight_digits(value);
    return spell_last(at, digits, 8 - __builtin_ctzll(digits | UINT64_C(1) << 8 * (8 - width)) / 8);
}
