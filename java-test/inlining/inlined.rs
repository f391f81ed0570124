//! A known chain of inlined calls, as in inlined.cpp.

pub mod engine {
    pub struct Mixer(pub u64);

    impl Mixer {
        #[inline(always)]
        pub fn mix(&mut self) {
            unsafe { std::arch::asm!("imul {0}, {0}", inout(reg) self.0) } // at: mix
        }
    }

    #[inline(always)]
    pub fn stir(seed: u64) -> u64 {
        let mut mixer = Mixer(seed);
        mixer.mix(); // at: stir
        mixer.0
    }

    #[inline(never)]
    pub fn work(rounds: u64) -> u64 {
        let mut state = 3;
        for word in (0..rounds).map(|round| round.to_string()) {
            state = stir(state + word.len() as u64); // at: work
        }
        state
    }
}

#[no_mangle]
pub extern "C" fn plugin_run(rounds: u64) -> u64 {
    engine::work(rounds) + 1
}
