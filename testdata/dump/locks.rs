//! Waits for a mutex that it holds.
static TOTAL: std::sync::Mutex<u32> = std::sync::Mutex::new(0);

fn main() {
    let _held = TOTAL.lock();
    println!("ready");
    let _again = TOTAL.lock();
}
