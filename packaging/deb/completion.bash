# shellcheck shell=bash disable=SC1090
source <(postern completion bash)
