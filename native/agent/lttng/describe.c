#include "describe.h"

#include "base/text.h"

#define DEFAULT_LEVEL 13 /* DEBUG_LINE */

struct pen {
    struct text text;
    uint64_t *constants;
    size_t label_count;
};

static struct pen begin(struct draft *draft, enum absence why, int level, const char *provider,
                        const char *event) {
    struct pen pen = {{draft->text, sizeof draft->text, 0}, draft->constants, 0};
    text_add(&pen.text, "LTTNG1|");
    text_add(&pen.text, (char[]){'a' + why, 'a' + MIN(MAX(level, 0), LEVEL_DEBUG), '|', 0});
    text_add(&pen.text, provider);
    text_add(&pen.text, ":");
    text_add(&pen.text, event);
    text_add(&pen.text, "|");
    return pen;
}

static struct pen begin_event(struct draft *draft, const struct ust_event *event,
                              enum absence why) {
    int level = event->level && *event->level ? **event->level : DEFAULT_LEVEL;
    return begin(draft, why, level, event->provider->name, event->name);
}

/* The parser refuses a size that it does not know. */
static bool add_integer(struct text *text, const struct ust_type *type) {
    if (type->kind != UST_INTEGER)
        return false;
    bool is_hex = type->integer.base == 16;
    text_add(text, type->integer.is_signed ? is_hex ? "h" : "i" : is_hex ? "x" : "u");
    text_add_number(text, type->integer.bits);
    return true;
}

static bool add_items(struct text *text, const struct ust_type *item, bool is_text) {
    if (item->kind != UST_INTEGER || (is_text && item->integer.bits != 8))
        return false;
    text_add(text, is_text ? "text" : item->integer.is_swapped ? "~" : "");
    return is_text || add_integer(text, item);
}

static void add_fixed_count(struct text *text, unsigned long count) {
    text_add(text, "[");
    text_add_number(text, count);
    text_add(text, "]");
}

static bool add_type(struct text *text, const struct ust_type *type) {
    switch (type->kind) {
    case UST_INTEGER:
        return add_integer(text, type);
    case UST_STRING:
        text_add(text, "str");
        return true;
    case UST_FLOAT:
        text_add(text, "f");
        text_add_number(text, type->real.exponent_bits + type->real.mantissa_bits);
        return true;
    case UST_ENUM:
        return add_integer(text, type->choice.container);
    case UST_ARRAY:
        if (!type->array.is_text)
            add_fixed_count(text, type->array.count);
        return add_items(text, type->array.item, type->array.is_text);
    case UST_SEQUENCE:
        text_add(text, type->sequence.is_text ? "" : "[");
        return add_items(text, type->sequence.item, type->sequence.is_text);
    case UST_FIXED_BLOB:
        add_fixed_count(text, type->blob_bytes);
        text_add(text, "x8");
        return true;
    case UST_VARIABLE_BLOB:
        text_add(text, "[x8");
        return true;
    }
    return false;
}

static bool add_labels(struct pen *pen, const struct ust_labels *labels) {
    if ((pen->label_count += labels->count) > MAX_LTTNG_LABELS)
        return false;
    uint64_t next = 0;
    for (size_t i = 0; i < labels->count; i++) {
        const struct ust_label *label = labels->each[i];
        *pen->constants++ = label->follows_previous ? next : label->first.value;
        *pen->constants = label->follows_previous ? next : label->last.value;
        next = *pen->constants++ + 1;
        text_add(&pen->text, " ");
        text_add_number(&pen->text, strlen(label->text));
        text_add(&pen->text, ":");
        text_add(&pen->text, label->text);
    }
    return true;
}

static bool is_variable(const struct ust_type *type) {
    return type->kind == UST_SEQUENCE || type->kind == UST_VARIABLE_BLOB;
}

/* A sequence's length is a field of its own to LTTng, for which the probe sends no value. An array
 * of ours brings one of the same name, but text does not. */
static bool add_field(struct pen *pen, const struct ust_field *field,
                      const struct ust_field *next) {
    if (field->is_length && !(next && is_variable(next->type) && !next->type->sequence.length_name))
        return false;
    if (field->is_length && !(next->type->kind == UST_SEQUENCE && next->type->sequence.is_text))
        return true;
    text_add(&pen->text, field->is_unwritten ? "?" : "");
    text_add(&pen->text, field->is_length ? "#" : "");
    if (!add_type(&pen->text, field->type))
        return false;
    text_add(&pen->text, " ");
    text_add(&pen->text, field->name);
    if (field->type->kind == UST_ENUM && !add_labels(pen, field->type->choice.labels))
        return false;
    text_add(&pen->text, ";");
    return true;
}

bool describe_event(struct draft *draft, const struct ust_event *event) {
    struct pen pen = begin_event(draft, event, ABSENCE_NONE);
    const struct ust_field *const *fields = event->class->fields;
    for (size_t left = event->class->field_count; left--; fields++)
        if (!add_field(&pen, fields[0], left ? fields[1] : NULL))
            return false;
    struct description parsed;
    return pen.text.length + 1 < pen.text.capacity && description_parse(draft->text, &parsed);
}

void describe_absence(struct draft *draft, const struct ust_event *event, enum absence why) {
    begin_event(draft, event, why);
}

void describe_stranger(struct draft *draft, const char *provider) {
    begin(draft, ABSENCE_VERSION, 0, provider, "*");
}
