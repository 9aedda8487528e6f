// Demangles each line as a Rust backtrace does, with the standard library's own demangler.
#![feature(rustc_private)]
extern crate rustc_demangle;

use std::io::{self, BufRead, BufWriter, Write};

fn main() -> io::Result<()> {
    let mut out = BufWriter::new(io::stdout());
    for line in io::stdin().lock().lines() {
        writeln!(out, "{:#}", rustc_demangle::demangle(&line?))?;
    }
    out.flush()
}
