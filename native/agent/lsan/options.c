#include "options.h"

#include "base/text.h"

static bool separates(char c) {
    return c == ' ' || c == ',' || c == ':' || c == '\n' || c == '\t' || c == '\r';
}

void options_find_suppressions(const char *at, char *path, size_t size) {
    while (*at) {
        bool is_wanted = text_after(at, "suppressions=");
        while (*at && *at != '=' && !separates(*at))
            at++;
        if (!*at || *at++ != '=')
            continue;
        char quote = *at == '"' || *at == '\'' ? *at++ : 0;
        const char *value = at;
        while (*at && (quote ? *at != quote : !separates(*at)))
            at++;
        if (is_wanted) {
            size_t length = MIN((size_t)(at - value), size - 1);
            memcpy(path, value, length);
            path[length] = 0;
        }
        at += *at != 0;
    }
}
