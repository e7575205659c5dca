/* A process for each way to wait that the arguments name. Each thread takes a name,
 * says "ready" and then blocks, in most scenes for good. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FUTEX_WAIT_PRIVATE 128 /* musl comes without the kernel's headers */

static pthread_mutex_t left, right, *both[2] = {&left, &right};
static pthread_rwlock_t table = PTHREAD_RWLOCK_INITIALIZER;
static pthread_cond_t news = PTHREAD_COND_INITIALIZER;
static sem_t slots;
static pthread_barrier_t *pair;
static pthread_t first_thread;
static const char *scene;
static int ends[2];
static char flood[1 << 21];

static void ready(const char *role) {
    char name[16];
    snprintf(name, sizeof name, "%.10s.%.4s", scene, role);
    prctl(PR_SET_NAME, name);
    if (write(1, "ready\n", 6) != 6)
        abort();
}

static void meet(void) {
    pthread_barrier_wait(pair);
}

static void idle(const char *role) {
    for (ready(role);;)
        pause();
}

static void *run(void *work) {
    ((void (*)(void))work)();
    return NULL;
}

static pthread_t start(void (*work)(void)) {
    pthread_t thread;
    pthread_create(&thread, NULL, run, (void *)work);
    return thread;
}

static pid_t spawn(void (*work)(void)) {
    pid_t child = fork();
    if (!child) {
        work();
        _exit(1);
    }
    return child;
}

static void *shared(size_t size) {
    return mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
}

static void make_both(int (*set)(pthread_mutexattr_t *, int), int value) {
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    set(&attributes, value);
    pthread_mutex_init(both[0], &attributes);
    pthread_mutex_init(both[1], &attributes);
}

static void cross(int first, const char *role) {
    pthread_mutex_lock(both[first]);
    meet();
    ready(role);
    pthread_mutex_lock(both[!first]);
}

static void cross_b(void) {
    cross(1, "b");
}
static void plain(void) {
    start(cross_b), cross(0, "a");
}
static void recursive(void) {
    make_both(pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE), plain();
}
static void checking(void) {
    make_both(pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK), plain();
}
static void robust(void) {
    make_both(pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST), plain();
}
static void inherit(void) {
    make_both(pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT), plain();
}
static void heap(void) {
    both[0] = calloc(1, sizeof left), both[1] = calloc(1, sizeof left), plain();
}

