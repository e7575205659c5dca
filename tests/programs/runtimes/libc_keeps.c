/* Uses one part of libc that keeps memory, as a correct program would. With a second argument, it
 * also loses 777 bytes in whatever code of its own that part calls. */
#include <aio.h>
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <grp.h>
#include <iconv.h>
#include <libintl.h>
#include <locale.h>
#include <netdb.h>
#include <pthread.h>
#include <pwd.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int leaks;
static sem_t done;
static void *volatile sink;

static void work(void) {
    if (leaks)
        sink = malloc(777);
    sink = NULL;
}

static void notified(union sigval unused) {
    (void)unused;
    work();
    sem_post(&done);
}

static struct sigevent by_thread = {.sigev_notify = SIGEV_THREAD,
                                    .sigev_notify_function = notified};

static void use_locale(void) {
    setlocale(LC_ALL, "C.UTF-8");
    freelocale(newlocale(LC_ALL_MASK, "C.UTF-8", NULL));
    textdomain("nothing");
    puts(gettext(strerror(9999)));
    setlocale(LC_ALL, "C");
}

static void use_iconv(void) {
    iconv_close(iconv_open("UTF-16", "ISO-8859-2"));
    iconv_close(iconv_open("UTF-8", "EUC-JP"));
}

static void use_nss(void) {
    getpwnam("root");
    getpwnam("no such user");
    getgrgid(0);
    getservbyname("ssh", "tcp");
}

static void use_getaddrinfo(void) {
    struct addrinfo *found;
    if (!getaddrinfo("localhost", "80", &(struct addrinfo){.ai_family = AF_INET}, &found))
        freeaddrinfo(found);
}

static void use_dlopen(void) {
    assert(!dlopen("/no/such/library.so", RTLD_NOW) && dlerror());
    dlclose(dlopen("libm.so.6", RTLD_NOW));
    assert(!dlsym(dlopen("libresolv.so.2", RTLD_NOW | RTLD_GLOBAL), "no_such_name"));
}

static void use_setenv(void) {
    char name[16];
    for (int i = 0; i < 100; i++) {
        snprintf(name, sizeof name, "NAME_%d", i % 40);
        setenv(name, name + i % 3, 1);
    }
    unsetenv("NAME_1");
    clearenv();
    setenv("AFTER", "1", 1);
}

static void use_tzset(void) {
    const char *zones[] = {"Europe/Paris", "EST5EDT", "AAA3BBB", "UTC"};
    for (int i = 0; i < 4; i++) {
        setenv("TZ", zones[i], 1);
        tzset();
        localtime(&(time_t){0});
    }
}

static void use_aio(void) {
    static char byte;
    static struct aiocb request = {.aio_buf = &byte, .aio_nbytes = 1};
    request.aio_fildes = open("/dev/zero", O_RDONLY);
    request.aio_sigevent = by_thread;
    assert(!aio_read(&request));
    sem_wait(&done);
}

static void use_timer(void) {
    timer_t timer;
    assert(!timer_create(CLOCK_MONOTONIC, &by_thread, &timer));
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
    sem_wait(&done);
}

static void use_live_timer(void) {
    timer_t timer;
    assert(!timer_create(CLOCK_MONOTONIC, &by_thread, &timer));
}

static void *wait_for_ever(void *unused) {
    sem_post(&done);
    for (;;)
        pause();
    return unused;
}

static void use_cancel(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, wait_for_ever, NULL);
    sem_wait(&done);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
}

static void *use_in_thread(void *unused) {
    use_locale(), use_nss(), use_getaddrinfo(), use_dlopen();
    strsignal(99);
    return unused;
}

static void use_thread(void) {
    pthread_t thread;
    pthread_create(&thread, NULL, use_in_thread, NULL);
    pthread_join(thread, NULL);
}

#define PART(name) {#name, use_##name}

int main(int argc, char **argv) {
    static const struct {
        const char *name;
        void (*use)(void);
    } parts[] = {PART(locale), PART(iconv),      PART(nss),    PART(getaddrinfo),
                 PART(dlopen), PART(setenv),     PART(tzset),  PART(aio),
                 PART(timer),  PART(live_timer), PART(cancel), PART(thread)};
    leaks = argc > 2;
    sem_init(&done, 0, 0);
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        if (!strcmp(argv[1], parts[i].name) || !strcmp(argv[1], "all"))
            parts[i].use();
}
