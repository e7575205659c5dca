mod shop {
    #[inline(never)]
    pub fn stock() {
        std::mem::forget(std::hint::black_box(vec![1u8; 1001]));
    }
}

fn main() {
    shop::stock();
    std::hint::black_box(0);
}
