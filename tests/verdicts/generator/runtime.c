#include "runtime.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(#condition "\n"))

enum { KEYS = 40, FREEING_KEY = 1, NUMBERS = 1024 };

void *globals[3], **mapping;
__thread void *per_thread[2];
unsigned keys[KEYS];
struct plugin plugin;
int in_place[NUMBERS];
volatile int running = 1;

static char **arguments;
static void *library;
static pthread_t handles[NUMBERS];
static pid_t tids[NUMBERS];
static char letters[1024];

// LeakSanitizer reads a program's own mappings only if it is told of them.
__attribute__((weak)) void __lsan_register_root_region(const void *start, size_t size);

static void fail(const char *message) {
    fputs(message, stderr);
    _exit(99);
}

int set_up(int argc, char **argv) {
    REQUIRE(argc > 1);
    arguments = argv;
    memset(letters, 'x', sizeof letters - 1);
    mapping = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mapping != MAP_FAILED);
    if (__lsan_register_root_region)
        __lsan_register_root_region(mapping, 4096);
    for (int i = 0; i < KEYS; i++)
        REQUIRE(!pthread_key_create(&keys[i], i == FREEING_KEY ? free : NULL));
    return argc > 2 ? atoi(argv[2]) : 0;
}

void announce(long seed, int image) {
    char line[64];
    int length = snprintf(line, sizeof line, "image %ld %d %d\n", seed, image, getpid());
    REQUIRE(write(1, line, length) == length);
}

void quit(void) {
    if (running)
        exit(0);
}

void quit_at_once(void) {
    if (running)
        _exit(0);
}

void execute(int image) {
    char number[] = {'0' + image, 0};
    char *argv[] = {arguments[0], arguments[1], number, NULL};
    REQUIRE(!execv(argv[0], argv));
}

int in_child(void) {
    int status;
    pid_t child = fork();
    if (child)
        REQUIRE(child > 0 && waitpid(child, &status, 0) == child && !status);
    return !child;
}

void use(void *pointer) {
    __asm__ volatile("" : : "r"(pointer) : "memory");
}

void clear(void *block, size_t size) {
    memset(block, 0, size);
}

void *aligned(size_t size) {
    void *block;
    REQUIRE(!posix_memalign(&block, 32 << size % 4, size));
    return block;
}

const char *text(size_t size) {
    return letters + sizeof letters - size;
}

void open_plugin(void) {
    REQUIRE(library = dlopen(arguments[1], RTLD_NOW));
    plugin = *(struct plugin *)dlsym(library, "exported");
}

void close_plugin(void) {
    REQUIRE(!dlclose(library));
    library = NULL;
    plugin = (struct plugin){0};
}

void start(int number, void *(*function)(void *), void *argument, int detached, size_t stack) {
    pthread_attr_t attributes;
    REQUIRE(number < NUMBERS && !pthread_attr_init(&attributes));
    if (detached)
        pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    if (stack)
        pthread_attr_setstacksize(&attributes, stack);
    REQUIRE(!pthread_create(&handles[number], &attributes, function, argument));
    pthread_attr_destroy(&attributes);
}

void began(int number) {
    __atomic_store_n(&tids[number], gettid(), __ATOMIC_RELEASE);
}

static void arrive(int number) {
    __atomic_store_n(&in_place[number], 1, __ATOMIC_RELEASE);
}

void park_on_condition(int number) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    arrive(number);
    while (running)
        pthread_cond_wait(&condition, &mutex);
    pthread_mutex_unlock(&mutex);
}

void park_in_read(int number) {
    int ends[2];
    char request[64];
    REQUIRE(!pipe(ends));
    arrive(number);
    while (running)
        REQUIRE(read(ends[0], request, sizeof request));
}

void park_in_sleep(int number) {
    arrive(number);
    while (running)
        sleep(1000);
}

static int await_value(int *value) {
    while (!__atomic_load_n(value, __ATOMIC_ACQUIRE))
        usleep(100);
    return *value;
}

// The kernel's letter for a thread of this process, or 0 if it is gone.
static char state_of(pid_t tid) {
    char buffer[64];
    snprintf(buffer, sizeof buffer, "/proc/self/task/%d/stat", tid);
    int file = open(buffer, O_RDONLY);
    if (file < 0)
        return 0;
    ssize_t length = read(file, buffer, sizeof buffer);
    close(file);
    return length > 0 ? ((char *)memchr(buffer, ')', length))[2] : 0;
}

void await_in_place(int number) {
    await_value(&in_place[number]);
}

void await_parked(int number) {
    await_in_place(number);
    while (state_of(tids[number]) != 'S')
        usleep(100);
}

void await_gone(int number) {
    pid_t tid = await_value(&tids[number]);
    while (state_of(tid))
        usleep(100);
}

void join(int number) {
    arrive(number);
    REQUIRE(!pthread_join(handles[number], NULL));
    await_gone(number);
}

void *join_for_result(int number) {
    void *result;
    REQUIRE(!pthread_join(handles[number], &result));
    await_gone(number);
    return result;
}

void await_joiner(int number) {
    await_in_place(number);
    while (state_of(getpid()) != 'S')
        usleep(100);
}
