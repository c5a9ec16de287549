#!/usr/bin/env python3
"""Starts a server with each of brpc's bthread flags set, on brpc's own timer and on ours.

Fails if the server runs on brpc's own timer but not on ours, or if ours lacks one of the flags.
"""

import argparse
import subprocess
import sys
from xml.etree import ElementTree


def run(server: str, flag: str) -> subprocess.CompletedProcess[bytes]:
    return subprocess.run([server, flag], capture_output=True, timeout=60, check=False)


def settings(server: str) -> list[str]:
    """For each flag: its default, and values that turn it off and on."""
    others = {"bool": ["false", "true"], "string": ["0"]}
    found = []
    for flag in ElementTree.fromstring(run(server, "-helpxml").stdout).iter("flag"):
        name, kind, default, file = (
            flag.findtext(field, "") for field in ("name", "type", "default", "file"))
        if "/bthread/" in file or "bthread" in name:
            values = dict.fromkeys([default, *others.get(kind, ["0", "4", "16"])])
            found += [f"-{name}={value}" for value in values]
    return found


def runs_on_stock(server: str, setting: str) -> bool:
    """Some values, such as a run queue of no entries, make brpc itself abort or hang."""
    try:
        return subprocess.run([server, setting], capture_output=True, timeout=2).returncode == 0
    except subprocess.TimeoutExpired:
        return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stock", help="consumer/server.cc, linked without timer_thread")
    parser.add_argument("ours", nargs="+", help="the same, linked with timer_thread::brpc")
    args = parser.parse_args()

    valid = [setting for setting in settings(args.stock) if runs_on_stock(args.stock, setting)]
    faults = []
    for server in args.ours:
        for setting in valid:
            done = run(server, setting)
            if done.returncode != 0 or b"bthread_timer_overdue_us" not in done.stdout:
                faults.append(f"{server} {setting}: status {done.returncode}")
    print(f"{len(valid)} settings run on brpc's own timer", *faults, sep="\n")
    sys.exit(1 if faults or not valid else 0)


if __name__ == "__main__":
    main()
