#include "words.h"

#include <string.h>

void words_add(struct words *words, const char *word) {
    RESERVE(words->items, words->capacity, words->count + 2);
    words->items[words->count++] = (char *)word;
}

const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) ? NULL : text + strlen(prefix);
}

/* A process's name or a path could otherwise give orders to the terminal. */
void say(const char *text) {
    char line[2048];
    int length = snprintf(line, sizeof line - 1, "forktail: %s", text);
    length = MIN(length, (int)sizeof line - 2);
    for (int i = 0; i < length; i++)
        if ((unsigned char)line[i] < ' ' || line[i] == 0x7f)
            line[i] = '?';
    line[length] = '\n';
    if (write(STDERR_FILENO, line, length + 1) < 0)
        return; /* the terminal may be gone; the status still counts */
}
