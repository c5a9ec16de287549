"""Makes the tables from invented runs of every case. The argument is the path of a worker."""

import subprocess
import sys
import unittest

import figures
import rows
import tables
from results import LINE_TRANSFER, Results, Run

COUNTERS = {"transfers_per_M", "bytes_per_timer"} | {
    row.counter for row in rows.COST + rows.THREADS + rows.LATENESS + rows.SPARE + rows.MEMORY}


def invent(contenders: set[str]) -> Results:
    """Each figure of brpc is 30, and any other is 10."""
    listing = subprocess.check_output([sys.argv[1], "--list"], text=True)
    runs = {(case, name): [dict.fromkeys(COUNTERS, 30.0 if name == "brpc" else 10.0)]
            for case, _, *names in map(str.split, listing.splitlines())
            for name in names if name in contenders | {"ours", "compat", "parts", "model"}}
    return Results(2, {"linux": "6.12", "compiler": "GNU"}, runs)


def contended(cpu: float, line_transfer: float) -> Run:
    return {"cpu_ns": cpu, LINE_TRANSFER: line_transfer}


class ReportTest(unittest.TestCase):
    def test_rounding(self) -> None:
        self.assertEqual([figures.number(value) for value in (None, 0.004, 0.996, 9.96, -1254)],
                         ["", "0", "1.0", "10", "-1,300"])
        self.assertEqual(figures.with_spread([8, 9, 10, 11, 12]), "10 ±10%")

    def test_every_row_has_its_case(self) -> None:
        made = tables.all_tables(invent(set(rows.CONTENDERS)))
        for name in ("cost", "lateness", "memory", "threads", "spare_threads", "headline"):
            for line in made[name].splitlines()[2:]:
                self.assertIn("|10|", line)
                self.assertIn("|30|", line)
        for line in made["model"].splitlines()[2:]:
            self.assertIn("|0|", line)

    def test_absent_rivals_are_left_out(self) -> None:
        made = tables.all_tables(invent(set()))
        self.assertIn("|In a server, 131k|10|||\n", made["cost"])
        self.assertEqual(made["setting"], "An unnamed processor, 2 CPUs; Linux 6.12; GNU.\n")

    def test_a_ratio_is_of_runs_with_the_same_placement(self) -> None:
        results = invent({"brpc"})
        near, far = 50, 200
        results.runs[rows.EVERY_CORE, "ours"] = [contended(10, near)] * 3 + [contended(40, far)]
        results.runs[rows.EVERY_CORE, "brpc"] = [contended(20, near)] + [contended(120, far)] * 2
        self.assertIn("each|50|10|20|2.0|\n||200|40|120|3.0|\n", tables.threads(results))
        self.assertIn("on every core, ns|10|20||\n", tables.headline(results))


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
