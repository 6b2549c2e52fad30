"""Scoring a capture's connections with a model, or else by how unlike the others they are."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from bitsleuth.core import units
from bitsleuth.core.errors import InputError
from bitsleuth.flows import Alert, FlowModel, Worst, replay, score_batch, train
from bitsleuth.flows.labels import UNKNOWN
from bitsleuth.readers.captures import Connection, Packets
from bitsleuth.readers.logs import Batch, Log
from bitsleuth.readers.logs.captures import FlowBuilder, Flows
from bitsleuth.readers.logs.log import CONNECTION_SCHEMA
from bitsleuth.triage.result import Examination, Finding, Place

MIN_COMPARED_CONNECTIONS = 30
MAX_PROFILED_CONNECTIONS = 100_000
N_NOVEL = 5

_KEPT_ALERTS = 500


class Connections:
    """Builds and scores the flows of one capture's packets."""

    def __init__(self, name: str, model: FlowModel | None) -> None:
        self._builder, self._model, self._is_own_model = FlowBuilder(), model, model is None
        no_batches = (batch for batch in list[Batch]())
        self._log = Log(name, "pcap", CONNECTION_SCHEMA, self._builder.columns, [], no_batches)
        if model:
            model.check(self._log)
        self._worst = Worst(_KEPT_ALERTS)
        self._held: list[Flows] = []
        self._n_held = 0
        self._notes: list[str] = []
        self._can_compare = True
        # The connection and start of each row among the worst.
        self._places: dict[int, Place] = {}

    def add(self, packets: Packets) -> None:
        """Take the next packets."""
        self._take(self._builder.add(packets))

    def finish(self, into: Examination) -> None:
        """Score what is left, and report."""
        self._take(self._builder.finish())
        if self._held:
            self._learn()
        into.totals["connections"] = self._builder.n_rows
        into.totals["scored_connections"] = self._worst.n_rows
        into.notes += [*self._builder.notes, *self._notes]
        findings = list(self._findings())
        if self._is_own_model:
            into.findings += findings[:N_NOVEL]
            return
        into.findings += findings
        into.flow_alerts = self._worst.counts
        if (n_alerts := self._worst.counts.total()) > _KEPT_ALERTS:
            into.notes.append(
                f"has {n_alerts:,} flow alerts, of which the findings cover the highest "
                f"{_KEPT_ALERTS}; `flows score` lists them all"
            )

    def _take(self, ended: Iterable[Flows]) -> None:
        for flows in ended:
            if self._model:
                self._score(self._model, flows)
            elif self._can_compare:
                self._held.append(flows)
                self._n_held += len(flows.batch)
                if self._n_held >= MAX_PROFILED_CONNECTIONS:
                    first = f"the first {self._n_held:,} to end"
                    self._notes.append(f"has its connections compared with {first}")
                    self._learn()

    def _learn(self) -> None:
        held, self._held = self._held, []
        reason = "too few"
        if self._n_held >= MIN_COMPARED_CONNECTIONS:
            try:
                model, _ = train(replay(self._log, (flows.batch for flows in held)))
                # Only an alert is told what is odd about it, so every row is to be one.
                self._model = replace(model, settings=replace(model.settings, threshold=-1))
            except InputError:
                reason = "too much alike"
        if self._model:
            self._take(held)
            return
        self._can_compare = False
        connections = units.count(self._n_held, "connection")
        self._notes.append(f"has {connections}, {reason} to rank by novelty; try --flows-model")

    def _score(self, model: FlowModel, flows: Flows) -> None:
        self._worst.add(score_batch(model, self._log, flows.batch))
        first_row, known = int(flows.batch.rows[0]), self._places
        self._places = {}
        for alert in self._worst.alerts:
            if alert.row not in known:
                row = flows.connections[alert.row - first_row]
                connection = str(Connection.of(row.tolist()))
                known[alert.row] = Place(self._log.name, connection, None, int(row["start_ns"]))
            self._places[alert.row] = known[alert.row]

    def _findings(self) -> Iterator[Finding]:
        """Tell the alerts of one host and one label as one, so that a scan hides nothing else."""
        groups: dict[tuple[str, str], list[Alert]] = {}
        for alert in self._worst.alerts:
            label = "" if self._is_own_model else alert.label
            groups.setdefault((alert.identifiers.get("src_addr", ""), label), []).append(alert)
        for (_, label), (alert, *others) in groups.items():
            place, flow = self._places[alert.row], {"score": alert.score, "reason": alert.reason}
            if self._is_own_model:
                summary = "among the least usual connections of the capture"
                yield Finding.at(place, "novel-flow", summary, flow=flow)
            else:
                flow |= {"label": label, "rule": alert.rule}
                summary = f"the flow model says {label}"
                if label == UNKNOWN:
                    summary = "unlike all the traffic that the flow model learnt from"
                yield Finding.at(place, "flow-alert", summary, count=1 + len(others), flow=flow)
