/* A tracepoint's description, and the rules that switch it on. No allocation and no state: safe
 * anywhere.
 *
 *   FORKTAIL1|KIND|LEVEL|PROVIDER:NAME|TYPE FIELD;TYPE FIELD;enum FIELD LABEL, LABEL;
 *
 * A type is i, u, x or f with its bits, the same after a [ for an array, `str` or `enum`.
 *
 * The agent describes LTTng-UST's events in a dialect of its own, which no program contains:
 *
 *   LTTNG1|<absence><level>|PROVIDER:NAME|TYPE FIELD;TYPE FIELD 4:IDLE 4:BUSY;
 *
 * The two letters count from `a`. An integer may have labels, each after its length, and each with
 * two constants for its range. A type may also be h (signed, in hexadecimal) or `text` (counted).
 * Before it may stand ? (hidden), # (the next field's length), [COUNT] and ~ (swapped items). */
#pragma once

#include "compiler.h"

#define MAX_FIELDS 64
#define MAX_LABELS 255
#define MAX_LTTNG_LABELS 4096
#define MAX_NAME_BYTES 128
#define MAX_DESCRIPTION_BYTES 8192
#define MAX_LTTNG_DESCRIPTION_BYTES 65535
#define MAX_RUN_BYTES 4096u /* but one of LTTng's may take all of an event's */
#define MAX_EVENT_RUN_BYTES (32u << 10)

enum tracepoint_kind { KIND_EVENT, KIND_SPAN, KIND_COUNTER };
/* As LTTng numbers them, with more between these. */
enum level { LEVEL_ERROR = 3, LEVEL_WARNING, LEVEL_INFO = 6, LEVEL_DEBUG = 14 };

/* Why one of LTTng's events has no probe. */
enum absence {
    ABSENCE_NONE,
    ABSENCE_UNWANTED,
    ABSENCE_VERSION,
    ABSENCE_FIELD,
    ABSENCE_REFUSED,
    ABSENCES
};

struct field {
    char type;           /* i, u, x or f; s for a string, e for an enum */
    uint8_t size;        /* of the value, or of one item */
    bool is_run;         /* a string or an array: the program gives an address and a count */
    bool is_hidden : 1;  /* it is there for filters, and is not recorded */
    bool is_hex : 1;     /* for type i */
    bool is_swapped : 1; /* its items are in the other byte order */
    bool is_counted : 1; /* a run that is no plain string */
    bool is_fixed : 1;   /* it is recorded as `fixed_count` items, with no length */
    bool is_length : 1;
    uint16_t label_count, fixed_count;
    uint16_t name; /* where in the description; it ends at a space or a semicolon */
};

struct description {
    uint8_t kind, level, absence;
    uint8_t field_count;
    bool is_lttng;
    bool has_runs;       /* or hidden fields, which cannot be copied as they are either */
    uint16_t fixed_size; /* of the fields that are not runs */
    uint16_t constant_count;
    struct field fields[MAX_FIELDS];
    char name[MAX_NAME_BYTES];
};

bool description_parse(const char *text, struct description *description);

/* A label is C source, so it may have a comma in parentheses or as a character. */
const char *description_label_end(const char *label);

/* Reads one of LTTng's labels, and returns where it begins. `*at` is left at its end. */
const char *description_next_label(const char **at);

/* What a tracepoint's switch holds. */
enum { SWITCH_ON = 1, SWITCH_STACK = 2 };

/* A rule is one of these signs and a glob, or for a level, a letter from `a`. Later rules win. */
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
