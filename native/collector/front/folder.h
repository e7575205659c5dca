/* The folder for a new recording. */
#pragma once

#include <stdbool.h>

/* As the request names it: expands %p, %t and %%, and never takes over something that exists. */
char *folder_create(void);

/* For a recording that could not start. With --rotate, the folder may hold much else. */
void folder_abandon(const char *path);

/* As it has if no relay took what was to be sent. */
bool folder_has_recording(const char *path);
