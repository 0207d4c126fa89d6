#!/bin/sh
# Builds static binaries into dist/ (or $DIST), with their checksums, and a
# .deb for each Linux one where dpkg-deb is installed.
#
#   packaging/build.sh                 every supported system
#   packaging/build.sh linux/arm64     only those named
set -eu
umask 022
dist=${DIST:-$(dirname "$0")/../dist}
mkdir -p "$dist"
dist=$(cd "$dist" && pwd)
cd "$(dirname "$0")/.."

[ $# -gt 0 ] || set -- linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64

for target; do
	os=${target%/*} arch=${target#*/}
	binary=$dist/postern-$os-$arch
	[ "$os" != windows ] || binary=$binary.exe
	CGO_ENABLED=0 GOOS=$os GOARCH=$arch go build -trimpath -ldflags='-s -w' -o "$binary" ./cmd/postern
	echo "$binary"
	if [ "$os" = linux ] && command -v dpkg-deb >/dev/null; then
		packaging/deb/build.sh "$binary" "$arch" "$dist"
	fi
done

cd "$dist"
if command -v sha256sum >/dev/null; then
	sha256sum postern[-_]* >SHA256SUMS
else
	shasum -a 256 postern[-_]* >SHA256SUMS
fi
