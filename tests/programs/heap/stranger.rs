// Loses a vector in a global allocator that maps its own memory, or with `--cfg system` in one that
// only passes calls on.
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

extern "C" {
    fn mmap(at: usize, size: usize, protection: i32, flags: i32, fd: i32, offset: isize) -> usize;
}

struct Bump(AtomicUsize);

unsafe impl GlobalAlloc for Bump {
    #[inline(never)]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if cfg!(system) {
            return System.alloc(layout);
        }
        if self.0.load(Relaxed) == 0 {
            self.0.store(mmap(0, 1 << 20, 3, 0x22, -1, 0), Relaxed);
        }
        self.0.fetch_add((layout.size() + 63) & !63, Relaxed) as *mut u8
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if cfg!(system) {
            System.dealloc(block, layout)
        }
    }
}

#[global_allocator]
static ALLOCATOR: Bump = Bump(AtomicUsize::new(0));

fn main() {
    for _ in 0..10 {
        std::mem::forget(std::hint::black_box(vec![1u8; 1001]));
    }
}
