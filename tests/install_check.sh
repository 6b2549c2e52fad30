#!/usr/bin/env bash
# Installs from a wheel and from the last commit's git URL, and runs each outside the checkout.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m venv "$work/venv"
cd "$work"

venv/bin/pip wheel --quiet --no-deps --wheel-dir wheels "$root"
# Pages need their style and the workbench its files, with the bytes of any that are links.
venv/bin/python -m zipfile --extract wheels/*.whl unpacked
cmp "$root/src/bitsleuth/render/report.css" unpacked/bitsleuth/render/report.css
diff --recursive "$root/src/bitsleuth/ui/static" unpacked/bitsleuth/ui/static
for source in wheels/*.whl "git+file://$root"; do
  venv/bin/pip install --quiet "$source"
  # A fragment needs one shipped model, and a repeating key the other.
  venv/bin/bitsleuth identify - < "$root/examples/files/carved.bin" > answers
  venv/bin/bitsleuth identify - < "$root/examples/files/obfuscated.bin" >> answers
  grep -q 'compressed, gzip' answers
  grep -q 'winter-2026' answers
  # A letter cipher needs the other two, and the compiler.
  venv/bin/bitsleuth identify - < "$root/examples/cryptogram.txt" > answers
  grep -q 'classical, vigenere' answers
  venv/bin/bitsleuth triage "$root/examples/files/obfuscated.bin" --html page > answers || [ $? = 1 ]
  grep -q 'obscured by repeating-xor' page
  rm -rf page samples
  venv/bin/bitsleuth lab generate ecb cbc --count 40 -o samples > /dev/null
  venv/bin/bitsleuth lab train samples -o model --classifier fisher > /dev/null
  venv/bin/bitsleuth identify --model model samples/cbc/000000.bin > answers
  grep -q 'random, cbc' answers
  venv/bin/pip uninstall --quiet --yes bitsleuth
  echo "works when installed from $source"
done
