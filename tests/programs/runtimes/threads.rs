// Threads of the standard library. With an argument, one of them loses 777 bytes.
use std::{cell::RefCell, collections::HashMap, hint::black_box, sync::mpsc, thread};

thread_local!(static SEEN: RefCell<HashMap<u32, String>> = RefCell::default());

fn main() {
    let leaks = std::env::args().len() > 1;
    let (send, receive) = mpsc::channel();
    let spawn = |number| {
        let send = send.clone();
        thread::spawn(move || {
            SEEN.with(|seen| seen.borrow_mut().insert(number, number.to_string()));
            if leaks && number == 0 {
                std::mem::forget(black_box(vec![1u8; 777]));
            }
            send.send(number).unwrap();
        })
    };
    let threads: Vec<_> = (0..3).map(spawn).collect();
    println!("{} {:?}", receive.iter().take(3).sum::<u32>(), thread::current().name());
    threads.into_iter().for_each(|thread| thread.join().unwrap());
}
