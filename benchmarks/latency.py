"""How long fastta's steps, operations and blocks take, beside PyTorch and measured floors.

    python benchmarks/latency.py                                   # 3 minutes on 2 cores
    python benchmarks/latency.py --sections classes stream soak    # 4 minutes, and 6 GiB

It needs no model and no GPU, and uses a GPU if there is one. Results are checked to agree before
they are timed. docs/performance.md explains the contenders and the ways of timing.
"""

import argparse
import json
from pathlib import Path

import torch
from speed import blocks, growth, operations, report, routes, steps
from tqdm import tqdm

SECTIONS = {
    "floors": (steps.run_floors, "the least that a call from Python costs"),
    "steps": (steps.run, "one step of each cache"),
    "routes": (routes.run, "a CUDA step as one block, one cluster and the whole grid"),
    "one-thread": (steps.run_one_thread, "one ROSE step on one CPU thread, with a full cache"),
    "ops": (operations.run, "the functions of fastta.ops"),
    "blocks": (blocks.run, "many features in one call"),
    "classes": (growth.run_classes, "ROSE as the classes grow, a quarter of them unfilled"),
    "stream": (growth.run_stream, "ROSE along a long stream"),
    "soak": (growth.run_soak, "single steps without end"),
}
DEFAULT_SECTIONS = ["floors", "steps", "one-thread", "ops", "blocks"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(f"{name:12}{title}" for name, (_, title) in SECTIONS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--sections",
        nargs="+",
        choices=SECTIONS,
        default=DEFAULT_SECTIONS,
        metavar="NAME",
        help=f"of those below (default: {' '.join(DEFAULT_SECTIONS)})",
    )
    parser.add_argument(
        "--classes",
        nargs="+",
        type=int,
        default=[10, 100, 1000],
        metavar="C",
        help="the largest also sets the sizes of streams and of growth (default: 10 100 1000)",
    )
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument(
        "--output",
        type=Path,
        default=Path("build/latency.json"),
        help="the plot goes beside it (default: %(default)s)",
    )
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    device = torch.empty(0, device=args.device).device
    machine, results = report.describe(device), {}
    summary = report.in_a_line(machine)
    print(summary, end="\n\n")
    args.output.parent.mkdir(parents=True, exist_ok=True)

    for name in args.sections:
        section, title = SECTIONS[name]
        rows = tqdm(section(device, args.classes), name, unit="row", disable=None, leave=False)
        results[name] = list(rows)
        report.print_table(f"{name}: {title}", results[name])
        record = json.dumps({"machine": machine, **results}, indent=1, ensure_ascii=False)
        args.output.write_text(record + "\n", encoding="utf-8")

    print(f"Wrote {args.output}")
    if report.plot(results, summary, picture := args.output.with_suffix(".png")):
        print(f"Wrote {picture}")


if __name__ == "__main__":
    main()
