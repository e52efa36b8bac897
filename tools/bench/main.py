"""Measure dedupd against its peers and its own targets, and print Markdown tables.

CPU is user plus system time of the whole process. Run it on a quiet Linux machine. The exit status
is 1 if a command did not do its job; a missed target is only marked in its table.

--evals is a folder with these JSON Lines files, plain or compressed, from these GitHub repositories:
  gsm8k_test.jsonl  openai/grade-school-math: grade_school_math/data/test.jsonl
  humaneval.jsonl   openai/human-eval: data/HumanEval.jsonl.gz (keep the .gz)
  mmlu_test.jsonl   hendrycks/test: the test CSV files that its README links to, a row a line, as
                    {"question": TEXT, "choices": [TEXT, ...], "answer": TEXT}
Only the peers and sample sections need the last two.

The corpus, the generated inputs (3 GB) and the stores go in ${XDG_CACHE_HOME:-~/.cache}/dedupd/bench.
The corpus and the untuned section's inputs come from Debian 12's packages, through apt-get.
The scale section is the longest, and runs once whatever --repeat is.
"""

import argparse
import os
import platform
import re
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import chart
import inputs
import section_commands
import section_formats
import section_growth
import section_http
import section_latency
import section_peers
import section_python
import section_scale
import section_shadow
import section_spark
import section_stored
from bench import Bench
from process import Failed, Process

SECTIONS = {
    "peers": section_peers.run,
    "sample": section_peers.sample,
    "shadow": section_shadow.run,
    "freeze": section_stored.freeze,
    "scan": section_stored.scan,
    "formats": section_formats.formats,
    "untuned": section_formats.untuned,
    "growth": section_growth.run,
    "commands": section_commands.run,
    "http": section_http.run,
    "latency": section_latency.run,
    "python": section_python.run,
    "spark": section_spark.run,
    "scale": section_scale.run,
}


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "tools/bench/run", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=f"{', '.join(SECTIONS)} (default: all)")
    parser.add_argument("--evals", type=Path, metavar="DIR", help="the folder of evaluation sets")
    parser.add_argument("--corpus", type=Path, metavar="FILE", help="default: build it with make_corpus.py")
    parser.add_argument("--binary", type=Path, metavar="FILE", help="default: build the release binary")
    parser.add_argument("--repeat", type=int, default=1, metavar="N", help="report the median of N runs")
    parser.add_argument("--scale", type=float, default=1, metavar="X", help="shrink the inputs, such as by 0.02")
    parser.add_argument("--millions", type=int, default=10, metavar="N", help="where scale stops (default: 10)")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the peers section's CPU times as SVG")
    parser.add_argument("--prepare", action="store_true", help="only generate the inputs")
    options = parser.parse_intermixed_args()
    if unknown := set(options.sections) - set(SECTIONS):
        parser.error(f"there is no section {min(unknown)}; choose from {', '.join(SECTIONS)}")
    if options.repeat < 1 or not 0.001 <= options.scale <= 1:
        parser.error("--repeat must be at least 1, and --scale from 0.001 to 1")
    options.sections = list(dict.fromkeys(options.sections or SECTIONS))
    if not 2 <= options.millions <= 1000:
        parser.error("--millions must be from 2 to 1000")
    if options.chart and "peers" not in options.sections:
        parser.error("--chart needs the peers section")
    if not options.prepare and not (options.evals and options.binary):
        parser.error(f"{'--binary' if options.evals else '--evals'} is required")
    for path in (options.evals, options.corpus, options.binary, options.chart and options.chart.parent):
        if path and not path.exists():
            parser.error(f"{path} does not exist")
    return options


def describe(bench: Bench) -> str:
    version = Process([bench.binary, "--version"])
    version.wait()
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    name = version.output.read().decode().strip()
    return f"{name} on {machine}; scale {bench.scale:g}, median of {bench.repeat}."


def read_through(path: Path) -> None:
    """Fills the page cache, so that the first command does not pay for the disk alone."""
    for each in path.iterdir() if path.is_dir() else [path]:
        with each.open("rb") as file:
            while file.read(1 << 20):
                pass


def measure(bench: Bench, name: str, chart_file: Path | None) -> bool:
    """Runs a section, and says whether its commands did their jobs."""
    started = time.perf_counter()
    try:
        SECTIONS[name](bench)
    except (Failed, ConnectionError, TimeoutError) as failure:
        print(f"The {name} section failed: {failure}", file=sys.stderr)
        return False
    if name == "peers" and chart_file:
        chart_file.write_text(chart.bars(*section_peers.chart(bench)), encoding="utf-8")
    print(f"The {name} section took {time.perf_counter() - started:.0f} s", file=sys.stderr)
    return True


def main() -> None:
    options = parse()
    inputs.CACHE.mkdir(parents=True, exist_ok=True)
    corpus, prepared = (options.corpus or inputs.default_corpus()).resolve(), {}
    for kind in inputs.RECIPES:
        if kind != "untuned" or kind in options.sections:
            prepared.update(inputs.prepare(kind, corpus, options.scale))
    if options.prepare:
        return
    for each in prepared.values():
        read_through(each.path)
    with ExitStack() as kept:
        binary = options.binary.resolve()
        bench = Bench(binary, options.evals, prepared, options.repeat, options.scale, options.millions, kept)
        print(describe(bench), flush=True)
        done = [measure(bench, name, options.chart) for name in options.sections]
    sys.exit(0 if all(done) else 1)


if __name__ == "__main__":
    main()
