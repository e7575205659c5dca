/* Reaching files, and other processes. */
#pragma once

#include <stdio.h>
#include <sys/types.h>

#include "compiler.h"

/* These two read a small file into a string, and return its length, or -1 with errno set. */
ssize_t read_file(const char *path, char *buffer, size_t size);
ssize_t read_proc(pid_t pid, const char *name, char *buffer, size_t size);
FILE *open_proc(pid_t pid, const char *name);

/* A path may be a program's word, and opening a device or a pipe could have effects. */
int open_regular(const char *path);

/* Takes off the mark by which the kernel says that a path no longer leads to its file. */
void strip_deleted(char *path);

/* Returns how many bytes could be read. */
size_t read_memory(pid_t pid, uint64_t address, void *bytes, size_t size);

bool kernel_has_memfd(void);

/* An empty file with no name, in memory if the kernel can, or -1. */
int open_scratch_file(const char *label);

/* By /proc, for want of a pidfd. */
bool process_has_exited(pid_t pid);

/* Returns -1 with errno set where the kernel has no pidfds, or descriptors are not plentiful. */
int open_pidfd(pid_t pid);

/* For a descriptor that we can do without, and might have one of for each process. Closes it and
 * returns -1 once half of the limit is in use. */
int keep_if_plentiful(int fd);

/* Whether keeping `fd` open leaves enough for binaries, /proc and the recording. */
bool leaves_spare_descriptors(int fd);

/* All of it, or false with errno set. */
bool write_at(int fd, const void *bytes, size_t size, off_t offset);

/* Closes every descriptor except the given ones. */
void close_all_but(const int *kept, size_t count);
