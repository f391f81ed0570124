//! The twin of shapes.c.
#![cfg_attr(panic = "abort", no_std)]
use core::arch::asm;
use core::mem::MaybeUninit;

#[cfg(panic = "abort")]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}

/// Keeps a local in memory.
macro_rules! escape {
    ($local:expr) => {
        unsafe { asm!("/* {0} */", in(reg) &$local) }
    };
}

#[inline(always)]
fn burn(n: i64) {
    unsafe { asm!("2: imul rax, {0}; dec {0}; jg 2b", inout(reg) n => _, out("rax") _) } // line: burn
}

#[inline(never)]
fn leaf(mut rounds: i64) -> i64 {
    burn(rounds); // line: leaf
    unsafe { asm!("/* {0} */", inout(reg) rounds) };
    rounds
}

#[inline(always)]
fn inner(rounds: i64) -> i64 {
    leaf(rounds) + 1 // line: inner
}

#[inline(always)]
fn outer(rounds: i64) -> i64 {
    inner(rounds) * 3 // line: outer
}

#[inline(never)]
fn middle(rounds: i64) -> i64 {
    outer(rounds) ^ rounds // line: middle
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn calls(rounds: i64) -> i64 {
    middle(rounds) + 1 // line: calls
}

#[repr(align(256))]
struct Aligned(#[allow(dead_code)] i64);

#[no_mangle]
pub extern "C" fn realigned(rounds: i64) -> i64 {
    let aligned = Aligned(rounds);
    escape!(aligned);
    calls(rounds) + 1 // line: realigned
}

#[no_mangle]
pub extern "C" fn huge(rounds: i64) -> i64 {
    let space = MaybeUninit::<[u8; 400 << 10]>::uninit();
    escape!(space);
    calls(rounds) + 1 // line: huge
}

#[no_mangle]
pub extern "C" fn two_exits(rounds: i64) -> i64 {
    let first = leaf(0);
    if first == rounds {
        return first;
    }
    calls(rounds) * first + rounds // line: two_exits
}

#[no_mangle]
#[inline(never)]
pub extern "C" fn descend(depth: i64, n: i64) -> i64 {
    let result = if depth > 1 { descend(depth - 1, n) } else { calls(n) }; // line: descend
    escape!(result);
    result
}
