/* The libraries that a file asks for, before it is loaded. Safe anywhere. */
#pragma once

void needed_each(int fd, void (*visit)(const char *name, void *context), void *context);
