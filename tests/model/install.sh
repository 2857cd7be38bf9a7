#!/usr/bin/env bash
# Installs what the `live` tests need into a cache folder: llama.cpp, Ollama and a tiny model.
# Needs micromamba and Python. A part that is already there is left alone.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/agentflow
mkdir -p "$cache"
cd "$cache"

[ -x llama/bin/llama-server ] || micromamba create -yq -p "$PWD/llama" -c conda-forge 'llama.cpp=9222=cpu*'
[ -x ollama/bin/ollama ] || micromamba create -yq -p "$PWD/ollama" -c conda-forge 'ollama=0.24.0=cpu*'

if [ ! -f smol.gguf ]; then
    python3 -m venv venv
    venv/bin/pip install -q 'gguf==0.19.*' 'huggingface_hub==2.*'
    HF_HUB_DISABLE_TELEMETRY=1 HF_HUB_DISABLE_UPDATE_CHECK=1 venv/bin/hf download \
        HuggingFaceTB/SmolLM2-135M-Instruct config.json model.safetensors tokenizer.json --local-dir smol
    venv/bin/python "$here/convert.py" smol smol.partial
    mv smol.partial smol.gguf
fi
