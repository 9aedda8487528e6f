// Functions with every shape of name that mangling has a rule for.
#![allow(non_snake_case, uncommon_codepoints, mixed_script_confusables)]
use std::{collections::{BTreeMap, HashMap}, fmt::Debug, hint::black_box};

mod _hidden {
    pub fn _one() {}
    pub fn __two() {}
    pub fn _9() {}
    pub fn _größe() {}
}
mod 日本語 {
    pub struct Größe<T>(pub T);
    impl<T> Größe<T> {
        pub fn 𐐀_größe(&self) {}
    }
    impl<T> Drop for Größe<T> {
        fn drop(&mut self) {}
    }
}

trait Shape {
    fn _area(&self) {}
}
impl Shape for (u8,) {}
impl Shape for [&str; 3] { fn _area(&self) {} }
impl Shape for *const [u16] { fn _area(&self) {} }
impl Shape for fn(u8, &mut i8) -> ! { fn _area(&self) {} }
impl Shape for Box<dyn Fn(&u8) -> Option<u8> + Send> { fn _area(&self) {} }

fn typed<T: ?Sized>() {}
fn constant<const N: i64, const B: bool, const C: char, const W: u128>() {}
async fn waits() { std::future::ready(()).await }

fn main() {
    _hidden::_one();
    _hidden::__two();
    _hidden::_9();
    _hidden::_größe();
    日本語::Größe(1u8).𐐀_größe();
    (1u8,)._area();
    black_box(<[&str; 3]>::_area as usize + <*const [u16]>::_area as usize);
    black_box(<fn(u8, &mut i8) -> !>::_area as usize + <Box<dyn Fn(&u8) -> Option<u8> + Send>>::_area as usize);
    typed::<for<'a, 'b> unsafe extern "C" fn(&'a u8, &'b u8, ...) -> &'a u8>();
    typed::<extern "C-unwind" fn()>();
    typed::<dyn for<'a> Iterator<Item = fn(&u8)> + Sync>();
    typed::<(&mut [[f32; 2]], *mut (), (char,), str)>();
    constant::<-7, true, 'a', 5>();
    constant::<0, false, 'ß', { u128::MAX }>();
    constant::<{ i64::MIN }, false, '\n', { 1 << 64 }>();
    constant::<1, false, '\'', 0>();
    constant::<1, false, '"', 0>();
    constant::<1, false, '\0', 0>();
    constant::<1, false, '\u{7f}', 0>();
    let boxed: Box<dyn FnOnce() -> Box<dyn Debug>> = Box::new(|| (|| Box::new(Some(1)))());
    let future: Box<dyn std::future::Future<Output = ()>> = Box::new(waits());
    black_box(&future);
    black_box(vec![1].into_iter().map(Some).collect::<Vec<_>>());
    let maps = (HashMap::from([(1, "a")]), BTreeMap::from([("a".to_string(), 1.5)]));
    println!("{:?} {:?}", boxed(), std::thread::spawn(move || maps).join());
}
