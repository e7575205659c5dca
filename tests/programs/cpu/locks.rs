//! Has threads wait for a Mutex and an RwLock, and idle in several ways, until its input ends.
use std::sync::{mpsc, Barrier, Condvar, Mutex, RwLock};
use std::thread::{park, spawn};

static LEDGER: Mutex<()> = Mutex::new(());
static PRICES: RwLock<()> = RwLock::new(());
static QUIET: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

#[inline(never)]
fn post() {
    drop(LEDGER.lock());
}

#[inline(never)]
fn quote() {
    drop(PRICES.read());
}

#[inline(never)]
fn reprice() {
    drop(PRICES.write());
}

fn main() {
    let _guards = (LEDGER.lock(), PRICES.write());
    let (_sender, receiver) = mpsc::channel::<()>();
    // The condition variable's counter is now what a contended Mutex holds.
    QUIET.1.notify_all();
    QUIET.1.notify_all();
    spawn(|| drop(QUIET.1.wait(QUIET.0.lock().unwrap())));
    spawn(move || receiver.recv());
    spawn(|| Barrier::new(2).wait());
    spawn(|| spawn(park).join());
    spawn(post);
    spawn(reprice);
    // A reader that comes after a writer sleeps on the same value as a parked thread.
    std::thread::sleep(std::time::Duration::from_millis(100));
    spawn(quote);
    println!("ready");
    let _ = std::io::stdin().read_line(&mut String::new());
    std::process::exit(0);
}
