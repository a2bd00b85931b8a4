#!/usr/bin/env python3
"""Runs the array API standard's own suite on the installed weft, and prints the counts.

The suite is a checkout of github.com/data-apis/array-api-tests with its submodule and its requirements. The run fails
if a test fails that array_api_failures.txt does not list. WEFT_DEVICE=reference spares the compiles.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

KNOWN_FAILURES = Path(__file__).with_name("array_api_failures.txt")


def outcomes(report: Path) -> dict[str, str]:
    """What became of each test, by its name within its file."""
    found = {}
    for case in ElementTree.parse(report).iter("testcase"):
        tags = {child.tag for child in case}
        outcome = "failed" if tags & {"failure", "error"} else "skipped" if "skipped" in tags else "passed"
        found[f"{case.get('classname', '').removeprefix('array_api_tests.')}::{case.get('name')}"] = outcome
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other arguments go to pytest, as -k NAME does.")
    parser.add_argument("suite", type=Path, help="the folder of the checkout")
    parser.add_argument("--examples", type=int, default=100, help="how many Hypothesis tries for each test")
    options, for_pytest = parser.parse_known_args()
    if not (options.suite / "array-api/src").is_dir():
        parser.error(f"{options.suite} is no checkout of array-api-tests with its submodule")

    with tempfile.TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command = [sys.executable, "-m", "pytest", "array_api_tests", "-q", "--tb=no", "-rN", "--disable-warnings"]
        command += [f"--max-examples={options.examples}", "--disable-deadline", "--derandomize", f"--junitxml={report}"]
        environment = os.environ | {"ARRAY_API_TESTS_MODULE": "weft"}
        status = subprocess.run(command + for_pytest, cwd=options.suite, env=environment, check=False).returncode
        if status not in (0, 1) or not report.exists():
            sys.exit(f"pytest did not finish: its status is {status}")
        results = outcomes(report)

    known = {line for line in KNOWN_FAILURES.read_text().splitlines() if line and not line.startswith("#")}
    new = [name for name, outcome in results.items() if outcome == "failed" and name not in known]
    for name in new:
        print(f"fails, and is not listed: {name}")
    for name in sorted(known):
        if results.get(name) == "passed":
            print(f"is listed, but passes: {name}")
    counts = Counter(results.values())
    passed, failed, skipped = counts["passed"], counts["failed"], counts["skipped"]
    print(f"{passed} of {len(results)} passed ({passed / len(results):.1%}), {failed} failed, {skipped} skipped")
    sys.exit(1 if new else 0)


if __name__ == "__main__":
    main()
