#!/usr/bin/env bash
# build_page.sh BUILD_FOLDER writes arena.html there. It works in js/, where molt-client is a package.
set -euo pipefail
build=$1
rm -rf "$build/js/arena"
cp -r "$(dirname "$0")/page" "$build/js/arena"
cd "$build/js/arena"

"$build/bin/molt" types "$build"/modules/arena_{login,map}.so >api.ts
tsc
esbuild main.ts --bundle --format=esm --minify-whitespace --log-level=warning --outfile=script.js
sed -e '/^<style>$/r style.css' -e '/^<script type="module">$/r script.js' index.html >page.html
mv page.html "$build/arena.html"
