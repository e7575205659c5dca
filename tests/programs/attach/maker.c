#include <string.h>

char *make(void) {
    return strdup("made by a plugin");
}
