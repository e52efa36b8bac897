#!/usr/bin/env python3
"""Measures each profile's precision and recall through a dedupd binary. docs/profiles.md gives the method.

Exits with 1 if a check fails. Needs the zstd command.
"""

import argparse
import json
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from random import Random

import profiles_logs
import profiles_prose
import profiles_real
from profiles_score import Dedupd, Sample, Score

DEFAULT_POLICY = Path(__file__).resolve().parents[2] / "schema/policies/default.json"
PROFILES = ["text", "short", "code", "dialogue", "ocr", "log"]
# The ngrams and decision thresholds that --tune tries.
GRIDS = {
    "short": ([1, 2], [0.55, 0.6, 0.65, 0.67, 0.7, 0.75]),
    "code": ([5, 7, 10], [0.7, 0.75, 0.85, 0.9, 0.95]),
    "dialogue": ([1, 2, 3, 5], [0.75, 0.85, 0.9, 0.93, 0.95]),
    "ocr": ([5, 6, 8, 12, 16], [0.35, 0.45, 0.5, 0.55, 0.6, 0.62, 0.7]),
    "log": ([1, 2, 3], [0.85, 0.9, 0.95, 0.98, 1.0]),
}
LEAST_F1 = {"bib_stroke": 0.94, "bib_haematology": 0.80}
# Language codes that may share a UDHR cluster: two kinds of Kurdish, and Koongo with Kituba, its creole.
RELATED = [{"ckb", "kmr"}, {"kng", "ktu"}]


def data_sets(profile: str, options: argparse.Namespace) -> dict[str, list[Sample]]:
    random = Random(options.seed)
    if profile in ("text", "short"):
        names = ["spdx"] if profile == "text" else list(LEAST_F1)
        return {name: profiles_real.labelled(options.texts, name) for name in names}
    if profile == "code":
        return {"releases": profiles_real.releases(*options.releases)}
    if profile == "log":
        return {"generated": profiles_logs.storms(random)}
    generate = profiles_prose.chats if profile == "dialogue" else profiles_prose.scans
    return {"generated": generate(profiles_real.passages(profiles_real.read(options.texts, "spdx")), random)}


def measure(dedupd: Dedupd, profile: str, samples: list[Sample]) -> Score:
    return Score.of(samples, dedupd.members(profile, samples))


def tune(dedupd: Dedupd, profile: str, name: str, samples: list[Sample]) -> None:
    tuning = [sample for sample in samples if sample.is_tuning]
    print(f"\n{profile}, {name}, tuning part\nngrams  threshold  {Score.HEADER}")
    for ngrams, threshold in product(*GRIDS[profile]):
        score = measure(dedupd.with_settings(profile, ngrams, threshold), profile, tuning)
        print(f"{ngrams:6}  {threshold:9.2f}  {score}", flush=True)


def report(dedupd: Dedupd, profile: str, name: str, samples: list[Sample]) -> bool:
    print(f"\n{profile}, {name}\npart      {Score.HEADER}")
    whole = measure(dedupd, profile, samples)
    print(f"whole     {whole}")
    if profile in GRIDS:
        held_out = measure(dedupd, profile, [sample for sample in samples if not sample.is_tuning])
        print(f"held out  {held_out}")
        for kind in sorted(filter(None, held_out.kinds)):
            dropped, wrongly = held_out.dropped[kind], held_out.wrongly_dropped[kind]
            print(f"  dropped {dropped:3} of {held_out.kinds[kind]:3}, {wrongly:2} wrongly: {kind}")
    return name not in LEAST_F1 or check(whole.f1 >= LEAST_F1[name], f"whole-set F1 is at least {LEAST_F1[name]}")


def check(holds: bool, claim: str) -> bool:
    print(f"{'ok' if holds else 'FAILED'}: {claim}")
    return holds


def check_languages(dedupd: Dedupd, texts: Path) -> bool:
    rows = profiles_real.read(texts, "udhr")
    members = dedupd.members("text", [Sample({"text": row["text"]}, row["id"], row["id"]) for row in rows])
    clusters = defaultdict(list)
    for row, member in zip(rows, members, strict=True):
        clusters[member["duplicateClusterId"] or member["id"]].append({**row, "state": member["state"]})
    print(f"\ntext, udhr: the clusters that join any of {len(rows)} texts")
    unrelated = 0
    for cluster in clusters.values():
        if len(cluster) > 1:
            print("  " + "; ".join(f"{row['name']} [{row['lang']}, {row['state']}]" for row in cluster))
            languages = {row["lang"] for row in cluster}
            unrelated += len(languages) > 1 and not any(languages <= related for related in RELATED)
    return check(unrelated == 0, "no cluster joins unrelated languages")


def check_headers(dedupd: Dedupd, texts: Path, root: Path) -> bool:
    licence = next(row["text"] for row in profiles_real.read(texts, "spdx") if row["id"] == "Apache-2.0")
    samples = profiles_real.under_one_header(root, licence)
    code, text = measure(dedupd, "code", samples), measure(dedupd, "text", samples)
    print(f"\nOf {len(samples)} different files under one header, code drops {code.drops} and text {text.drops}")
    return check(code.drops == 0, "different files under one licence header are all kept")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", type=Path, required=True, help="the dedupd binary")
    parser.add_argument("--texts", type=Path, required=True, metavar="DIR", help="holds bib_*, spdx and udhr")
    parser.add_argument("--releases", type=Path, nargs=2, metavar=("OLD", "NEW"), help="C or C++ trees, for code")
    parser.add_argument("--policy", type=Path, default=DEFAULT_POLICY, help="default: the shipped default.json")
    parser.add_argument("--profile", choices=PROFILES, action="append", help="measure only this one; repeatable")
    parser.add_argument("--tune", action="store_true", help="print a grid of settings on the tuning part")
    parser.add_argument("--seed", type=int, default=1, help="for the generated data")
    options = parser.parse_args()
    dedupd = Dedupd(options.binary, json.loads(options.policy.read_text()))

    passed = True
    for profile in options.profile or PROFILES:
        if profile == "code" and not options.releases:
            print("\ncode: not measured, since --releases was not given")
        elif options.tune:
            for name, samples in data_sets(profile, options).items() if profile in GRIDS else ():
                tune(dedupd, profile, name, samples)
        else:
            for name, samples in data_sets(profile, options).items():
                passed &= report(dedupd, profile, name, samples)
            if profile == "text":
                passed &= check_languages(dedupd, options.texts)
            if profile == "code":
                passed &= check_headers(dedupd, options.texts, options.releases[1])
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
