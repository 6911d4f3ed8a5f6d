#!/usr/bin/env bash
# Makes the tables that curves/ lacks, one run at a time, and then the figure and tables.md.
set -euo pipefail
cd "$(dirname "$0")"
mkdir -p curves

run() {  # A table's name, a script, and its flags.
    [ -e "curves/$1.csv" ] || python "${@:2}" --out "curves/$1.csv"
}

for seed in 0 1 2; do
    run "ppo-full-seed$seed" ../../examples/ppo.py --seed $seed
    for rule in length alone adjacent; do
        flags=(--seed $seed --max-segments 4 --holdout $rule)
        run "ppo-$rule-seed$seed" ../../examples/ppo.py "${flags[@]}" --updates 200
        run "lstm-$rule-seed$seed" supervised.py "${flags[@]}"
    done
done
python summarise.py
