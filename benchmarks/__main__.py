"""Measure the figures in the docs: python -m benchmarks [PART]..."""

import random
from pathlib import Path

import click

from benchmarks import (
    accuracy,
    captures,
    cipher_speed,
    every_command,
    every_estimator,
    granular,
    intrusions,
    laboratory,
    leaks,
    learners,
    liquids,
    logs,
    nist,
    peers,
    persistence,
    ranking,
    scaling,
    scanning,
    shifts,
    solving,
    speed,
    triage,
    wildcards,
    workbench,
)
from training.sources import Sources, data_option

PARTS = {
    "false-alarms": accuracy.false_alarms,
    "fragments": accuracy.fragments,
    "keys": accuracy.repeating_keys,
    "keystreams": accuracy.keystreams,
    "ecb": accuracy.ecb,
    "layers": accuracy.layers,
    "peers": peers.peers,
    "speed": speed.speed,
}
# These read the data folder themselves.
DATA_PARTS = {
    "commands": every_command.every_command,
    "estimators": every_estimator.every_estimator,
    "mixed": peers.mixed_set,
    "ncid": ranking.ncid,
    "lengths": ranking.lengths,
    "solvers": solving.solvers,
    "non-ciphers": solving.non_ciphers,
    "cipher-speed": cipher_speed.cipher_speed,
    "ciphey": cipher_speed.against_ciphey,
    "uci": learners.uci,
    "learner-speed": learners.learner_speed,
    "false-finds": laboratory.false_finds,
    "lab-accuracy": laboratory.lab_accuracy,
    "lab-speed": laboratory.lab_speed,
    "audit-false-alarms": leaks.audit_false_alarms,
    "audit-power": leaks.audit_power,
    "audit-speed": leaks.audit_speed,
    "nist": nist.nist,
    "persistence": persistence.persistence,
    "topology-accuracy": persistence.topology_accuracy,
    "hyperscan": scanning.against_hyperscan,
    "scan-worst-cases": scanning.worst_cases,
    "scan-command": scanning.command_speed,
    "wildcards": wildcards.wildcards,
    "liquids": liquids.liquids,
    "capture-speed": captures.capture_speed,
    "capture-memory": captures.capture_memory,
    "granular-kdd": granular.granular_kdd,
    "granular-tables": granular.granular_tables,
    "granular-scale": granular.granular_scale,
    "log-speed": logs.log_speed,
    "flows-kdd": intrusions.flows_kdd,
    "flows-nsl": intrusions.flows_nsl,
    "flows-unlabelled": intrusions.flows_unlabelled,
    "flows-unsw": intrusions.flows_unsw,
    "flows-shifts": shifts.flows_shifts,
    "flows-speed": intrusions.flows_speed,
    "flows-scale": intrusions.flows_scale,
    "triage-speed": triage.triage_speed,
    "triage-crowds": triage.triage_crowds,
    "triage-accuracy": triage.triage_accuracy,
    "workbench": workbench.workbench,
    "scale-jobs-files": scaling.scale_jobs_files,
    "scale-jobs-others": scaling.scale_jobs_others,
    "scale-dask-files": scaling.scale_dask_files,
    "scale-dask-triage": scaling.scale_dask_triage,
    "scale-dask-lab": scaling.scale_dask_lab,
    "scale-dask-audit": scaling.scale_dask_audit,
    "scale-dask-flows": scaling.scale_dask_flows,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*PARTS, *DATA_PARTS]))
@data_option
@click.option("--trials", default=1000, type=click.IntRange(10), show_default=True)
@click.option("--seed", default=2027, show_default=True)
def main(parts: tuple[str, ...], data: Path, trials: int, seed: int) -> None:
    """Print the tables of PARTS, by default all of them."""
    sources = Sources.load(data, "test")
    for part in parts or (*DATA_PARTS, *PARTS):
        print(f"\n## {part}")
        rng = random.Random(f"{seed} {part}")
        if part in DATA_PARTS:
            DATA_PARTS[part](rng, data, trials)
        else:
            PARTS[part](rng, sources, trials)


if __name__ == "__main__":
    main()
