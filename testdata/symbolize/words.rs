use std::collections::{BTreeMap, HashMap};
use std::io::Read;

mod text {
    pub struct Tally<T>(pub T);

    impl<T: Into<u64> + Copy> Tally<T> {
        #[inline(always)]
        pub fn scramble(&self) -> u64 {
            std::hint::black_box(self.0.into()).wrapping_mul(0x9e37_79b9)
        }
    }

    #[inline(never)]
    pub fn digest(n: u32) -> u64 {
        Tally(n).scramble() ^ 7
    }
}

fn main() {
    let mut input = String::new();
    std::io::stdin().read_to_string(&mut input).unwrap();
    let mut counts: HashMap<String, u32> = HashMap::new();
    for word in input.split_whitespace() {
        *counts.entry(word.to_lowercase()).or_default() += 1;
    }
    let worker = std::thread::spawn(move || counts.into_iter().collect::<BTreeMap<_, _>>());
    let mut ranked: Vec<_> = worker.join().unwrap().into_iter().collect();
    ranked.sort_by_key(|(_, count)| *count);
    for (word, count) in ranked {
        println!("{word} {count} {:.2}", text::digest(count) as f64);
    }
}
