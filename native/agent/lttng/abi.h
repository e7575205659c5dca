/* The structures that a provider's code shares with liblttng-ust.so.1, as <lttng/ust-events.h> lays
 * them out from 2.13 to 2.16. They only ever grow at the end, so what is not read is left out. */
#pragma once

#include "compiler.h"

enum { OLDEST_PROVIDER_MAJOR = 3, NEWEST_PROVIDER_MAJOR = 4 };

enum ust_kind {
    UST_INTEGER,
    UST_STRING,
    UST_FLOAT,
    UST_ENUM = 4,
    UST_ARRAY,
    UST_SEQUENCE,
    UST_FIXED_BLOB = 8,
    UST_VARIABLE_BLOB,
};

struct ust_bound {
    unsigned long long value;
    unsigned is_signed : 1;
};

struct ust_label {
    uint32_t struct_size;
    struct ust_bound first, last;
    const char *text;
    unsigned follows_previous : 1;
};

struct ust_labels {
    uint32_t struct_size;
    const char *name;
    const struct ust_label *const *each;
    unsigned count;
};

struct ust_type {
    uint32_t kind, struct_size;
    union {
        struct {
            unsigned bits;
            unsigned short alignment;
            unsigned is_signed : 1, is_swapped : 1;
            unsigned base;
        } integer;
        struct {
            unsigned exponent_bits, mantissa_bits;
        } real;
        struct {
            const struct ust_labels *labels;
            const struct ust_type *container;
        } choice;
        struct {
            const struct ust_type *item;
            unsigned count, alignment, is_text;
        } array;
        struct {
            const char *length_name; /* NULL for the field before; a variable blob starts so too */
            const struct ust_type *item;
            unsigned alignment, is_text;
        } sequence;
        unsigned long blob_bytes;
    };
};

struct ust_field {
    uint32_t struct_size;
    const char *name;
    const struct ust_type *type;
    unsigned is_unwritten : 1, is_length : 1;
};

struct ust_class {
    uint32_t struct_size;
    const struct ust_field *const *fields;
    size_t field_count;
    void (*probe)(void);
    const char *signature;
    const struct ust_provider *provider;
};

struct ust_event {
    uint32_t struct_size;
    const char *name;
    const struct ust_provider *provider;
    const struct ust_class *class;
    const int **level; /* points to NULL if it has none */
};

struct ust_provider {
    uint32_t struct_size;
    const char *name;
    const struct ust_event *const *events;
    unsigned event_count;
    uint32_t major, minor;
};

/* A probe is given a listener. For one that is a notifier, it works out each field once, and sends
 * them all: 8 bytes for a number, a pointer for a string, and a count and a pointer for the rest.
 */
enum { UST_NOTIFIER = 1 };

struct ust_listener {
    uint32_t struct_size;
    void *private;
    uint32_t kind;
    struct ust_notifier *notifier;
    int is_enabled, has_filter;
    void *filter;
};

struct ust_notifier {
    uint32_t struct_size;
    struct ust_listener *listener;
    void *private;
    int wants_fields;
    void (*send)(const struct ust_notifier *notifier, const char *values);
};

/* Connects a probe to the call sites of that name, or takes it away. Returns 0 or -errno. */
typedef int ust_connection(const char *provider, const char *event, void (*probe)(void),
                           void *listener, const char *signature);
