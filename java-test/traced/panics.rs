//! The Rust side of `Traced`: every other call panics.
use std::ffi::c_void;
use std::panic;

mod parser {
    #[inline(never)]
    pub fn parse(round: i32) -> i32 {
        if round % 2 == 1 {
            panic!("odd");
        }
        unsafe { std::ptr::read_volatile(&round) }
    }
}

/// Returns how many of the calls came back.
#[no_mangle]
pub extern "C" fn Java_Traced_panics(_env: *const c_void, _class: *const c_void, rounds: i32) -> i32 {
    panic::set_hook(Box::new(|_| {}));
    let mut returned = 0;
    for round in 0..rounds {
        returned += panic::catch_unwind(|| parser::parse(round)).is_ok() as i32;
    }
    returned
}
