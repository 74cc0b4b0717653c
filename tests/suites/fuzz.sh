# Fuzzes with cargo-fuzz, under AddressSanitizer: tests/run fuzz [SECONDS] [TARGET...]
# Each target runs for ten minutes by default. It needs a nightly compiler. Keep each finding as a test.
cargo fuzz --version >/dev/null 2>&1 || cargo install --locked --debug cargo-fuzz
work=${CARGO_TARGET_DIR:-$PWD/target}/fuzz
cp Cargo.lock tests/fuzz/
python3 tests/fuzz/seed.py "$work/corpus"
seconds=${1:-600}
(($# > 1)) || set -- "$seconds" schemas messages decoders resolution envelopes properties
for target in "${@:2}"; do
  cargo +nightly fuzz run --fuzz-dir tests/fuzz --target-dir "$work" --codegen-units 16 "$target" "$work/corpus/$target" -- \
    -max_total_time="$seconds" -max_len=8192 -print_funcs=0 -timeout=10 -rss_limit_mb=2048 -artifact_prefix="$work/$target-"
done
