//! A criterion benchmark, to be profiled through `cargo bench`.
use criterion::{black_box, criterion_group, criterion_main, Criterion};

#[inline(never)]
fn fill_and_sort(count: u64) -> u64 {
    let mut items: Vec<u64> = (0..count).map(|n| n.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect();
    items.sort_unstable();
    // So large that the allocator maps it afresh, and each page faults.
    black_box(vec![1u8; 40 << 20]);
    items[0]
}

fn sorting(criterion: &mut Criterion) {
    criterion.bench_function("sort", |bencher| bencher.iter(|| fill_and_sort(black_box(500_000))));
}

criterion_group!(benches, sorting);
criterion_main!(benches);
