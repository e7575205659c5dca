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

static bool parse_type(const char **at, struct field *field) {
    const char *const bits[] = {"8 ", "16 ", "32 ", "64 "};
    uint8_t width;
    if (skip(at, "str ")) {
        *field = (struct field){'s', 1, .is_run = true};
    } else if (skip(at, "enum ")) {
        *field = (struct field){'e', 8, .label_count = 1};
    } else {
        bool is_array = skip(at, "[");
        char type = **at;
        if (type != 'i' && type != 'u' && type != 'x' && type != 'f')
            return false;
        ++*at;
        if (!skip_one_of(at, bits, COUNT_OF(bits), &width) || (type == 'f' && width < 2))
            return false;
        *field = (struct field){type, 1 << width, .is_run = is_array};
    }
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

bool description_parse(const char *text, struct description *description) {
    const char *const kinds[] = {"event|", "span|", "counter|"};
    const char *const levels[] = {"debug|", "info|", "warning|", "error|"};
    const char *at = text;
    if (!skip(&at, "FORKTAIL1|") || !skip_one_of(&at, kinds, COUNT_OF(kinds), &description->kind) ||
        !skip_one_of(&at, levels, COUNT_OF(levels), &description->level) ||
        !parse_name(&at, description->name))
        return false;
    description->field_count = description->fixed_size = description->constant_count = 0;
    description->has_runs = false;
    while (*at) {
        struct field *field = &description->fields[description->field_count];
        if (description->field_count++ == MAX_FIELDS || !parse_type(&at, field))
            return false;
        field->name = at - text;
        while (field->type != 'e' && *at && *at != ';')
            at++;
        while (field->type == 'e' && *(at = description_label_end(at)) == ',') {
            if (field->label_count++ == MAX_LABELS)
                return false;
            at++;
        }
        if (!skip(&at, ";") || at - text >= MAX_DESCRIPTION_BYTES)
            return false;
        description->has_runs |= field->is_run;
        description->fixed_size += field->is_run ? 0 : field->size;
        description->constant_count += field->label_count;
    }
    return true;
}

uint8_t rules_apply(const char *rules, const struct description *description,
                    bool (*matches)(const char *glob, const char *name)) {
    const char *name = description->name;
    /* There are so many of the allocator's events that a mere "*" does not ask for them. */
    bool must_be_named = skip(&(const char *){name}, "libc:");
    uint8_t on = 0, stack = 0, least = LEVEL_DEBUG;
    for (const char *rule = rules; *rule;) {
        const char *glob = rule + 1;
        bool may_enable = !must_be_named || skip(&(const char *){glob}, "libc:");
        if (*rule == RULE_LEVEL)
            least = *glob - '0';
        else if (*rule == RULE_STACKS && matches(glob, name))
            stack = SWITCH_STACK;
        else if (*rule == RULE_ENABLE && may_enable && description->level >= least)
            on |= matches(glob, name);
        else if (*rule == RULE_DISABLE)
            on &= !matches(glob, name);
        while (*rule++)
            ;
    }
    return on | stack;
}
