//! Arrow's two layouts: the stream, which `datasets` saves, and the file, also known as Feather.

use std::fs::File;
use std::io::{self, Read};

use arrow_array::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;

use super::output::Output;
use super::{arrow_rows, invalid};

pub fn read_stream(bytes: impl Read, output: &mut Output) -> io::Result<()> {
    read_batches(StreamReader::try_new_buffered(bytes, None).map_err(broken)?, output)
}

pub fn read_file(file: File, output: &mut Output) -> io::Result<()> {
    read_batches(FileReader::try_new_buffered(file, None).map_err(broken)?, output)
}

fn read_batches(mut batches: impl RecordBatchReader, output: &mut Output) -> io::Result<()> {
    let schema = batches.schema();
    output.declare(arrow_rows::exported_types(&schema));
    batches.try_for_each(|batch| arrow_rows::write(&batch.map_err(broken)?, schema.fields(), output))
}

fn broken(cause: ArrowError) -> io::Error {
    invalid(format!("its Arrow data is cut short or damaged: {cause}"))
}
