// One thread waits for a mutex, one on a condition variable, and the first joins.
use std::sync::{Condvar, Mutex};
use std::thread;

static LEDGER: Mutex<u8> = Mutex::new(0);
static NEWS: Condvar = Condvar::new();

fn main() {
    let _held = LEDGER.lock();
    let locker = thread::spawn(|| drop(LEDGER.lock()));
    // Its count is now that of a contended mutex.
    NEWS.notify_all();
    NEWS.notify_all();
    thread::spawn(|| drop(NEWS.wait(Mutex::new(0).lock().unwrap())));
    println!("ready");
    locker.join().unwrap();
}
