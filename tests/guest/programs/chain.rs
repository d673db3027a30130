// Spins in a > b > c until it is killed. With the argument "thread", a is called on a second thread.
use std::collections::BTreeMap;

#[no_mangle]
#[inline(never)]
fn c(round: u32) -> usize {
    let words: BTreeMap<String, u32> = (0..50).map(|i| (format!("{:x}", i * 7919 + round), i)).collect();
    words.keys().map(String::len).sum()
}

#[no_mangle]
#[inline(never)]
fn b() -> ! {
    println!("ready");
    let mut round = 0;
    loop {
        round = c(round) as u32;
    }
}

#[no_mangle]
#[inline(never)]
fn a() -> ! {
    b()
}

fn main() {
    if std::env::args().any(|argument| argument == "thread") {
        std::thread::spawn(|| a()).join().unwrap()
    }
    a()
}
