//! The Rust side of `Crossings`, with no crates: JNI functions are called by their slots.
use std::ffi::c_void;
use std::mem::transmute;

type Env = *const *const *const c_void;
type Handle = *const c_void;

const GET_STATIC_METHOD_ID: usize = 113;
const CALL_STATIC_LONG_METHOD_A: usize = 134;

mod engine {
    use super::*;

    pub trait Operator {
        unsafe fn execute(&self, rounds: i64) -> i64;
    }

    pub struct Upcall {
        pub env: Env,
        pub class: Handle,
        pub method: Handle,
    }

    impl Operator for Upcall {
        #[inline(never)]
        unsafe fn execute(&self, rounds: i64) -> i64 {
            let call: extern "C" fn(Env, Handle, Handle, *const i64) -> i64 =
                transmute(*(*self.env).add(CALL_STATIC_LONG_METHOD_A));
            call(self.env, self.class, self.method, &rounds).wrapping_add(1)
        }
    }

    #[inline(never)]
    pub unsafe fn run(operator: &Upcall, rounds: i64) -> i64 {
        operator.execute(rounds).wrapping_add(1)
    }
}

/// # Safety
/// For the JVM to call.
#[no_mangle]
pub unsafe extern "C" fn Java_Crossings_rust(env: Env, class: Handle, rounds: i64) -> i64 {
    let find: extern "C" fn(Env, Handle, *const u8, *const u8) -> Handle =
        transmute(*(*env).add(GET_STATIC_METHOD_ID));
    let method = find(env, class, b"fromRust\0".as_ptr(), b"(J)J\0".as_ptr());
    engine::run(&engine::Upcall { env, class, method }, rounds).wrapping_add(1)
}
