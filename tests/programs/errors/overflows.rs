// Rust's own handler says that the stack has overflowed, and aborts.
#[allow(unconditional_recursion)]
fn recurse(depth: u64) -> u64 {
    let room = [depth; 64];
    recurse(depth + 1) + room[depth as usize % 64]
}

fn main() {
    std::thread::spawn(|| recurse(0)).join().unwrap();
}
