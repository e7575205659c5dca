/* Decides by its fields whether an event is written.
 *
 * The collector compiles each --filter to a rule: RULE_FILTER, a glob, a space and a program. A
 * program is in postfix order, and each of its items is an operation's letter, its operand and a
 * comma. An operand is a number in hexadecimal, or text in which %XX stands for a byte.
 *
 * Binding turns the rules into steps for one tracepoint, so no name or type is looked at for each
 * event. No allocation, no state and no recursion: safe anywhere. Floats are compared as bits,
 * since the program may have made the FPU trap, and may be reading its flags. */
#pragma once

#include "description.h"

#define RULE_FILTER 'F'
#define FILTER_DEPTH 16 /* the values that wait for an operator; the compiler allows no more */
#define FILTER_STAR 1   /* the byte in a pattern that matches anything */

enum filter_operation {
    FILTER_INTEGER = 'i',
    FILTER_REAL = 'f', /* the bits of a double */
    FILTER_TEXT = 's',
    FILTER_PATTERN = 'p',
    FILTER_FIELD = 'n',
    FILTER_CONTEXT = '$',
    FILTER_INDEX = '[', /* of the field just before */

    FILTER_PLUS = '+',
    FILTER_MINUS = '-',
    FILTER_NOT = '!',
    FILTER_INVERT = '~',

    FILTER_LEFT = 'l',
    FILTER_RIGHT = 'r',
    FILTER_BIT_AND = '&',
    FILTER_BIT_XOR = '^',
    FILTER_BIT_OR = '|',
    FILTER_COMPARE = '?', /* its operand has the orders that make it true */

    FILTER_AND = 'A', /* these two stand between their sides, and FILTER_JOIN after the second */
    FILTER_OR = 'O',
    FILTER_JOIN = 'J',
    FILTER_REQUIRE = 'R', /* ends a program */
};

enum { ORDER_LESS = 1, ORDER_EQUAL = 2, ORDER_GREATER = 4, ORDER_NONE = 8 };

/* The words of an event's context. The name is a run, and so has two. */
enum { CONTEXT_PID, CONTEXT_TID, CONTEXT_CPU, CONTEXT_NAME, CONTEXT_WORDS = CONTEXT_NAME + 2 };

struct filter {
    bool fits;        /* false if a field is missing or of the wrong type: no event passes */
    uint8_t contexts; /* a bit for each word of the context that it reads */
    uint16_t step_count;
    struct filter_step {
        char operation;
        char type, right_type; /* of what it loads, or of what it works on */
        uint8_t size;
        uint8_t word;
        bool is_item, is_swapped;
        uint64_t values[2]; /* a constant, a run, an index, the orders, or the step to go on from */
    } steps[];              /* and then their texts */
};

typedef bool filter_matcher(const char *glob, const char *name);

/* The bytes that binding needs, or 0 if no filter is for this name. `rules` are as for
 * `rules_apply`. */
size_t filter_size(const char *rules, const char *name, filter_matcher *matches);

/* `filter` is that many zero bytes, and will point to nothing outside them. `text` is what
 * `description` was parsed from. */
void filter_bind(struct filter *filter, const char *rules, const struct description *description,
                 const char *text, filter_matcher *matches);

bool filter_passes(const struct filter *filter, const uint64_t *words, const uint64_t *context);

/* A field's name is spelt as readers show it. */
static inline char filter_name_letter(char letter) {
    bool is_plain = (uint8_t)((letter | 0x20) - 'a') < 26 || (uint8_t)(letter - '0') < 10;
    return is_plain ? letter : '_';
}
