//! The Rust side of `NativeLocks`: a wait of at least 300 ms on each of the standard library's ways
//! to block. It prints the nanoseconds that it measured itself.
use std::ffi::c_void;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{mpsc, Condvar, Mutex, RwLock};
use std::time::{Duration, Instant};
use std::{fs, thread};

static MUTEX: Mutex<()> = Mutex::new(());
static RWLOCK: RwLock<()> = RwLock::new(());
static IS_READY: Mutex<bool> = Mutex::new(false);
static CHANGED: Condvar = Condvar::new();

fn until(condition: impl Fn() -> bool) {
    while !condition() {
        thread::sleep(Duration::from_millis(1));
    }
}

/// Another thread calls `first`, and `last` with the result once this one has been in `wait`.
#[inline(never)]
fn meet<T>(kind: i32, first: impl FnOnce() -> T + Send, wait: impl FnOnce(), last: impl FnOnce(T) + Send) {
    let stat = fs::canonicalize("/proc/thread-self").unwrap().join("stat");
    let is_held = AtomicBool::new(false);
    let is_waiting = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| {
            let held = first();
            is_held.store(true, SeqCst);
            until(|| is_waiting.load(SeqCst) && fs::read_to_string(&stat).unwrap().contains(") S "));
            thread::sleep(Duration::from_millis(300));
            last(held);
        });
        until(|| is_held.load(SeqCst));
        let start = Instant::now();
        is_waiting.store(true, SeqCst);
        wait_here(wait);
        println!("rust{} {}", kind, start.elapsed().as_nanos());
    });
}

#[inline(never)]
fn wait_here(wait: impl FnOnce()) {
    wait();
    // Keeps this a frame.
    unsafe { std::arch::asm!("") };
}

#[no_mangle]
pub extern "C" fn Java_NativeLocks_rust(_env: *const c_void, _class: *const c_void, kind: i32) {
    let (sender, receiver) = mpsc::channel();
    match kind {
        0 => meet(kind, || MUTEX.lock().unwrap(), || drop(MUTEX.lock()), drop),
        1 => meet(kind, || RWLOCK.read().unwrap(), || drop(RWLOCK.write()), drop),
        2 => meet(
            kind,
            || (),
            || drop(CHANGED.wait_while(IS_READY.lock().unwrap(), |is_ready| !*is_ready)),
            |()| {
                *IS_READY.lock().unwrap() = true;
                CHANGED.notify_one();
            },
        ),
        _ => meet(kind, || (), || receiver.recv().unwrap(), move |()| sender.send(()).unwrap()),
    }
}
