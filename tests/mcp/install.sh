#!/usr/bin/env bash
# Installs the protocol's reference server, for the `mcp` tests, into a cache folder. Needs npm.
set -euo pipefail
cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentflow
npm install --silent --no-audit --no-fund --ignore-scripts --prefix "$cache/mcp" \
    @modelcontextprotocol/server-everything@2026.8.31
