//! The column families, and how RocksDB is tuned for each.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompactionStyle, DBCompressionType,
    DBRecoveryMode, LogLevel, Options,
};

macro_rules! families {
    ($($family:ident = $name:literal,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Family { $($family,)* }

        impl Family {
            pub const ALL: [Self; [$($name,)*].len()] = [$(Self::$family,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$family => $name,)* }
            }
        }
    };
}

families! {
    Catalog = "default",
    Documents = "documents",

    Namesakes = "namesakes",
    Placements = "placements",
    Outlines = "outlines",
    BucketLog = "bucket_log",
    Parents = "parents",
    Fingerprints = "fingerprints",
    Overlaps = "overlaps",
    Lineage = "lineage",
    Snapshots = "snapshots",
}

impl Family {
    /// Those that are written in no order, and asked mostly for keys that they do not have.
    pub const HASHED: [Self; 4] = [Self::Namesakes, Self::Parents, Self::Overlaps, Self::Lineage];
    /// Those that have a row for each document, in order of arrival.
    pub const RISING: [Self; 3] = [Self::Documents, Self::Placements, Self::Outlines];
    /// Those that a repair rebuilds from the records.
    pub const DERIVED: [Self; 6] =
        [Self::Namesakes, Self::Placements, Self::Outlines, Self::BucketLog, Self::Parents, Self::Lineage];
}

/// A sixteenth of the budget goes to memtables, and an eighth to the block cache.
pub fn for_memory(memory: usize, open_files: usize) -> (Options, Vec<ColumnFamilyDescriptor>) {
    let mut options = Options::default();
    options.create_if_missing(true);
    options.create_missing_column_families(true);
    options.set_db_write_buffer_size(memory / 16);
    // A log that is dropped early gives its pages back to the next, and leaves little to replay.
    options.set_max_total_wal_size(64 << 20);
    // The default mode stops quietly at a damaged record, and would drop acknowledged ones after it.
    options.set_wal_recovery_mode(DBRecoveryMode::TolerateCorruptedTailRecords);
    options.set_max_open_files(open_files as i32);
    options.set_max_file_opening_threads(1);
    options.set_max_background_jobs(3);
    options.set_log_level(LogLevel::Warn);
    options.set_keep_log_file_num(4);
    options.set_max_log_file_size(4 << 20);
    options.set_stats_dump_period_sec(0);
    let cache = Cache::new_hyper_clock_cache(memory / 8, 0);
    let families = Family::ALL.map(|family| ColumnFamilyDescriptor::new(family.name(), tuned(family, &cache, memory)));
    (options, families.into())
}

pub fn tuned(family: Family, cache: &Cache, memory: usize) -> Options {
    let (mut options, mut table) = (Options::default(), BlockBasedOptions::default());
    table.set_block_cache(cache);
    // Partitioned inside the cache, so that indexes and filters cannot outgrow the budget.
    table.set_index_type(BlockBasedIndexType::TwoLevelIndexSearch);
    table.set_cache_index_and_filter_blocks(true);
    table.set_pin_top_level_index_and_filter(true);
    table.set_metadata_block_size(16 << 10);
    options.set_write_buffer_size(memory / 32);
    options.set_arena_block_size(256 << 10);
    options.set_compression_type(match family {
        Family::Catalog => DBCompressionType::Lz4,
        _ => DBCompressionType::None,
    });
    match family {
        _ if Family::HASHED.contains(&family) => {
            table.set_bloom_filter(10.0, false);
            table.set_partition_filters(true);
            options.set_memtable_prefix_bloom_ratio(0.02);
            options.set_memtable_whole_key_filtering(true);
            options.set_compaction_style(DBCompactionStyle::Universal);
        }
        // Their keys only rise, so levels would take each small flushed file as it is, and all would be kept open.
        _ if Family::RISING.contains(&family) => {
            options.set_compaction_style(DBCompactionStyle::Universal);
            options.set_level_zero_file_num_compaction_trigger(8);
        }
        _ => {}
    }
    options.set_block_based_table_factory(&table);
    options
}
