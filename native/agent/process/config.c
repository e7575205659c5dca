#include "config.h"

#include "base/text.h"

struct config config;

static const char *next_field(const char *field) {
    return field + strlen(field) + 1;
}

bool config_init(char **envp) {
    /* The variable, then its fields. Together, so that a short one touches a single page. */
    static char copies[2 * CONFIG_MAX_BYTES + 8];
    while (*envp && !text_after(*envp, CONFIG_VARIABLE "="))
        envp++;
    size_t size = *envp ? strlen(*envp) + 1 : 0;
    if (!size || size > CONFIG_MAX_BYTES)
        return false;
    char *fields = copies + size;
    memcpy(copies, *envp, size);
    for (size_t i = sizeof CONFIG_VARIABLE; i < size; i++)
        fields[i - sizeof CONFIG_VARIABLE] = copies[i] == ';' ? 0 : copies[i];

    uint64_t numbers[5];
    const char *at = fields;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = text_number(&at, 16);
        at = next_field(at);
    }
    const char *preload = next_field(at);
    if (!*at || !*preload)
        return false;
    config = (struct config){numbers[0], numbers[1], numbers[2],          numbers[3], numbers[4],
                             at,         preload,    next_field(preload), copies};
    return true;
}

bool config_selects(char sign, const char *const *names) {
    for (const char *selector = config.selectors; *selector; selector = next_field(selector))
        for (const char *const *name = names; *selector == sign && *name; name++)
            if (text_matches(selector + 1, *name))
                return true;
    return false;
}

bool config_has_selector(char sign) {
    const char *selector = config.selectors;
    while (*selector && *selector != sign)
        selector = next_field(selector);
    return *selector;
}
