/* Has threads wait for locks of every kind, and idle in every way. It says "ready" and waits for a
 * byte; then it puts a new lock in the memory of a freed one, and does so again. */
#include <pthread.h>
#include <semaphore.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <future>
#include <latch>
#include <mutex>
#include <shared_mutex>
#include <thread>

pthread_mutex_t plain = PTHREAD_MUTEX_INITIALIZER, orphaned = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t written = PTHREAD_RWLOCK_INITIALIZER, perused = PTHREAD_RWLOCK_INITIALIZER;
namespace shop {
std::mutex outer, inner;
std::shared_mutex catalogue;
} // namespace shop

static sem_t taken;

static void keep() {
    sem_post(&taken);
    for (;;)
        pause();
}

template <typename Function> static void start(Function function) {
    std::thread(function).detach();
}

template <typename Function> static void start_holder(Function function) {
    start(function);
    sem_wait(&taken);
}

static void hold_plain(pthread_mutex_t *lock) {
    pthread_mutex_lock(lock);
    keep();
}

static void want_plain(pthread_mutex_t *lock) {
    pthread_mutex_lock(lock);
    pthread_mutex_unlock(lock);
}

static void contend(pthread_mutex_t *lock) {
    start_holder([=] { hold_plain(lock); });
    start([=] { want_plain(lock); });
}

static void hold_written() {
    pthread_rwlock_wrlock(&written);
    keep();
}

static void hold_catalogue() {
    std::unique_lock guard(shop::catalogue);
    keep();
}

static void spin_with_both() {
    std::scoped_lock guard(shop::outer, shop::inner);
    sem_post(&taken);
    for (volatile bool goes_on = true; goes_on;)
        ;
}

static pthread_mutex_t *in_block(size_t size, size_t offset) {
    auto lock = (pthread_mutex_t *)((char *)calloc(1, size) + offset);
    pthread_mutex_init(lock, nullptr);
    return lock;
}

static pthread_mutex_t *make_first() {
    auto lock = (pthread_mutex_t *)malloc(sizeof(pthread_mutex_t));
    pthread_mutex_init(lock, nullptr);
    return lock;
}

static pthread_mutex_t *make_second() {
    auto lock = (pthread_mutex_t *)malloc(sizeof(pthread_mutex_t));
    pthread_mutex_init(lock, nullptr);
    return lock;
}

static void hold_until_told(pthread_mutex_t *lock) {
    char byte;
    pthread_mutex_lock(lock);
    std::thread waiter(want_plain, lock);
    if (write(1, "ready\n", 6) != 6 || read(0, &byte, 1) != 1)
        _exit(0);
    pthread_mutex_unlock(lock);
    waiter.join();
}

static void hold_in_child(pthread_mutex_t *lock, sem_t *held) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    pthread_mutex_lock(lock);
    sem_post(held);
    pause();
}

static void share_with_a_child() {
    struct shared {
        pthread_mutex_t lock;
        sem_t held;
    } *it = (shared *)mmap(nullptr, sizeof *it, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
                           -1, 0);
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutex_init(&it->lock, &attributes);
    sem_init(&it->held, 1, 0);
    if (!fork())
        hold_in_child(&it->lock, &it->held);
    sem_wait(&it->held);
    start([=] { want_plain(&it->lock); });
}

static void idle() {
    static std::mutex mutex;
    static std::condition_variable never;
    static std::latch two(2);
    static std::atomic<int> also_two(2);
    static std::promise<void> promise;
    static pthread_barrier_t barrier;
    static sem_t none;
    pthread_barrier_init(&barrier, nullptr, 2);
    sem_init(&none, 0, 0);
    for (int i = 0; i < 3; i++)
        start([] {
            std::unique_lock guard(mutex);
            never.wait(guard, [] { return false; });
        });
    start([] { two.wait(); });
    start([] { also_two.wait(2); });
    start([] { promise.get_future().wait(); });
    /* In its second round, the barrier's futex holds what a contended lock's does. */
    start([] { pthread_barrier_wait(&barrier), pthread_barrier_wait(&barrier); });
    pthread_barrier_wait(&barrier);
    start([] { sem_wait(&none); });
    start([] { std::thread(pause).join(); });
}

int main() {
    sem_init(&taken, 0, 0);
    share_with_a_child();
    idle();

    contend(&plain);
    contend(in_block(100, 48));
    contend(in_block(1000, 904));
    contend(in_block(900000, 800000));
    contend(in_block(5000000, 4000000));
    std::thread(pthread_mutex_lock, &orphaned).join();
    start([] { want_plain(&orphaned); });

    start_holder(hold_written);
    start([] { pthread_rwlock_rdlock(&written); });
    start([] { pthread_rwlock_wrlock(&written); });
    start_holder([] { pthread_rwlock_rdlock(&perused), keep(); });
    start([] { pthread_rwlock_wrlock(&perused); });

    start_holder(spin_with_both);
    start([] { std::lock_guard guard(shop::outer); });
    start([] { std::lock_guard guard(shop::inner); });
    start_holder(hold_catalogue);
    start([] { std::shared_lock guard(shop::catalogue); });

    pthread_mutex_t *reused = make_first();
    hold_until_told(reused);
    free(reused);
    hold_until_told(make_second());
    _exit(0);
}
