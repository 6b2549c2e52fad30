#!/usr/bin/env bash
# Remakes the examples and the tests' samples with real tools. Keys and salts are fresh each run.
# Needs openssl, gpg, age, zip, 7z, cryptsetup, ssh-keygen, ansible-vault, gzip, xz, xxd, and a
# Python with bitsleuth's test extra. Every password is "example", and no key guards anything.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
demo=$root/examples/files samples=$root/tests/samples
work=$(mktemp -d)
trap 'gpgconf --kill all; rm -rf "$work"' EXIT
export GNUPGHOME=$work PYTHONPATH=$root
mkdir -p "$demo" "$samples"
cd "$work"

cp "$root/examples/memo.txt" memo.txt
printf example > password
python -m examples.make_ciphertexts "$demo" "$samples"

gzip -9n < memo.txt | base64 > "$demo/config-value.txt"
xz < memo.txt | xxd -p > "$demo/hex-dump.txt"
openssl enc -aes-256-cbc -pbkdf2 -pass file:password -a -in memo.txt -out "$demo/backup.enc"
openssl enc -aes-256-ctr -K "$(openssl rand -hex 32)" -iv "$(openssl rand -hex 16)" \
  -in access.log -out "$demo/sound-cipher.bin"
openssl enc -aes-128-ecb -K "$(openssl rand -hex 16)" -in records.txt -out "$demo/records.bin"
gzip -n long.log
head -c 7000 long.log.gz | tail -c 4096 > "$demo/carved.bin"

symmetric() { gpg -q --batch --yes --pinentry-mode loopback --passphrase example -c "$@" memo.txt; }
symmetric --armor --cipher-algo AES256 -o "$demo/message.asc"
symmetric --cipher-algo CAMELLIA128 --s2k-digest-algo SHA512 -o "$samples/camellia.gpg"
gpg -q --batch --passphrase '' --quick-generate-key 'Example <someone@example.org>' future-default
gpg -q --yes -r example.org -o "$samples/to-key.gpg" -e memo.txt
gpg -q --yes --armor -o "$samples/public-key.asc" --export
gpg -q --yes --armor -o "$samples/signed.asc" --sign memo.txt

age-keygen -o identity 2> /dev/null
age -r "$(age-keygen -y identity)" memo.txt > "$demo/memo.age"
age -r "$(age-keygen -y identity)" --armor memo.txt > "$samples/armoured.age"

rm -f "$demo/archive.zip" "$samples"/*.zip
7z a -tzip -mem=AES256 -pexample "$demo/archive.zip" memo.txt > /dev/null
zip -qX -P example "$samples/zipcrypto.zip" memo.txt
zip -qX "$samples/plain.zip" memo.txt

# Only the headers are kept: the key material behind them is megabytes of noise.
truncate -s 20M volume
cryptsetup -q luksFormat --type luks1 --pbkdf-force-iterations 1000 volume password
head -c 1024 volume > "$samples/luks1.header"
cryptsetup -q luksFormat --type luks2 --pbkdf-force-iterations 4 --pbkdf-memory 64 volume password
head -c 16384 volume > "$samples/luks2.header"

ansible-vault encrypt --vault-id prod@password --output "$samples/vault.yml" memo.txt 2> /dev/null

openssl ecparam -genkey -name prime256v1 -noout -out key.pem
encrypt_key() { openssl "$@" -in key.pem -passout pass:example 2> /dev/null; }
encrypt_key ec -aes128 -out "$samples/traditional.pem"
encrypt_key pkcs8 -topk8 -v2 aes-256-cbc -out "$samples/pkcs8.pem"
encrypt_key pkcs8 -topk8 -scrypt -outform DER -out "$samples/pkcs8-scrypt.der"
encrypt_key pkcs8 -topk8 -v1 PBE-SHA1-3DES -out "$samples/pkcs8-3des.pem"
ssh-keygen -q -t ed25519 -N example -C example -f openssh && cp openssh "$samples/openssh.pem"
openssl req -x509 -key key.pem -subj /CN=example.org -out "$samples/certificate.pem"
python -m examples.record_tls "$samples/certificate.pem" key.pem "$samples"
chmod 644 "$demo"/* "$samples"/*
