#include "description.h"

/* Moves past `prefix`, if that is what comes next. */
static bool skip(const char **at, const char *prefix) {
    const char *text = *at;
    while (*prefix && *text == *prefix)
        text++, prefix++;
    *at = *prefix ? *at : text;
    return !*prefix;
}

static bool skip_one_of(const char **at, const char *const *words, size_t count, uint8_t *index) {
    for (*index = 0; *index < count; ++*index)
        if (skip(at, words[*index]))
            return true;
    return false;
}

static uint64_t parse_count(const char **at) {
    uint64_t count = 0;
    for (; **at >= '0' && **at <= '9'; ++*at)
        count = MIN(count * 10 + **at - '0', UINT32_MAX);
    return count;
}

static bool parse_number(const char **at, struct field *field) {
    const char *const bits[] = {"8 ", "16 ", "32 ", "64 "};
    uint8_t width;
    field->is_swapped = skip(at, "~");
    field->is_hex = **at == 'h';
    char type = field->type = field->is_hex ? 'i' : **at;
    if (type != 'i' && type != 'u' && type != 'x' && type != 'f')
        return false;
    ++*at;
    if (!skip_one_of(at, bits, COUNT_OF(bits), &width) || (type == 'f' && width < 2))
        return false;
    field->size = 1 << width;
    return true;
}

/* `room` is what is left for arrays of a fixed count. */
static bool parse_type(const char **at, struct field *field, size_t *room) {
    *field = (struct field){.is_hidden = skip(at, "?")};
    field->is_length = skip(at, "#");
    if ((field->is_counted = skip(at, "text ")) || skip(at, "str ")) {
        field->type = 's', field->size = 1, field->is_run = true;
        return true;
    }
    if (skip(at, "enum ")) {
        field->type = 'e', field->size = 8, field->label_count = 1;
        return true;
    }
    field->is_run = field->is_counted = skip(at, "[");
    uint64_t count = field->is_run ? parse_count(at) : 0;
    field->is_fixed = field->is_run && skip(at, "]");
    if (!parse_number(at, field))
        return false;
    field->fixed_count = field->is_hidden ? 0 : MIN(count, *room / field->size);
    *room -= field->fixed_count * field->size;
    return true;
}

static bool parse_name(const char **at, char *name) {
    size_t length = 0;
    while (**at && **at != '|') {
        char next = *(*at)++;
        if (length < MAX_NAME_BYTES - 1)
            name[length++] = next;
        if (next == ':')
            skip(at, "FT_N_");
    }
    name[length] = 0;
    return length && skip(at, "|");
}

const char *description_label_end(const char *at) {
    for (int depth = 0; *at && *at != ';' && (*at != ',' || depth); at++) {
        depth += (*at == '(') - (*at == ')');
        size_t escape = *at == '\'' && at[1] == '\\';
        if (*at == '\'' && at[1] && at[1 + escape] && at[2 + escape] == '\'')
            at += 2 + escape;
    }
    return at;
}

const char *description_next_label(const char **at) {
    if (!skip(at, " "))
        return NULL;
    uint64_t length = parse_count(at);
    const char *label = skip(at, ":") ? *at : NULL;
    for (; length && **at; length--)
        ++*at;
    return label;
}

static bool parse_letter(const char **at, uint8_t *value, unsigned limit) {
    *value = **at - 'a';
    return *value < limit && ++*at;
}

static bool parse_head(const char **at, struct description *description) {
    const char *const kinds[] = {"event|", "span|", "counter|"};
    const char *const levels[] = {"debug|", "info|", "warning|", "error|"};
    const uint8_t numbers[] = {LEVEL_DEBUG, LEVEL_INFO, LEVEL_WARNING, LEVEL_ERROR};
    description->kind = KIND_EVENT;
    description->absence = ABSENCE_NONE;
    if ((description->is_lttng = skip(at, "LTTNG1|")))
        return parse_letter(at, &description->absence, ABSENCES) &&
               parse_letter(at, &description->level, LEVEL_DEBUG + 1) && skip(at, "|");
    if (!skip(at, "FORKTAIL1|") || !skip_one_of(at, kinds, COUNT_OF(kinds), &description->kind) ||
        !skip_one_of(at, levels, COUNT_OF(levels), &description->level))
        return false;
    description->level = numbers[description->level];
    return true;
}

/* Moves past a field's name and labels. */
static bool parse_labels(const char **at, struct field *field, bool is_lttng) {
    if (field->type == 'e') {
        for (; *(*at = description_label_end(*at)) == ','; ++*at)
            if (field->label_count++ == MAX_LABELS)
                return false;
        return !is_lttng;
    }
    while (**at && **at != ';' && !(is_lttng && **at == ' '))
        ++*at;
    while (is_lttng && description_next_label(at))
        field->label_count++;
    return !field->label_count || (!field->is_run && field->type != 'f');
}

bool description_parse(const char *text, struct description *description) {
    const char *at = text;
    if (!parse_head(&at, description) || !parse_name(&at, description->name))
        return false;
    description->field_count = description->fixed_size = description->constant_count = 0;
    description->has_runs = false;
    bool is_lttng = description->is_lttng;
    size_t room = MAX_EVENT_RUN_BYTES;
    while (*at) {
        struct field *field = &description->fields[description->field_count];
        if (description->field_count++ == MAX_FIELDS || !parse_type(&at, field, &room))
            return false;
        field->name = at - text;
        if (!parse_labels(&at, field, is_lttng) || !skip(&at, ";") ||
            at - text >= (is_lttng ? MAX_LTTNG_DESCRIPTION_BYTES : MAX_DESCRIPTION_BYTES))
            return false;
        description->has_runs |= field->is_run || field->is_hidden;
        description->fixed_size += field->is_run ? 0 : field->size;
        description->constant_count += field->label_count * (1 + is_lttng);
    }
    return true;
}

static bool starts_with(const char *text, const char *prefix) {
    return skip(&text, prefix);
}

/* What a glob must start with. A mere "*" asks neither for the allocator's many events, nor for
 * LTTng's own bookkeeping. */
static const char *family_of(const char *name) {
    if (starts_with(name, "lttng_ust_lib:") || starts_with(name, "lttng_ust_statedump:"))
        return "lttng_ust_";
    return starts_with(name, "libc:") ? "libc:" : "";
}

uint8_t rules_apply(const char *rules, const struct description *description,
                    bool (*matches)(const char *glob, const char *name)) {
    const char *name = description->name, *family = family_of(name);
    uint8_t on = 0, stack = 0, least = LEVEL_DEBUG;
    for (const char *rule = rules; *rule;) {
        const char *glob = rule + 1;
        bool may_enable = starts_with(glob, family);
        if (*rule == RULE_LEVEL)
            least = *glob - 'a';
        else if (*rule == RULE_STACKS && matches(glob, name))
            stack = SWITCH_STACK;
        else if (*rule == RULE_ENABLE && may_enable && description->level <= least)
            on |= matches(glob, name);
        else if (*rule == RULE_DISABLE)
            on &= !matches(glob, name);
        while (*rule++)
            ;
    }
    return on | stack;
}
