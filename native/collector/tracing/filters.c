#include "filters.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "expression.h"
#include "output/trace.h"

static struct expression *expressions;
static size_t count, capacity;
static char *all_rules;
static size_t rules_size, rules_capacity;

static void refuse(const char *why) {
    report("error %d %s", STATUS_CANNOT_RECORD, why);
    _exit(STATUS_CANNOT_RECORD);
}

void filters_add(const char *text) {
    RESERVE(expressions, capacity, count + 1);
    const char *rule = (expressions[count++] = expression_compile(text, refuse)).rule;
    RESERVE(all_rules, rules_capacity, rules_size + strlen(rule) + 2);
    rules_size += sprintf(all_rules + rules_size, "%s", rule) + 1;
}

void filters_configure(FILE *out) {
    for (size_t i = 0; i < count; i++)
        fprintf(out, ";%s", expressions[i].rule);
}

void filters_write(void) {
    for (size_t i = 0; i < count; i++) {
        event_begin(EVENT_filter);
        PUT(uint32_t, i);
        put_string(expressions[i].text);
        put_string(expressions[i].glob);
        put_list(expressions[i].names);
        event_send(STREAM_PROCESSES);
    }
}

static bool matches(const char *glob, const char *name) {
    return !fnmatch(glob, name, FNM_NOESCAPE);
}

static struct filter *bind_rules(const char *rules, const struct type *type) {
    size_t size = filter_size(rules, type->description.name, matches);
    struct filter *filter = size ? allocate(size) : NULL;
    if (filter)
        filter_bind(filter, rules, &type->description, type->text, matches);
    return filter;
}

struct filter *filters_bind(const struct type *type) {
    return count ? bind_rules(all_rules, type) : NULL;
}

static void put_names(const struct type *type) {
    PUT(uint32_t, type->description.field_count);
    for (size_t i = 0; i < type->description.field_count; i++) {
        for (const char *at = type->text + type->description.fields[i].name; !strchr(" ;", *at);)
            PUT(char, filter_name_letter(*at++));
        PUT(char, 0);
    }
}

void filters_note(const struct type *type) {
    static struct id_map noted;
    if (!count || id_map_find(&noted, (uintptr_t)type))
        return;
    *id_map_slot(&noted, (uintptr_t)type) = 1;
    for (size_t i = 0; i < count; i++) {
        struct filter *filter = bind_rules(expressions[i].rule, type);
        if (!filter)
            continue;
        event_begin(EVENT_filter_use);
        PUT(uint32_t, i);
        PUT(uint8_t, filter->fits);
        put_names(type);
        event_send(STREAM_PROCESSES);
        free(filter);
    }
}
