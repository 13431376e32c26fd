#!/usr/bin/env bash
# dtrain starts a shell script once on each box, and its torchrun starts the ranks.
# MASTER_PORT is the job's own, so two of these can share a box.
set -euo pipefail

exec torchrun --nnodes "$NODES" --nproc-per-node "$GPUS" --node-rank "$NODE_RANK" \
    --master-addr "$MASTER_ADDR" --master-port "$MASTER_PORT" ../train.py "$@"
