"""The targets of inference.py, and its figures as tables."""

import statistics
from typing import Any

from jobs_report import ratio_of

OURS, PEER, GRAPHS = "gpupool", "peer", "graphs"
TARGETS = {  # the least ratio to the peer, by part
    "yunet": {"one": 2.5, "mps": 2.0},
    "resnet50": {"one": 2.0, "mps": 1.5},
    "swapper": {"one": 1.3, "mps": 1.15},
    "encoder": {"one": 2.0, "mps": 1.65},
}
LEAST_MEAN_OVER_GRAPHS = {"one": 1.6, "mps": 1.8}  # the geometric mean of the four models' ratios, by part
MOST_ERROR = 0.05  # see inference_crews.error_of; TF32 rounds differently in each of cuDNN's algorithms
MOST_MEMORY = {"GPU": 1 / 6, "host": 1 / 5}  # as a part of the peer's
MOST_CLIENT_MIB = 10
MOST_START_UP = 1 / 10  # as a part of the peer's
LATE_SECONDS = 0.033

Figures = dict[str, Any]


class Report:
    """Prints each part's figures as they come. A rehearsal judges only the results."""

    def __init__(self, rehearsal: bool) -> None:
        self.rehearsal, self.passed = rehearsal, True

    def verdict(self, holds: bool) -> str:
        if self.rehearsal:
            return "-"
        self.passed &= holds
        return "ok" if holds else "MISSED"

    def show(self, part: str, figures: Figures) -> None:
        if "speeds" in figures:
            under_mps = " under MPS" if figures["mps"] else ""
            print(f"\n{figures['processes']} at a time, beside ONNX Runtime {figures['version']}{under_mps}")
            self.rates(part, figures["speeds"])
            self.latencies(part, figures["speeds"])
            self.errors(figures["speeds"])
        if "memory" in figures:
            self.memory(figures["memory"])
        if "first_result_ms" in figures:
            self.start_up(figures)
        if "frames" in figures:
            self.frames(figures["frames"])

    def rates(self, part: str, speeds: Figures) -> None:
        titles = f"{'Runs per second':<16}{OURS:>9}{PEER:>9}{'ratio':>7}"
        print(titles + (f"{'target':>8}{'':8}{GRAPHS:>9}{'ratio':>7}{'target':>8}" if part != "twelve" else ""))
        for name, cells in speeds.items():
            line = f"  {name:<14}{statistics.median(cells[OURS]['rates']):>9,.0f}"
            for form, target in ((PEER, TARGETS[name].get(part)), (GRAPHS, 1.0)):
                if form in cells:
                    ratio = ratio_of(cells[OURS], cells[form])
                    line += f"{statistics.median(cells[form]['rates']):>9,.0f}{ratio:>7.2f}"
                    line += f"{target:>8}  {self.verdict(ratio >= target):<6}" if target else ""
            print(line.rstrip())
        if (least := LEAST_MEAN_OVER_GRAPHS.get(part)) and speeds.keys() == TARGETS.keys():
            mean = statistics.geometric_mean(ratio_of(cells[OURS], cells[GRAPHS]) for cells in speeds.values())
            print(f"  {'geometric mean':<64}{mean:>7.2f}{least:>8}  {self.verdict(mean >= least)}")

    def latencies(self, part: str, speeds: Figures) -> None:
        print(f"{'p99, us':<16}{OURS:>9}{PEER:>9}" + (f"{GRAPHS:>32}" if part != "twelve" else ""))
        for name, cells in speeds.items():
            p99 = {form: statistics.median(cell["p99_us"]) for form, cell in cells.items()}
            line = f"  {name:<14}{p99[OURS]:>9,.0f}{p99[PEER]:>9,.0f}{'':17}{self.verdict(p99[OURS] <= p99[PEER]):<6}"
            print(f"{line}{p99[GRAPHS]:>9,.0f}" if GRAPHS in p99 else line.rstrip())

    def errors(self, speeds: Figures) -> None:
        print(f"Largest difference from the peer's first results, at most {MOST_ERROR:g}")
        for name, cells in speeds.items():
            errors = {form: max(cell["errors"]) for form, cell in cells.items()}
            right = max(errors.values()) <= MOST_ERROR
            self.passed &= right
            listed = ", ".join(f"{form} {error:.1e}" for form, error in errors.items())
            print(f"  {name:<14}{listed}  {'ok' if right else 'WRONG'}")

    def memory(self, held: Figures) -> None:
        print(f"{'Memory, MiB':<16}{OURS:>9}{PEER:>9}{'part':>7}{'at most':>8}")
        for kind, ours in held[OURS].items():
            theirs, most = held[PEER][kind], MOST_MEMORY[kind]
            verdict = self.verdict(ours <= most * theirs)
            print(f"  {kind:<14}{ours:>9,.0f}{theirs:>9,.0f}{ours / theirs:>7.1%}{most:>8.1%}  {verdict}")

    def start_up(self, figures: Figures) -> None:
        print("\nA new process, from its import to its first result")
        print(f"{'Milliseconds':<16}{OURS:>9}{PEER:>9}{'part':>7}{'at most':>8}")
        for name, times in figures["first_result_ms"].items():
            ours, theirs = times[OURS], times[PEER]
            verdict = self.verdict(ours <= MOST_START_UP * theirs)
            print(f"  {name:<14}{ours:>9,.0f}{theirs:>9,.0f}{ours / theirs:>7.1%}{MOST_START_UP:>8.1%}  {verdict}")
        ours, theirs = (figures["above_numpy_mib"][form] for form in (OURS, PEER))
        print(
            f"With every model it holds {ours:.1f} MiB above NumPy (the peer: {theirs:,.0f}),",
            f"at most {MOST_CLIENT_MIB}: {self.verdict(ours <= MOST_CLIENT_MIB)}",
        )

    def frames(self, loads: Figures) -> None:
        print("\nA realtime client at 30 frames a second, while another process loads a model")
        print(f"{'Loading':<16}{'running':<10}{'frames':>7}{'longest, ms':>13}{'late':>6}")
        for name, load in loads.items():
            times = load["seconds"]
            late = sum(each > LATE_SECONDS for each in times)
            figures = f"{len(times):>7}{max(times) * 1e3:>13.1f}{late:>6}"
            print(f"  {name:<14}{load['running']:<10}{figures}  {self.verdict(late == 0)}")
