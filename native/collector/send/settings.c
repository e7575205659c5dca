#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#define TOKEN_VARIABLE "FORKTAIL_TOKEN"
#define LARGEST_DEFAULT_SPOOL (256u << 20)
#define PIPE_BYTES (1 << 20)

struct send_settings sending = {.in_fd = -1, .out_fd = -1, .timeout_ns = NEVER};
static const char *token_file;

static bool parse_address(const char *text) {
    char *host = copy_string(text), *colon = strrchr(host, ':');
    if (!colon || colon == host || !colon[1])
        return false;
    *colon = 0;
    if (*host == '[' && colon[-1] == ']')
        host++, colon[-1] = 0;
    sending.host = host;
    sending.port = colon + 1;
    snprintf(sending.label, sizeof sending.label, "the relay at %s", text);
    return true;
}

static bool parse_number(const char *text, double *number) {
    char *end;
    *number = strtod(text, &end);
    return end > text && !*end && *number >= 0;
}

bool send_option(int option, const char *value) {
    double number;
    switch (option) {
    case OPTION_TO:
        return !sending.is_on && (sending.is_on = parse_address(value));
    case OPTION_TO_FDS:
        strcpy(sending.label, "the receiver");
        return !sending.is_on &&
               (sending.is_on = sscanf(value, "%d,%d", &sending.in_fd, &sending.out_fd) == 2);
    case OPTION_TOKEN_FILE:
        return (token_file = value);
    case OPTION_SPOOL:
        return parse_number(value, &number) &&
               (sending.spool_bytes = MIN(number, (double)(SIZE_MAX / 4)));
    case OPTION_RELAY_TIMEOUT:
        if (!parse_number(value, &number))
            return false;
        sending.timeout_ns = MIN(number, 1e9) * 1e9;
        return true;
    }
    return false;
}

static _Noreturn void refuse(const char *source, const char *cause) {
    if (report_fd == STDERR_FILENO) /* as for --resume, where only the user listens */
        report("forktail: %s %s", source, cause);
    else
        report("error %d token: %s %s", STATUS_CANNOT_RECORD, source, cause);
    _exit(STATUS_CANNOT_RECORD);
}

/* As the relay reads its own: a byte order mark and surrounding space do not count. */
static void set_token(const char *source, const char *text, size_t size) {
    if (size >= 3 && !memcmp(text, "\xef\xbb\xbf", 3))
        text += 3, size -= 3;
    while (size && isspace((unsigned char)*text))
        text++, size--;
    while (size && isspace((unsigned char)text[size - 1]))
        size--;
    if (!size)
        refuse(source, "is empty; put the relay's token in it");
    for (size_t i = 0; i < size; i++) {
        if (!isprint((unsigned char)text[i]) || i == sizeof sending.token - 1)
            refuse(source, "holds no token; write one line of at most 255 ASCII characters");
        sending.token[i] = text[i];
    }
}

static void read_token(void) {
    char text[1024], *variable = getenv(TOKEN_VARIABLE);
    FILE *file = token_file ? fopen(token_file, "re") : NULL;
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    if (token_file && (!file || ferror(file))) {
        snprintf(text, sizeof text, "cannot be read: %s; give a readable file", strerror(errno));
        refuse(token_file, text);
    }
    if (file) {
        set_token(token_file, text, size);
        fclose(file);
    } else if (variable && *variable) {
        set_token(TOKEN_VARIABLE, variable, strlen(variable));
    }
    if (variable) /* /proc/PID/environ shows the original strings */
        memset(variable, 0, strlen(variable));
    unsetenv(TOKEN_VARIABLE);
}

/* Where ours was one of the standard three, the command gets stderr or /dev/null in its place. */
static void release(int fd) {
    int other = fd > STDERR_FILENO    ? -1
                : fd == STDOUT_FILENO ? dup(STDERR_FILENO)
                                      : open("/dev/null", O_RDWR);
    if (other < 0) {
        close(fd);
    } else {
        dup2(other, fd);
        close(other);
    }
}

static int take(int given) {
    int fd = fcntl(given, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (fd < 0 || fcntl(fd, F_SETFL, fcntl(fd, F_GETFL) | O_NONBLOCK))
        fail(STATUS_CANNOT_RECORD, "cannot use the descriptors of --to-fds");
    return fd;
}

static void take_descriptors(void) {
    int in = sending.in_fd, out = sending.out_fd;
    if (fcntl(out, F_GETFD) < 0) /* else the copy of the other might get its number */
        fail(STATUS_CANNOT_RECORD, "cannot use the descriptors of --to-fds");
    sending.in_fd = take(in);
    sending.out_fd = take(out);
    fcntl(sending.out_fd, F_SETPIPE_SZ, PIPE_BYTES);
    release(in);
    if (out != in)
        release(out);
}

void send_options_end(void) {
    struct sysinfo system;
    if (!sending.is_on)
        return;
    read_token();
    if (!sending.host)
        take_descriptors();
    if (!sending.spool_bytes) {
        uint64_t memory = sysinfo(&system) ? NEVER : (uint64_t)system.totalram * system.mem_unit;
        sending.spool_bytes = MIN(memory / 8, LARGEST_DEFAULT_SPOOL);
    }
}
