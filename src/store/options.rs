//! The column families, and how RocksDB is tuned for each.

use rocksdb::{
    BlockBasedIndexType, BlockBasedOptions, Cache, ColumnFamilyDescriptor, DBCompactionStyle, DBCompressionType,
    DBRecoveryMode, LogLevel, MergeOperands, Options,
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

    Keys = "keys",
    Canonical = "canonical",
    Placements = "placements",
    Outlines = "outlines",
    Buckets = "buckets",
    BucketLog = "bucket_log",
    Parents = "parents",
    Fingerprints = "fingerprints",
    Overlaps = "overlaps",
    Lineage = "lineage",
    Snapshots = "snapshots",
}

impl Family {
    /// Those that a repair rebuilds from the records.
    pub const DERIVED: [Self; 8] = [
        Self::Keys,
        Self::Canonical,
        Self::Placements,
        Self::Outlines,
        Self::Buckets,
        Self::BucketLog,
        Self::Parents,
        Self::Lineage,
    ];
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
    // The filters of buckets do not all fit, and each miss reads one partition.
    table.set_metadata_block_size(if family == Family::Buckets { 4 << 10 } else { 16 << 10 });
    options.set_write_buffer_size(memory / 32);
    options.set_arena_block_size(256 << 10);
    options.set_compression_type(match family {
        Family::Catalog => DBCompressionType::Lz4,
        _ => DBCompressionType::None,
    });
    // These are asked mostly for keys that they do not have.
    if matches!(
        family,
        Family::Keys | Family::Canonical | Family::Buckets | Family::Parents | Family::Overlaps | Family::Lineage
    ) {
        table.set_bloom_filter(10.0, false);
        table.set_partition_filters(true);
        options.set_memtable_prefix_bloom_ratio(0.02);
        options.set_memtable_whole_key_filtering(true);
        options.set_compaction_style(DBCompactionStyle::Universal);
    }
    if family == Family::Buckets {
        options.set_merge_operator_associative("append", append);
        options.set_level_zero_file_num_compaction_trigger(8);
    }
    options.set_block_based_table_factory(&table);
    options
}

fn append(_key: &[u8], earlier: Option<&[u8]>, later: &MergeOperands) -> Option<Vec<u8>> {
    Some(earlier.into_iter().chain(later).flatten().copied().collect())
}
