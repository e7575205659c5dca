/* The folder for a new recording. */
#pragma once

/* As the request names it: expands %p, %t and %%, and never takes over something that exists. */
char *folder_create(void);
