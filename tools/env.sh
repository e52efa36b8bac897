# Source this before calling cargo. It installs the system packages that are missing, and points
# cargo at one RocksDB archive per machine: cargo alone compiles it again for each profile and clone.

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/dedupd

# Installs those of the named Debian or Ubuntu packages that are missing.
need_packages() {
  command -v dpkg-query >/dev/null || return 0
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  [ ${#missing[@]} -gt 0 ] || return 0
  [ "$(id -u)" = 0 ] || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2 &&
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq "${missing[@]}" >&2
}

need_rocksdb() {
  local version folder
  version=$(sed -n '/^name = "librocksdb-sys"/{n;s/version = "\(.*\)"/\1/p}' "$repo/Cargo.lock")
  folder=$cache/rocksdb-$version-$(uname -m)
  mkdir -p "$folder"
  (
    flock 9
    [ ! -f "$folder/librocksdb.a" ] || exit 0
    echo "Compiling RocksDB into $folder (once per machine, about 20 CPU minutes)" >&2
    cd "$repo" &&
      env -u ROCKSDB_LIB_DIR -u ROCKSDB_STATIC CARGO_PROFILE_RELEASE_DEBUG=false \
        cargo build --locked --release -p librocksdb-sys --target-dir "$folder/build" &&
      mv "$folder"/build/release/build/librocksdb-sys-*/out/librocksdb.a "$folder/" &&
      rm -rf "$folder/build"
  ) 9>"$folder/lock" || return
  export ROCKSDB_LIB_DIR=$folder ROCKSDB_STATIC=1
}

need_packages g++ make libclang-dev && need_rocksdb
