//! Pulls Arrow's readers and kernels into one library, for its debug info. It is never run.
use std::{hint::black_box, io::Cursor, sync::Arc};

use arrow::{compute, csv, error::ArrowError};

fn work(text: &[u8]) -> Result<usize, ArrowError> {
    let (schema, _) = csv::reader::Format::default().infer_schema(Cursor::new(text), None)?;
    let mut rows = 0;
    for batch in csv::ReaderBuilder::new(Arc::new(schema)).build(Cursor::new(text))? {
        let batch = batch?;
        let (left, right) = (batch.column(0), batch.column(1));
        let cast = compute::cast(left, black_box(right.data_type()))?;
        let sum = compute::kernels::numeric::add(&cast, right)?;
        let less = compute::kernels::cmp::lt(&sum, right)?;
        let kept = compute::filter(&sum, &less)?;
        rows += compute::sort(&kept, None)?.len();
    }
    Ok(rows)
}

#[no_mangle]
pub extern "C" fn large_work() -> usize {
    work(black_box(b"")).unwrap_or(0)
}
