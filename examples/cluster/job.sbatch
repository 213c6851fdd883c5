#!/usr/bin/env bash
# Each node imports the bundle into a cache on its own disk, under its own key.
#
# Submit it from the folder that holds app, app.wgb and signer.pub.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-task=1
set -euo pipefail

# A name that other users cannot guess, and so cannot have made first.
WARPGUARD_CACHE=$(mktemp -u /tmp/warpguard.XXXXXXXXXXXX)
export WARPGUARD_CACHE
on_each_node=(srun --ntasks="$SLURM_JOB_NUM_NODES" --ntasks-per-node=1)

"${on_each_node[@]}" mkdir -m 700 "$WARPGUARD_CACHE"
trap '"${on_each_node[@]}" rm -rf "$WARPGUARD_CACHE"' EXIT
"${on_each_node[@]}" warpguard import --trust signer.pub app.wgb
srun warpguard run --quiet -- ./app
