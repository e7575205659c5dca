// Writes documents, splits them into words, and keeps an index of where each word is.
use std::collections::{BTreeMap, HashMap};

fn document(seed: &mut u64) -> String {
    let words = (0..200).map(|_| {
        *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        format!("Word{:x}", (*seed >> 33) % 5000 * ((*seed >> 20) % 8))
    });
    words.collect::<Vec<_>>().join(" ")
}

fn main() {
    let mut seed = 1;
    let mut index: BTreeMap<String, Vec<(u32, u32)>> = BTreeMap::new();
    for number in 0..8000 {
        let mut counts: HashMap<String, u32> = HashMap::new();
        for word in document(&mut seed).split(' ') {
            *counts.entry(word.to_lowercase()).or_default() += 1;
        }
        for (word, count) in counts {
            index.entry(word).or_default().push((number, count));
        }
    }
    println!("{}", index.len());
}
