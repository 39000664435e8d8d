"""The one check of all inputs, which `oven check` reports and a build starts from."""

from concurrent.futures import ThreadPoolExecutor

from oven.dataset.verdicts import write_verdicts
from oven.pipeline.plan import Plan
from oven.pipeline.preflight.findings import Findings
from oven.pipeline.preflight.linker import LinkingCheck
from oven.pipeline.preflight.sources import SourceCheck
from oven.pipeline.runner.progress import Steps
from oven.schemas.config import Config
from oven.schemas.hashing import fingerprint
from oven.sources.registry import introduce

_THREADS = 4


class Preflight:
    """Takes seconds: a large input gets a quick look, and the rest of its work is postponed."""

    def __init__(self, config: Config, work: str) -> None:
        self.sources = [SourceCheck(name, config, work) for name in sorted(config.sources)]
        introduce(source.adapter for source in self.sources if source.adapter)
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(SourceCheck.run, self.sources))
        self._linking_findings = Findings()
        self.linking = LinkingCheck(config, self._linking_findings)
        self.linking.run()

    def findings(self) -> Findings:
        merged = Findings()
        for findings in (*(source.findings for source in self.sources), self._linking_findings):
            merged.add(findings)
        return merged

    def class_notes(self) -> list[str]:
        """For `oven check` alone: a build reports on its final links instead."""
        return [
            note
            for source in self.sources
            if source.classes is not None
            for note in self.linking.class_notes(source.name, source.classes, source.class_links)
        ]

    def sample_large_sources(self) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(SourceCheck.sample, self.sources))

    def do_postponed(self) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            list(pool.map(_do_postponed, (source.findings for source in self.sources)))
        _do_postponed(self._linking_findings)


def _do_postponed(findings: Findings) -> None:
    for work in findings.postponed:
        with findings.collecting():
            work()


def checked_plan(config: Config, work: str, scratch: str, steps: Steps) -> Plan:
    """Raises one error that lists every fault."""
    with steps.step("Checking inputs"):
        preflight = Preflight(config, work)
        if preflight.findings().faults:  # or else the workers are about to read every part
            preflight.sample_large_sources()
            preflight.findings().raise_faults()
    if preflight.findings().postponed:
        with steps.step("Opening large inputs"):
            preflight.do_postponed()
            preflight.findings().raise_faults()
    sources = {source.name: source.planned() for source in preflight.sources}
    linking = preflight.linking
    notes = preflight.findings().notes
    planned = linking.planned({source.name: source.class_links for source in preflight.sources})
    copy = ""
    if linking.verdicts is not None:
        copy = f"{work}/audit/{fingerprint(planned.inputs['audit'])}"
        write_verdicts(copy, linking.verdicts)
    return Plan(config, sources, work, scratch, linking.pinned_to, planned, notes, copy)
