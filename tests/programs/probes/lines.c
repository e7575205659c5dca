/* An event for each line of its input. */
#include <forktail.h>
#include <stdio.h>

enum mood { CALM, CROSS };

static void hear(const char *line) {
    FORKTAIL_EVENT(talk, line, FT_STR(text, line)); /* where it is heard */
}

int main(void) {
    FORKTAIL_SPAN(talk, all);
    char line[64];
    while (scanf("%63s", line) == 1) {
        hear(line);
        if (*line == '!')
            FORKTAIL_LOG(error, talk, shout, FT_BYTES(raw, line, 1),
                         FT_ENUM(mood, CROSS, CALM, CROSS));
    }
    return 0;
}
