use std::collections::BTreeMap;
use std::time::{Duration, Instant};

#[inline(never)]
fn count_words(round: u64) -> usize {
    let mut counts: BTreeMap<String, u64> = BTreeMap::new();
    for i in 0..5000u64 {
        *counts.entry(format!("{:x}", i.wrapping_mul(round) % 997)).or_default() += 1;
    }
    counts.len()
}

fn main() {
    let seconds: f64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let end = Instant::now() + Duration::from_secs_f64(seconds);
    let work = move || (1..).take_while(|_| Instant::now() < end).map(count_words).sum::<usize>();
    let other = std::thread::spawn(work);
    println!("{}", work() + other.join().unwrap());
}
