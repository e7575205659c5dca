#include <stdio.h>

#include "version.h"

int is_version(const char *text);

int main(void) {
    return !is_version(VERSION) || puts(VERSION) < 0;
}
