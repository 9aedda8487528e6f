// Collections, formatting, a thread, and a panic that is caught.
use std::collections::{BTreeMap, HashMap};

fn count(text: &str) -> usize {
    let mut counts: HashMap<&str, usize> = HashMap::new();
    for word in text.split_whitespace() {
        *counts.entry(word).or_default() += 1;
    }
    let sorted: BTreeMap<_, _> = counts.into_iter().collect();
    format!("{sorted:?}").len()
}

fn main() {
    std::panic::set_hook(Box::new(|_| {}));
    let text: String = (0..300).map(|i| format!("w{} ", i * 7 % 41)).collect();
    let length = std::thread::spawn(move || count(&text)).join().unwrap();
    let caught = std::panic::catch_unwind(|| vec![1u8; 4][length]);
    assert!(caught.is_err());
}
