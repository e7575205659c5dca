/* The folder for a new recording. */
#pragma once

/* As the request names it: expands %p, %t and %%, and never takes over something that exists. */
char *folder_create(void);

/* With all that is in it. */
void folder_remove(const char *path);
