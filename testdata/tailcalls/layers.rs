// Rust lists no call sites in its DWARF.
#[inline(never)]
fn rest(x: usize) -> usize {
    println!("ready");
    std::thread::park();
    x + std::env::args().count()
}

#[inline(never)]
fn second(x: usize) -> usize { rest(x + 1) }

#[inline(never)]
fn first(x: usize) -> usize { second(x * 3) }

fn main() {
    std::process::exit(first(std::env::args().count()) as i32);
}
