/* A tracepoint's description, and the rules that switch it on. No allocation and no state: safe
 * anywhere.
 *
 *   FORKTAIL1|KIND|LEVEL|PROVIDER:NAME|TYPE FIELD;TYPE FIELD;enum FIELD LABEL, LABEL;
 *
 * A type is i, u, x or f with its bits, the same after a [ for an array, `str` or `enum`. */
#pragma once

#include "compiler.h"

#define MAX_FIELDS 32
#define MAX_LABELS 255
#define MAX_NAME_BYTES 128
#define MAX_DESCRIPTION_BYTES 8192

enum tracepoint_kind { KIND_EVENT, KIND_SPAN, KIND_COUNTER };
enum level { LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR };

struct field {
    char type;    /* i, u, x or f; s for a string, e for an enum */
    uint8_t size; /* of the value, or of one item */
    bool is_run;  /* a string or an array: the program gives an address and a count */
    uint8_t label_count;
    uint16_t name; /* where in the description; it ends at a space or a semicolon */
};

struct description {
    uint8_t kind, level;
    uint8_t field_count;
    bool has_runs;
    uint16_t fixed_size; /* of the fields that are not runs */
    uint16_t constant_count;
    struct field fields[MAX_FIELDS];
    char name[MAX_NAME_BYTES];
};

bool description_parse(const char *text, struct description *description);

/* A label is C source, so it may have a comma in parentheses or as a character. */
const char *description_label_end(const char *label);

/* What a tracepoint's switch holds. */
enum { SWITCH_ON = 1, SWITCH_STACK = 2 };

/* A rule is one of these signs and a glob, or for a level, a digit. Later rules win. */
enum { RULE_ENABLE = 'T', RULE_DISABLE = 'X', RULE_STACKS = 'S', RULE_LEVEL = 'L' };

/* `rules` are NUL-separated, and end with an empty one. Others than the above are passed over. */
uint8_t rules_apply(const char *rules, const struct description *description,
                    bool (*matches)(const char *glob, const char *name));

/* The same, as a switch: programs take any bit to mean that it is on. */
static inline uint8_t rules_decide(const char *rules, const struct description *description,
                                   bool (*matches)(const char *glob, const char *name)) {
    uint8_t bits = rules_apply(rules, description, matches);
    return bits & SWITCH_ON ? bits : 0;
}
