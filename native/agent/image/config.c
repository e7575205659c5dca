#include "config.h"

#include "base/text.h"

#define PADDING 10 /* empty fields, where a short variable has none */
#define COPIES_BYTES (2 * CONFIG_MAX_BYTES + PADDING)
#define USUAL_BYTES 320

struct config config;
static char usual_copies[2 * USUAL_BYTES + PADDING], *from_environment = usual_copies;

static const char *next_field(const char *field) {
    return field + strlen(field) + 1;
}

/* `copies` gets the variable and then its fields. */
static bool parse(const char *variable, char *copies) {
    size_t size = strlen(variable) + 1;
    if (size > CONFIG_MAX_BYTES)
        return false;
    char *fields = copies + size;
    memcpy(copies, variable, size);
    for (size_t i = sizeof CONFIG_VARIABLE; i < size; i++)
        *fields++ = copies[i] == ';' ? 0 : copies[i];
    memset(fields, 0, PADDING);

    uint64_t numbers[7];
    const char *at = copies + size;
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        numbers[i] = text_number(&at, 16);
        at = next_field(at);
    }
    const char *preload = next_field(at);
    if (!*at || !*preload)
        return false;
    config = (struct config){numbers[0], numbers[1],          numbers[2], numbers[3],
                             numbers[4], numbers[5],          numbers[6], at,
                             preload,    next_field(preload), copies};
    return true;
}

bool config_init(char **envp) {
    static char long_copies[COPIES_BYTES] SPARSE;
    while (envp && *envp && !text_after(*envp, CONFIG_VARIABLE "="))
        envp++;
    if (!envp || !*envp)
        return false;
    from_environment = strlen(*envp) < USUAL_BYTES ? usual_copies : long_copies;
    return parse(*envp, from_environment);
}

bool config_replace(const char *variable) {
    static char from_door[COPIES_BYTES] SPARSE;
    return parse(variable, from_door);
}

bool config_has_been(const char *variable) {
    return text_equal(variable, config.variable) || text_equal(variable, from_environment);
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
