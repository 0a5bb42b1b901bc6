"""Run benchmarks and print their tables. A full run also rewrites its page in `results/`."""

import argparse
import pkgutil
from importlib import import_module
from pathlib import Path

FOLDER = Path(__file__).parent
TOPICS = [
    module.name
    for module in pkgutil.iter_modules([str(FOLDER)])
    if "\ndef run(quick" in (FOLDER / f"{module.name}.py").read_text()
]

parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
parser.add_argument("topics", nargs="*", help=f"any of {', '.join(TOPICS)}; by default all")
parser.add_argument("--quick", action="store_true", help="reduced sizes")
arguments = parser.parse_args()
if unknown := set(arguments.topics) - set(TOPICS):
    parser.error(f"no benchmark named {', '.join(sorted(unknown))}")
for topic in arguments.topics or TOPICS:
    module = import_module(f"benchmarks.{topic}")
    page = [f"# {topic}\n\n{module.__doc__.strip()}\n"]
    for table in module.run(arguments.quick):
        print(table, flush=True)
        page.append(str(table))
    if not arguments.quick:
        (FOLDER / "results" / f"{topic}.md").write_text("\n".join(page))