static void across(void) {
    both[0] = shared(sizeof left), both[1] = shared(sizeof left);
    make_both(pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    spawn(cross_b), cross(0, "a");
}

static void want_left(void) {
    ready("b"), pthread_mutex_lock(both[0]);
}
static void take_left(void) {
    pthread_mutex_lock(both[0]);
}
static void keep_left(void) {
    take_left(), meet(), idle("keep");
}
static void twice(void) {
    take_left(), want_left();
}
static void ended(void) {
    pthread_join(start(take_left), NULL), want_left();
}
static void held(void) {
    start(keep_left), meet(), want_left();
}
static void forked(void) {
    start(keep_left), meet(), spawn(want_left), idle("a");
}

/* The child's first thread is the copy of the one that locked it, and may yet unlock it. */
static void heir_child(void) {
    start(want_left), idle("heir");
}
static void heir(void) {
    take_left(), spawn(heir_child), idle("a");
}

static void freed(void) {
    both[0] = calloc(1, sizeof left);
    take_left(), start(want_left);
    if (getchar() > 0)
        free(both[0]), idle("a");
}

static void timed(void) {
    pthread_mutex_lock(&left), start(cross_b), meet(), ready("a");
    pthread_mutex_timedlock(&right, &(struct timespec){.tv_sec = time(NULL) + 1000});
}

static void read_table(void) {
    take_left(), meet(), ready("a"), pthread_rwlock_rdlock(&table);
}
static void write_table(void) {
    ready("c"), pthread_rwlock_wrlock(&table);
}
static void writer(void) {
    pthread_rwlock_wrlock(&table), start(read_table), start(write_table), meet(), want_left();
}
static void readers(void) {
    pthread_rwlock_rdlock(&table), start(write_table), idle("a");
}

static void join(void) {
    take_left();
    pthread_t thread = start(want_left);
    ready("a"), pthread_join(thread, NULL);
}

static void join_first(void) {
    ready("b"), pthread_join(first_thread, NULL);
}
static void join_main(void) {
    first_thread = pthread_self(), start(join_first), idle("a");
}

static void take_slot(void) {
    ready("b"), sem_wait(&slots);
}
static void condition(void) {
    sem_init(&slots, 0, 0), start(take_slot), take_left(), ready("a");
    pthread_cond_wait(&news, &left);
}

static void local(void) {
    sem_t own;
    sem_init(&own, 0, 0), ready("a"), sem_wait(&own);
}

/* A lock of the program's own, before numbers that would make it a mutex which the waiter holds. */
static void own_lock(void) {
    static _Alignas(8) int handmade[10] = {2};
    handmade[2] = getpid(), handmade[sizeof(long) == 8 ? 3 : 4] = 1;
    ready("a"), syscall(SYS_futex, handmade, FUTEX_WAIT_PRIVATE, 2, NULL);
}

static void fill(void) {
    close(ends[0]), ready("b"), exit(write(ends[1], flood, sizeof flood));
}
static void drain(void) {
    ready("b"), exit(read(ends[0], flood, 1));
}
static void bystander(void) {
    idle("c");
}

static pid_t spawn_filler(void) {
    return pipe(ends) ? -1 : spawn(fill);
}
static void wait_for(pid_t child) {
    ready("a"), waitpid(child, NULL, 0);
}
static void full(void) {
    wait_for(spawn_filler());
}
static void helped(void) {
    pid_t child = spawn_filler();
    start(bystander), wait_for(child);
}
static void either(void) {
    spawn(bystander), spawn_filler(), wait_for(-1);
}

static void chosen(void) {
    siginfo_t info;
    spawn(bystander);
    pid_t child = spawn_filler();
    ready("a"), waitid(P_PID, child, &info, WEXITED);
}

static void drain_only(void) {
    close(ends[1]), drain();
}
static void empty(void) {
    if (!pipe(ends))
        wait_for(spawn(drain_only));
}
static void writers(void) {
    if (!pipe(ends))
        spawn(bystander), wait_for(spawn(drain_only));
}
static void unclosed(void) {
    if (!pipe(ends))
        drain();
}

static void on_signal(int number) {
    exit(write(ends[1], &number, 1));
}
static void handler(void) {
    signal(SIGUSR1, on_signal), unclosed();
}

static void fifo(void) {
    mkfifo(scene, 0600), ends[0] = open(scene, O_RDWR), drain();
}

static void vforked(void) {
    if (pipe(ends))
        return;
    ready("a");
    if (!vfork())
        fill();
}

static int open_scene(void) {
    return open(scene, O_RDWR | O_CREAT, 0600);
}

static void lock_range(int fd, int command, int type, int start) {
    fcntl(fd, command, &(struct flock){.l_type = type, .l_start = start, .l_len = 10});
}

static void want_flock(void) {
    close(*ends), ready("b"), flock(open_scene(), LOCK_SH);
}
static void flocked(void) {
    flock(*ends = open_scene(), LOCK_EX), wait_for(spawn(want_flock));
}

static void other_range(void) {
    lock_range(open_scene(), F_SETLKW, F_WRLCK, 20), meet(), bystander();
}
static void want_range(void) {
    lseek(*ends, 5, SEEK_SET), ready("b"), exit(lockf(*ends, F_LOCK, 10));
}
static void posix(void) {
    lock_range(*ends = open_scene(), F_SETLKW, F_RDLCK, 0);
    spawn(other_range), meet(), wait_for(spawn(want_range));
}

static void ofd(void) {
    struct {
        short type, whence;
        long long start, length;
        int pid;
    } range = {F_WRLCK, 0, 5, 1, 0};
    int call = sizeof(long) == 8 ? SYS_fcntl : 221; /* fcntl64 */
    syscall(call, open_scene(), F_OFD_SETLKW, &range);
    ready("a"), syscall(call, open_scene(), F_OFD_SETLKW, &range);
}

/* Healthy: a token goes round, yet each process is nearly always waiting for the one before it. */
static void ring(void) {
    int in, out, last;
    if (pipe(ends) || write(ends[1], "", 1) != 1)
        return;
    in = ends[0], last = ends[1];
    for (int left_to_start = 5; (out = last), left_to_start && !pipe(ends); left_to_start--) {
        if (fork()) {
            close(ends[0]), close(last), out = ends[1];
            break;
        }
        close(in), close(ends[1]), in = ends[0];
    }
    for (ready("a"); read(in, flood, 1) == 1 && !usleep(100) && write(out, flood, 1) == 1;)
        continue;
}

/* Healthy too, though an owner has nearly always ended by the time that it is looked for. */
static void visit(void) {
    take_left(), usleep(100), pthread_mutex_unlock(&left);
}
static void invite(void) {
    for (ready("a");;)
        pthread_join(start(visit), NULL), visit();
}
static void churn(void) {
    start(invite), start(invite), invite();
}

#define SCENE(name) {#name, name}
static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    SCENE(plain),   SCENE(recursive), SCENE(checking),  SCENE(robust),    SCENE(inherit),
    SCENE(heap),    SCENE(across),    SCENE(twice),     SCENE(ended),     SCENE(held),
    SCENE(forked),  SCENE(heir),      SCENE(freed),     SCENE(timed),     SCENE(writer),
    SCENE(readers), SCENE(join),      SCENE(join_main), SCENE(condition), SCENE(local),
    SCENE(full),    SCENE(helped),    SCENE(either),    SCENE(chosen),    SCENE(empty),
    SCENE(writers), SCENE(unclosed),  SCENE(handler),   SCENE(fifo),      SCENE(vforked),
    SCENE(flocked), SCENE(posix),     SCENE(ofd),       SCENE(own_lock),  SCENE(ring),
    SCENE(churn),
};

int main(int argc, char **argv) {
    pthread_barrierattr_t attributes;
    pthread_barrierattr_init(&attributes);
    pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    for (int i = 1; i < argc; i++) {
        for (size_t j = 0; j < sizeof scenes / sizeof *scenes; j++) {
            if (strcmp(argv[i], scene = scenes[j].name))
                continue;
            pthread_barrier_init(pair = shared(sizeof *pair), &attributes, 2);
            if (argc == 2)
                scenes[j].play();
            spawn(scenes[j].play);
        }
    }
    scene = "root";
    ready("a");
    return getchar() < 0;
}
